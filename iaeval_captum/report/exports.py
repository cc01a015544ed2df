"""Tables as CSV, Markdown and LaTeX. Users' text stays text in each."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from iaeval_captum.outputs import write_text
from iaeval_captum.report.spreadsheet import csv_text
from iaeval_captum.report.tables import Cell, Table
from iaeval_captum.runtime.printable import printable

# With the dot of `www.`, the colon and `@` escaped, nothing becomes a link.
_MARKDOWN = re.compile(r"[\\`*_{}\[\]<>#|~&$^!:@]|(?<=www)\.", re.IGNORECASE)
_LONG = 40  # characters
_LATEX = {
    **{mark: f"\\{mark}" for mark in "#$%&_{}"},
    # These would join their neighbours, or be read as an argument of the `\\` before them.
    **{mark: f"{{{mark}}}" for mark in "[]*`'"},
    "-": "-{}",
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "≈": r"$\approx$",
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
}


def _markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", printable(text))


def _latex_text(text: str) -> str:
    return printable(text).translate(str.maketrans(_LATEX))


def _lines(
    table: Table, text: Callable[[str], str], figure: Callable[[Cell], str]
) -> list[list[str]]:
    """The header and the rows, as the source of each cell."""
    return [
        [text(heading) for heading in table.header],
        *(
            [figure(cell) if cell.numbers else text(cell.text) for cell in row]
            for row in table.lines
        ),
    ]


def as_csv(tables: Sequence[Table]) -> str:
    """A line for each cell, with unrounded figures."""
    lines = (
        [table.title, " / ".join(row.names), column, *[*(cell.numbers or [cell.text]), "", ""][:3]]
        for table in tables
        for row in table.rows
        for column, cell in zip(table.header[len(row.names) :], row.cells, strict=True)
    )
    return csv_text(("table", "row", "column", "value", "low", "high"), lines)


def as_markdown(tables: Sequence[Table]) -> str:
    def figure(cell: Cell) -> str:
        return f"{cell.text} ({cell.detail})" if cell.detail else cell.text

    parts = []
    for table in tables:
        header, *rows = _lines(table, _markdown_text, figure)
        rule = ["--:" if is_number else "---" for is_number in table.numeric]
        body = "".join(f"| {' | '.join(line)} |\n" for line in (header, rule, *rows))
        parts.append(f"## {_markdown_text(table.title)}\n\n{body}")
    return "\n".join(parts)


def _latex_columns(table: Table) -> str:
    """Columns of long text wrap, and share half of the line."""
    long = [max(len(cell.text) for cell in own) > _LONG for own in zip(*table.lines, strict=True)]
    wrapped = rf"p{{{0.5 / max(1, sum(long)):.2f}\linewidth}}"
    kinds = zip(table.numeric, long, strict=True)
    return "".join(
        "r" if is_number else wrapped if is_long else "l" for is_number, is_long in kinds
    )


def as_latex(tables: Sequence[Table]) -> str:
    """For a document that loads `booktabs` and `graphicx`. A table that is too wide shrinks."""

    def signed(figures: str) -> str:
        return figures.replace("-", "$-$")

    def line(cells: Iterable[str]) -> str:
        return " & ".join(cells) + r" \\"

    parts = []
    for table in tables:
        header, *rows = map(line, _lines(table, _latex_text, lambda cell: signed(cell.text)))
        for place, cells in enumerate(table.lines):
            if any(details := [cell.detail for cell in cells]):
                small = (own and rf"{{\scriptsize {signed(own)}}}" for own in details)
                rows[place] += f"[-2pt]\n{line(small)}"
        lines = [
            *(r"\begin{table}", r"\centering\small\setlength{\tabcolsep}{3pt}"),
            rf"\caption{{{_latex_text(table.title)}}}",
            r"\sbox0{%",
            rf"\begin{{tabular}}{{{_latex_columns(table)}}}",
            *(r"\toprule", header, r"\midrule", *rows),
            *(r"\bottomrule", r"\end{tabular}}"),
            r"\ifdim\wd0>\linewidth\resizebox{\linewidth}{!}{\usebox0}\else\usebox0\fi",
            *(r"\end{table}", ""),
        ]
        parts.append("\n".join(lines))
    return "\n".join(parts)


TABLE_FILES = {"tables.csv": as_csv, "tables.md": as_markdown, "tables.tex": as_latex}


def write_tables(folder: Path, tables: Sequence[Table]) -> None:
    for name, form in TABLE_FILES.items():
        write_text(folder / name, form(tables))
