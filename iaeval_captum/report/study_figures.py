"""The charts of an evaluation, as images that a page can hold inline."""

from typing import Any

from matplotlib.figure import Figure

from iaeval_captum.report.charts import (
    CONTROL_LINES,
    colours_of,
    curve_panels,
    draw_curve,
    image,
    styled,
)
from iaeval_captum.report.measures import CONTROLS, measured, title
from iaeval_captum.runtime.printable import printable

_FOUR_WAYS = ("sufficiency", "completeness", "spearman", "cosine")


@styled
def comparison_chart(results: dict[str, Any]) -> str:
    """One panel a requirement: each method's figure and interval, against `same_label`'s."""
    measures = [measure for measure in measured(results) if measure.key in _FOUR_WAYS]
    colours = colours_of(results)
    size = 1.2 + 2.45 * len(measures), 1.0 + 0.36 * len(colours)
    figure = Figure(figsize=size, layout="constrained")
    panels = figure.subplots(1, len(measures), sharey=True, squeeze=False)[0]
    for panel, measure in zip(panels, measures, strict=True):
        for place, (name, colour) in enumerate(colours.items()):
            value = results["methods"][name][measure.key]
            panel.plot([value["low"], value["high"]], [place, place], color=colour, linewidth=2)
            panel.plot(value["mean"], place, "o", color=colour)
        control = results["methods"]["same_label"][measure.key]["mean"]
        panel.axvline(control, color=colours["same_label"], linestyle=":", linewidth=1, zorder=1)
        panel.set(title=measure.requirement.capitalize(), xlabel=measure.label)
        panel.grid(axis="y")
    panels[0].set_yticks(range(len(colours)), [printable(title(name)) for name in colours])
    panels[0].set_ylim(len(colours) - 0.5, -0.5)
    return image(figure)


@styled
def completeness_chart(results: dict[str, Any]) -> str:
    """One panel a method: S% down its ranking, over the controls' curves."""
    colours = colours_of(results)
    figure, panels = curve_panels(results)
    for method, panel in panels.items():
        lines = [
            draw_curve(panel, results["methods"][name]["curve"], colours[name], style)
            for name, style in CONTROL_LINES.items()
        ]
        draw_curve(panel, results["methods"][method]["curve"], colours[method], "o-", band=True)
    figure.legend(lines, CONTROLS, loc="outside lower center", ncols=2, frameon=False)
    return image(figure)
