"""Tables with a row for each method of an evaluation.

A `part` is any part of the results that has `methods` and `comparisons`.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from iaeval_captum.measures.verdict import BY_LOSS, CONTROLS, outcome, under_test
from iaeval_captum.report.measures import BY_KEY, HEADLINES, Measure, title
from iaeval_captum.report.tables import Cell, Row, Section, Table

Part = dict[str, Any]

_BASELINES = (*CONTROLS, BY_LOSS)


def figure_cell(measure: Measure, figure: dict[str, Any], sign: int = 0) -> Cell:
    """From a `mean` or a `difference`, and its interval."""
    value = figure["mean" if "mean" in figure else "difference"]
    text = measure.show(value, signed="difference" in figure)
    return Cell(text, measure.interval(figure), (value, figure["low"], figure["high"]), sign)


def method_cell(part: Part, measure: Measure, name: str) -> Cell:
    """A figure wins if it beats every control. Else it names the best control that reaches it."""
    figures = {other: own[measure.key] for other, own in part["methods"].items()}
    cell = figure_cell(measure, figures[name])
    ends = [figure[end] for figure in figures.values() for end in ("low", "high")]
    cell = cell._replace(bar=tuple(np.interp(cell.numbers, (min(ends), max(ends)), (0, 100))))
    if name in _BASELINES or not measure.better:
        return cell
    rivals = [
        control
        for control in figures
        if control in _BASELINES and outcome(part, measure.key, name, control) != measure.better
    ]
    best = max(rivals, key=lambda control: measure.better * figures[control]["mean"], default="")
    return cell._replace(sign=int(not rivals), reached_by=best)


def method_row(name: str, cells: list[Cell]) -> Row:
    return Row([title(name)], cells, name in _BASELINES)


def legend(measures: Sequence[Measure]) -> list[tuple[str, str]]:
    return [(measure.heading, measure.reading) for measure in measures]


def method_table(heading: str, part: Part, measures: Sequence[Measure]) -> Table:
    rows = [
        method_row(name, [method_cell(part, measure, name) for measure in measures])
        for name in part["methods"]
    ]
    header = ["Method", *(measure.label for measure in measures)]
    return Table(heading, header, rows, legend=legend(measures))


def size_table(heading: str, steps: Sequence[Part], measure: Measure) -> Table:
    """One measure, with a column for each step's `size`."""
    rows = [
        method_row(name, [method_cell(step, measure, name) for step in steps])
        for name in steps[0]["methods"]
    ]
    header = ["Method", *(f"{step['size']:,}" for step in steps)]
    return Table(heading, header, rows, legend=legend([measure]))


def _order(run: Part, measure: Measure) -> Cell:
    if measure.key not in run["comparisons"]:
        return Cell("not measured")
    figures = run["methods"]
    names = sorted(under_test(run), key=lambda n: -measure.better * figures[n][measure.key]["mean"])
    text = title(names[0])
    for before, name in pairwise(names):
        sign = ">" if outcome(run, measure.key, before, name) == measure.better else "≈"
        text += f" {sign} {title(name)}"
    return Cell(text)


def order_section(runs: Mapping[str, Part]) -> Section:
    """The order of the methods on each measure, with a column for each run."""
    heading = "Order of the methods"
    rows = [
        Row([BY_KEY[key].heading], [_order(run, BY_KEY[key]) for run in runs.values()])
        for key in HEADLINES
        if any(key in run["comparisons"] for run in runs.values())
    ]
    return Section(
        heading,
        "Best first. > marks a significant difference between neighbours, and ≈ none; methods "
        "further apart may still differ. Only LDS, the measure of faithfulness, decides a verdict.",
        [Table(heading, ["Measure", *runs], rows)],
    )
