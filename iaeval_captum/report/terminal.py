"""Tables and sentences in the terminal."""

import textwrap
from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from iaeval_captum.report.tables import Table
from iaeval_captum.runtime.printable import printable

_HEADING_WIDTH = 13


def styled(text: str, style: str = "") -> Text:
    return Text.assemble((printable(text), style))


def shaded(text: str, colour: str) -> Text:
    return styled(text, colour and f"black on {colour}")


def grid(table: Table, width: int) -> Grid:
    """Details stand beside their figures where that fits `width`, and else under them."""
    columns = zip(*table.lines, strict=True)
    needed = sum(
        max(len(cell.text + cell.detail) + 5 + 2 * bool(cell.reached_by) for cell in column)
        for column in columns
    )
    form = " ({})" if needed <= width else "\n{}"
    shown = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading, is_number in zip(map(printable, table.header), table.numeric, strict=True):
        if is_number:
            heading = textwrap.fill(heading, _HEADING_WIDTH, break_long_words=False)
        shown.add_column(Text(heading), justify="right" if is_number else "left", overflow="fold")
    for line in table.lines:
        details = (cell.detail and form.format(cell.detail.replace(" to ", "…")) for cell in line)
        texts = (shaded("† " * bool(cell.reached_by) + cell.text, cell.colour) for cell in line)
        shown.add_row(*(Text.assemble(a, (b, "dim")) for a, b in zip(texts, details, strict=True)))
    return shown


def print_table(table: Table, console: Console) -> None:
    about = [styled(table.about, "dim")] if table.about else []
    console.print("", styled(table.title, "bold"), *about, grid(table, console.width), sep="\n")
    legend = [f"{heading}: {meaning}" for heading, meaning in table.legend]
    if any(cell.reached_by for row in table.rows for cell in row.cells):
        legend.append("†: A control also reaches this figure.")
    for line in legend:
        console.print(styled(line, "dim"))


def print_lines(lines: Iterable[str], console: Console) -> None:
    for line in lines:
        console.print(styled(line))


def print_notes(notes: Iterable[str], console: Console) -> None:
    """The terminal does the wrapping, so that a path in a note can be copied whole."""
    for note in notes:
        console.print(styled(f"Note: {note}"), soft_wrap=True)
