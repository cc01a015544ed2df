"""The section on evidence-size sweeps."""

from functools import partial
from typing import Any

import matplotlib as mpl
import numpy as np

from iaeval_captum.report import charts
from iaeval_captum.report.measures import BY_KEY, Measure, title
from iaeval_captum.report.method_tables import method_cell, method_row
from iaeval_captum.report.tables import Section, Table
from iaeval_captum.runtime.printable import printable

Steps = list[dict[str, Any]]

_SWEPT = {
    "sufficiency": "sufficiency_k",
    "completeness": "completeness_k",
    "overlap": "top_k",
    "cosine": "top_k",
    "levenshtein": "top_k",
}


def _table(measure: Measure, steps: Steps) -> Table:
    rows = [
        method_row(name, [method_cell(step, measure, name) for step in steps])
        for name in steps[0]["methods"]
    ]
    header = ["Method", *(f"{step['size']:,}" for step in steps)]
    return Table(f"{measure.label} by evidence size", header, rows)


@charts.styled
def _size_chart(swept: dict[Measure, Steps], results: dict[str, Any]) -> str:
    colours = charts.colours_of(results)
    figure, panels = charts.grid(len(swept))
    for panel, (measure, steps) in zip(panels, swept.items(), strict=True):
        sizes, lines = [step["size"] for step in steps], []
        for name, colour in colours.items():
            figures = [step["methods"][name][measure.key] for step in steps]
            curve = {key: [own[key] for own in figures] for key in figures[0]}
            style, band = (
                "o" + charts.CONTROL_LINES.get(name, "-"),
                name not in charts.CONTROL_LINES,
            )
            lines.append(charts.draw_curve(panel, curve, colour, style, band, sizes))
        panel.set(title=measure.label, xlabel="Evidence size", xscale="log")
        panel.set_xticks(sizes, map(str, sizes))
        panel.minorticks_off()
    names = [printable(title(name)) for name in colours]
    figure.legend(lines, names, loc="outside lower center", ncols=5, frameon=False)
    return charts.image(figure)


@charts.styled
def _curves_chart(steps: Steps, results: dict[str, Any]) -> str:
    figure, panels = charts.curve_panels(results)
    shades = mpl.colormaps["viridis"](np.linspace(0.8, 0, len(steps)))
    for method, panel in panels.items():
        lines = [
            charts.draw_curve(panel, step["methods"][method]["curve"], shade, "o-")
            for step, shade in zip(steps, shades, strict=True)
        ]
    names = [f"subsets of {step['size']:,}" for step in steps]
    figure.legend(lines, names, loc="outside lower center", ncols=5, frameon=False)
    return charts.image(figure)


def sweep(part: dict[str, Any], results: dict[str, Any]) -> Section:
    swept = {
        BY_KEY[key]: part[size]
        for key, size in _SWEPT.items()
        if part[size] and key in part[size][0]["comparisons"]
    }
    drawn = [("Each measure at each evidence size.", partial(_size_chart, swept, results))]
    if steps := part["completeness_k"]:
        drawn.append(
            ("Completeness curves by subset size.", partial(_curves_chart, steps, results))
        )
    return Section(
        "Evidence size",
        "The requirements again, with more or less evidence. A conclusion that holds at one size "
        "alone is weak. Larger subsets also get more training steps.",
        [_table(measure, steps) for measure, steps in swept.items()],
        charts=drawn if swept else [],
    )
