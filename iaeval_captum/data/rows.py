"""Delimited text, cut into rows of cells."""

import csv
import io
import re
from collections import Counter
from typing import NamedTuple

from iaeval_captum.data.table import LONGEST_CELL
from iaeval_captum.errors import InputError

DELIMITERS = "\t;,|"

_QUOTED = re.compile(r'"(?:[^"]|"")*+"')


class Row(NamedTuple):
    line: int
    cells: list[str]


def split_rows(text: str, delimiter: str, source: str) -> list[Row]:
    """The rows that are not blank.

    Between tabs, a quote may be part of a text, as in GLUE, or enclose a cell, as a spreadsheet
    saves it. The whole file decides which.
    """
    if delimiter != "\t":
        return _quoted_rows(text, delimiter, source)
    literal = _literal_rows(text)
    if not any(cell.startswith('"') for row in literal for cell in row.cells):
        return literal
    try:
        quoted = _quoted_rows(text, delimiter, source)
    except InputError:
        return literal
    widths = Counter(len(row.cells) for row in quoted)
    width = max(sorted(widths), key=widths.__getitem__, default=0)
    if _misfits(quoted, width) < _misfits(literal, width):
        return quoted
    same_rows = [row.line for row in quoted] == [row.line for row in literal]
    return quoted if same_rows and _quoted_by_a_program(literal) else literal


def sample_rows(text: str, delimiter: str) -> list[list[str]]:
    """A rough reading of the start of a file, which never fails."""
    start = io.StringIO(text[:100_000])
    if delimiter == "\t":
        rows = [line.rstrip("\n").split("\t") for line in start]
        rows = [[cell.strip('"') for cell in row] for row in rows]
    else:
        rows = list(csv.reader(start, delimiter=delimiter, skipinitialspace=True))
    return [[cell.strip() for cell in row] for row in rows if "".join(row).strip()]


def _literal_rows(text: str) -> list[Row]:
    lines = enumerate(text.split("\n"), 1)
    return [
        Row(number, [cell.strip() for cell in line.split("\t")])
        for number, line in lines
        if line.strip()
    ]


def _quoted_rows(text: str, delimiter: str, source: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True, skipinitialspace=True)
    rows, line = [], 1
    try:
        for cells in reader:
            if any(stripped := [cell.strip() for cell in cells]):
                rows.append(Row(line, stripped))
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise InputError(
                f"{source}, line {line}: a cell is over the limit of {LONGEST_CELL:,} characters. "
                "Shorten or split the text, or close the quote that opens it."
            ) from error
        raise InputError(
            f"{source}, line {line}: cannot read the row that starts here ({error}). A cell that "
            "starts with a quote must end with one, and quotes inside it must be doubled."
        ) from error
    return rows


def _misfits(rows: list[Row], width: int) -> int:
    return sum(len(row.cells) < width or any(row.cells[width:]) for row in rows)


def _quoted_by_a_program(rows: list[Row]) -> bool:
    """Whether every quote is as a CSV writer leaves it, and a writer had a reason for some."""
    cells = [cell for row in rows for cell in row.cells if '"' in cell]
    if not all(map(_QUOTED.fullmatch, cells)):
        return False
    every_row = sum('"' in "".join(row.cells) for row in rows) >= max(len(rows) - 1, 2)
    return every_row or any(re.search('[",;]', cell[1:-1]) for cell in cells)
