"""Line charts. A page draws them as inline SVG, so that they follow its width and its theme."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from iaeval_captum.measures.verdict import CONTROLS
from iaeval_captum.report.measures import title

#: The edges of the plot within its picture of 320 by 200.
LEFT, RIGHT, TOP, BOTTOM = 42, 306, 10, 160
_COLOURS = 6


class Line(NamedTuple):
    """`style` is a CSS class. `curve` has a `mean` for each tick, and maybe `low` and `high`."""

    name: str
    style: str
    curve: Mapping[str, Sequence[float]]


class Chart(NamedTuple):
    """`ticks` are evenly spaced along the x axis."""

    title: str
    x_label: str
    ticks: Sequence[str]
    lines: Sequence[Line]
    is_percent: bool = False

    def span(self) -> tuple[float, float]:
        values = [value for line in self.lines for own in line.curve.values() for value in own]
        low, high = (0, 100) if self.is_percent else (min(values), max(values))
        return low, high if high > low else low + 1

    def x(self, place: int) -> float:
        return round(LEFT + (RIGHT - LEFT) * place / max(1, len(self.ticks) - 1), 1)

    def y(self, value: float) -> float:
        return round(float(np.interp(value, self.span(), (BOTTOM, TOP))), 1)

    def points(self, values: Sequence[float]) -> list[str]:
        return [f"{self.x(place)},{self.y(value)}" for place, value in enumerate(values)]

    def levels(self) -> list[float]:
        return np.linspace(*self.span(), 3).tolist()


def series(place: int) -> str:
    return f"series-{place % _COLOURS}"


def method_lines(curves: Mapping[str, Mapping[str, Any]], names: Sequence[str]) -> list[Line]:
    """The lines of `names`, in the colours that their places among `curves` give on every page."""
    return [
        Line(name, f"control-{CONTROLS.index(name)}", {"mean": curve["mean"]})
        if name in CONTROLS
        else Line(title(name), series(place), curve)
        for place, (name, curve) in enumerate(curves.items())
        if name in names
    ]


def completeness_chart(method: str, lines: Sequence[Line]) -> Chart:
    depths = np.linspace(0, 100, len(lines[0].curve["mean"]))
    heading = f"S% down the ranking of {title(method)}"
    return Chart(heading, "Depth in the ranking, %", [f"{d:.0f}" for d in depths], lines, True)
