"""Tables as CSV, Markdown and LaTeX. Users' text stays text in each."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from iaeval_captum.outputs import write_text
from iaeval_captum.report.spreadsheet import csv_text
from iaeval_captum.report.tables import Cell, Table
from iaeval_captum.text.printable import printable

# With the dot of `www.`, the colon and `@` escaped, nothing becomes a link.
_MARKDOWN = re.compile(r"[\\`*_{}\[\]<>#|~&$^!:@]|(?<=www)\.", re.IGNORECASE)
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
    rows = table.lines
    return [
        [text(heading) for heading in table.header],
        *([figure(cell) if cell.numbers else text(cell.text) for cell in row] for row in rows),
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


def as_latex(tables: Sequence[Table]) -> str:
    """For a document that loads `booktabs`."""

    def figure(cell: Cell) -> str:
        interval = cell.detail and rf" {{\scriptsize ({cell.detail})}}"
        return (cell.text + interval).replace("-", "$-$")

    parts = []
    for table in tables:
        header, *rows = (" & ".join(line) + r" \\" for line in _lines(table, _latex_text, figure))
        columns = "".join("r" if is_number else "l" for is_number in table.numeric)
        lines = [
            *(r"\begin{table}", r"\centering", rf"\caption{{{_latex_text(table.title)}}}"),
            *(rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *rows),
            *(r"\bottomrule", r"\end{tabular}", r"\end{table}", ""),
        ]
        parts.append("\n".join(lines))
    return "\n".join(parts)


TABLE_FILES = {"tables.csv": as_csv, "tables.md": as_markdown, "tables.tex": as_latex}


def write_tables(folder: Path, tables: Sequence[Table]) -> None:
    for name, form in TABLE_FILES.items():
        write_text(folder / name, form(tables))
