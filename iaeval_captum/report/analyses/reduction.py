"""The section on data reduction."""

from statistics import mean
from typing import Any

from iaeval_captum.measures.statistics import LEVEL
from iaeval_captum.report.measures import Measure
from iaeval_captum.report.method_tables import figure_cell, legend, method_cell, method_row
from iaeval_captum.report.tables import Cell, Row, Section, Table, count_cell
from iaeval_captum.report.verdict import listed

_ACCURACY = Measure("accuracy", "Accuracy %", 1, 1, "How many targets the pool's model gets right.")


def reduction(part: dict[str, Any], results: dict[str, Any]) -> Section:
    empty, options = [Cell("")] * 2, part["options"]
    full = [count_cell(results["data"]["train"]["rows"]), figure_cell(_ACCURACY, part["full"])]
    rows = [Row(["Full model"], full + empty, is_control=True)]
    for name, own in part["methods"].items():
        matched = empty
        if gain := own.get("gain"):
            sign = (gain["p_holm"] < LEVEL) * (1 if gain["difference"] > 0 else -1)
            matched = [figure_cell(_ACCURACY, own["matched"]), figure_cell(_ACCURACY, gain, sign)]
        cells = [count_cell(mean(own["sizes"])), method_cell(part, _ACCURACY, name), *matched]
        rows.append(method_row(name, cells))
    header = ["Method", "Examples", _ACCURACY.label, "Random, same size", "Gain over it"]
    return Section(
        "Data reduction",
        f"The top {options['k']:,} training examples for each of {options['targets']:,} target "
        "examples are pooled, and a new model is trained on the pool. The figures are its accuracy "
        "on those targets, and that of a model trained on as many random examples.",
        [Table("Data reduction", header, rows, legend=legend([_ACCURACY]))],
        [f"The first seed's subsets are in {listed(part['files'])}."],
    )
