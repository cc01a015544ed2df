"""What the charts of an evaluation share."""

import base64
import io
import warnings
from itertools import cycle
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from iaeval_captum.report.measures import CONTROLS, title, under_test
from iaeval_captum.runtime.printable import printable

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
CONTROL_LINES = dict(zip(CONTROLS, ("--", ":"), strict=True))
_STYLE: Any = {
    "font.size": 10,
    "svg.fonttype": "none",  # the browser draws text, so that any script shows
    "svg.hashsalt": "iaeval",
    "text.parse_math": False,
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#5a6574",
    "axes.titlesize": 11,
    "grid.color": "#e6eaf0",
}

#: Decorates a function that draws.
styled = mpl.rc_context(_STYLE)


def colours_of(results: dict[str, Any]) -> dict[str, str]:
    greys = dict(zip(CONTROLS, ("#98a1ad", "#3c4654"), strict=True))
    return dict(zip(under_test(results), cycle(COLOURS))) | greys


def image(figure: Figure) -> str:
    """As a page can hold it inline."""
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()


def grid(count: int, most: int = 3) -> tuple[Figure, list[Axes]]:
    """`count` panels, in rows of at most `most`."""
    columns = min(most, count)
    rows = -(-count // columns)
    figure = Figure(figsize=(0.8 + 3.4 * columns, 0.5 + 2.7 * rows), layout="constrained")
    panels = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    for panel in panels:
        panel.grid(axis="y")
        panel.set_axisbelow(True)
    return figure, panels


def curve_panels(results: dict[str, Any]) -> tuple[Figure, dict[str, Axes]]:
    """For each method, a panel for completeness curves."""
    methods = under_test(results)
    figure, panels = grid(len(methods))
    for place, (method, panel) in enumerate(zip(methods, panels, strict=True)):
        panel.set(title=printable(title(method)), xlabel="Depth in the ranking, %", ylim=(-4, 104))
        panel.set_ylabel("" if place % 3 else "S%")
    return figure, dict(zip(methods, panels, strict=True))


def draw_curve(
    panel: Axes, curve: dict[str, Any], colour: Any, style: str, band: bool = False, at: Any = None
) -> Any:
    """The means and, with `band`, their intervals: `at` some places, or evenly from 0 to 100."""
    places = np.linspace(0, 100, len(curve["mean"])) if at is None else at
    if band:
        panel.fill_between(places, curve["low"], curve["high"], color=colour, alpha=0.15, lw=0)
    return panel.plot(places, curve["mean"], style, color=colour, markersize=4)[0]
