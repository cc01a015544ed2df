"""Tables with a row for each method of an evaluation."""

from collections.abc import Sequence
from typing import Any

from iaeval_captum.report.measures import BY_LOSS, CONTROLS, Measure, title
from iaeval_captum.report.tables import Cell, Row, Table
from iaeval_captum.report.verdict import outcome


def figure_cell(measure: Measure, figure: dict[str, Any], sign: int = 0) -> Cell:
    """From a `mean` or a `difference`, and its interval."""
    value = figure["mean" if "mean" in figure else "difference"]
    text = measure.show(value, signed="difference" in figure)
    return Cell(text, measure.interval(figure), (value, figure["low"], figure["high"]), sign)


def method_cell(
    part: dict[str, Any], measure: Measure, name: str, against: str = "same_label"
) -> Cell:
    """From any `part` of the results that has `methods` and `comparisons`."""
    sign = 0 if name in CONTROLS else outcome(part, measure, name, against)
    return figure_cell(measure, part["methods"][name][measure.key], sign)


def method_row(name: str, cells: list[Cell]) -> Row:
    return Row([title(name)], cells, name in (*CONTROLS, BY_LOSS))


def method_table(
    heading: str, part: dict[str, Any], measures: Sequence[Measure], against: str = "same_label"
) -> Table:
    rows = [
        method_row(name, [method_cell(part, measure, name, against) for measure in measures])
        for name in part["methods"]
    ]
    return Table(heading, ["Method", *(measure.label for measure in measures)], rows)
