"""TSV and CSV files."""

from collections import Counter
from collections.abc import Sequence

from iaeval_captum.data.cells import listed
from iaeval_captum.data.header import find_header, named_header
from iaeval_captum.data.rows import DELIMITERS, Row, sample_rows, split_rows
from iaeval_captum.data.table import Table
from iaeval_captum.errors import InputError


def read_delimited(text: str, source: str, asked: Sequence[str]) -> Table:
    """`asked` holds the columns that the user named, which help to find the header."""
    delimiter = _find_delimiter(text, source, asked)
    rows = split_rows(text, delimiter, source)
    start, has_header = find_header(rows, asked, source)
    notes = []
    if start:
        titles = listed((" ".join(row.cells).strip() for row in rows[:start]), 3)
        notes.append(f"{source}: skipped what stands above line {rows[start].line}: {titles}.")
    first, body = rows[start], rows[start:]
    if has_header:
        names = first.cells
        repeat = [name.casefold() for name in names]
        body = [row for row in body if not _repeats(row, repeat)]
        if len(body) < len(rows) - start - 1:
            notes.append(f"{source}: skipped repeats of the header.")
    else:
        names = [str(number) for number in range(1, len(first.cells) + 1)]
    while len(names) > 1 and not _is_used(len(names) - 1, first, body):
        names = names[:-1]
    for row in body:
        if len(row.cells) != len(names):
            _check_width(row, len(names), f"{source}, line {row.line}", first.line, delimiter)
    columns = [[row.cells[index] for row in body] for index in range(len(names))]
    lines = [row.line for row in body]
    return Table(source, names, columns, lines, has_header=has_header, notes=notes)


def _find_delimiter(text: str, source: str, asked: Sequence[str]) -> str:
    """The one that gives a known header, else tabs, else the one that cuts most rows alike."""
    shares = {}
    for delimiter in DELIMITERS:
        rows = sample_rows(text, delimiter)
        header = named_header(rows, asked)
        if header is not None and "\t" not in "".join(rows[header]):
            return delimiter
        widths = Counter(len(row) for row in rows if len(row) > 1)
        shares[delimiter] = max(widths.values()) / len(rows) if widths else 0
    best = "\t" if shares["\t"] > 0.5 else max(shares, key=shares.__getitem__)
    if shares[best] < 0.5:
        raise InputError(
            f"{source}: found no table. It needs a column of texts and a column of labels, "
            "separated by tabs, commas or semicolons."
        )
    return best


def _repeats(row: Row, header: list[str]) -> bool:
    """Joining files leaves their headers, each perhaps after a byte-order mark."""
    return row.cells[-1].casefold() == header[-1] and header == [
        cell.lstrip("\ufeff").casefold() for cell in row.cells
    ]


def _is_used(column: int, first: Row, body: list[Row]) -> bool:
    """An unnamed last column that few rows fill holds the overflow of texts, if anything."""
    filled = sum(any(row.cells[column : column + 1]) for row in body[:1000])
    return bool(first.cells[column]) or 2 * filled > len(body[:1000])


def _check_width(row: Row, width: int, where: str, first_line: int, delimiter: str) -> None:
    if len(row.cells) < width:
        advice = "Is a cell missing, or does a text hold a line break without being in quotes?"
    elif any(row.cells[width:]):
        advice = f"A text that holds {delimiter!r} must be in quotes."
    else:
        return
    raise InputError(
        f"{where}: expected {width} cells, as on line {first_line}, but found {len(row.cells)}: "
        f"{listed(row.cells, 4)}. {advice}"
    )
