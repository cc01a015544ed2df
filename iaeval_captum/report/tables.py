"""Tables and sections, apart from the form that shows them."""

from collections.abc import Sequence
from typing import NamedTuple

from iaeval_captum.report.charts import Chart


class Cell(NamedTuple):
    """`detail`, such as an interval, stands small by the text. `numbers` are the unrounded value
    and its interval's ends. `sign` is 1 for a win, and `colour` a background. `reached_by` names a
    control that does as well, and `bar` has `numbers` as percentages of the column's range."""

    text: str
    detail: str = ""
    numbers: tuple[float, ...] = ()
    sign: int = 0
    colour: str = ""
    reached_by: str = ""
    bar: tuple[float, ...] = ()


def count_cell(count: float) -> Cell:
    return Cell(f"{count:,.0f}", numbers=(count,))


class Row(NamedTuple):
    """`names` say what the row is about."""

    names: list[str]
    cells: list[Cell]
    is_control: bool = False


class Table(NamedTuple):
    """`header` covers a row's names and then its cells. `about` says how to read it, and `legend`
    what its headings mean."""

    title: str
    header: list[str]
    rows: list[Row]
    about: str = ""
    legend: Sequence[tuple[str, str]] = ()

    @property
    def lines(self) -> list[list[Cell]]:
        """Each row, with its names as cells."""
        return [[*map(Cell, row.names), *row.cells] for row in self.rows]

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds figures."""
        columns = zip(map(Cell, self.header), *self.lines, strict=True)
        return [any(cell.numbers for cell in column) for column in columns]


class Section(NamedTuple):
    """`about` says how to read it."""

    title: str
    about: str
    tables: Sequence[Table]
    findings: Sequence[str] = ()
    charts: Sequence[Chart] = ()
