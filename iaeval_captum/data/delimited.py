"""TSV and CSV files, and the header of any grid of cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from iaeval_captum.data.cells import BLANK, MISSING, all_numbers, is_number, label_key, listed
from iaeval_captum.data.names import USUAL, name_key
from iaeval_captum.data.table import LONGEST_CELL, Table, numbered
from iaeval_captum.errors import InputError

DELIMITERS = "\t;,|"
MOST_TITLE_ROWS = 20

Cells = list[str]

_QUOTED = re.compile(r'"(?:[^"]|"")*+"')
_SENTENCE = re.compile(r"[.,!?。，！？]\s*$|[。，！？]|(\S+\s+){4}|.{41}")


class RawRow(NamedTuple):
    """A row of cells, with their spaces, and the number of the line where it starts."""

    number: int
    cells: Cells


def read_delimited(text: str, source: str, asked: Sequence[str], prose: bool = False) -> Table:
    """A table from delimited text.

    Args:
        asked: The columns that the user named, which help to find the header.
        prose: The cells are prompts and completions, whose spaces count.
    """
    delimiter = _find_delimiter(text, source, asked)
    rows = split_rows(text, delimiter, source, prose)
    return table_of(rows, source, asked, prose, delimiter)


def table_of(
    rows: list[RawRow], source: str, asked: Sequence[str], prose: bool, delimiter: str | None = None
) -> Table:
    """The table among rows of cells. Those with no `delimiter` are a spreadsheet's."""
    unit = "line" if delimiter else "row"
    start, has_header = _find_header(rows, asked, prose, f"{source}, {unit}")
    first, body = rows[start], rows[start:]
    notes = [title_note(rows, start, source, unit)] if start else []
    if has_header:
        names = [cell.strip() for cell in first.cells]
        repeat = [name.casefold() for name in names]
        body = [row for row in body if not _repeats(row, repeat)]
        if len(body) < len(rows) - start - 1:
            notes.append(f"{source}: skipped repeats of the header.")
    else:
        names = numbered(len(first.cells))
    while len(names) > 1 and not _is_used(len(names) - 1, first, body):
        names = names[:-1]
    body = _without_annotators(names, body)
    for row in body:
        if len(row.cells) != len(names):
            _check_width(row, len(names), source, unit, first.number, delimiter)
    columns = [[row.cells[index] for row in body] for index in range(len(names))]
    numbers = [row.number for row in body]
    return Table(source, names, columns, numbers, unit, has_header, notes=notes)


def title_note(rows: list[RawRow], start: int, source: str, unit: str) -> str:
    titles = listed((" ".join(row.cells).strip() for row in rows[:start]), 3)
    return f"{source}: skipped what stands above {unit} {rows[start].number}: {titles}."


def lines_of(text: str) -> Iterator[str]:
    """Lines with their ends, one at a time, so that no second copy of the text is held."""
    start = 0
    while start < len(text):
        stop = text.find("\n", start) + 1 or len(text)
        yield text[start:stop]
        start = stop


def split_rows(text: str, delimiter: str, source: str, prose: bool = False) -> list[RawRow]:
    """The rows that are not blank.

    Between tabs, a quote may be part of a text, as in GLUE, or enclose a cell, as a spreadsheet
    saves it. The whole file decides which.
    """
    if delimiter != "\t":
        return _quoted_rows(text, delimiter, source, prose)
    literal = [
        RawRow(number, line.split("\t"))
        for number, line in enumerate(text.split("\n"), 1)
        if line.strip()
    ]
    if '"' not in text or not any(
        cell.lstrip()[:1] == '"' for row in literal for cell in row.cells
    ):
        return literal
    try:
        quoted = _quoted_rows(text, delimiter, source, prose)
    except InputError:
        return literal
    widths = Counter(len(row.cells) for row in quoted)
    width = max(sorted(widths), key=widths.__getitem__, default=0)
    if _misfits(quoted, width) < _misfits(literal, width):
        return quoted
    if [row.number for row in quoted] == [row.number for row in literal]:
        return quoted if _quoted_by_a_program(literal) else literal
    if not _misfits(quoted, width):
        _check_stray_quotes(literal, quoted, width, source)
    return literal


def header_among(rows: Sequence[Cells], asked: Sequence[str]) -> int | None:
    """The first row that holds usual column names, or names that the user gave."""
    wanted = {name_key(name) for name in asked if not name.isdecimal()}
    top = rows[: MOST_TITLE_ROWS + 1]
    known = [{name_key(cell[:200]) for cell in cells} & (USUAL | wanted) for cells in top]
    for index, names in enumerate(known):
        if len(names) > 1:
            return index
    for index, cells in enumerate(top):  # one such name could be the text of an example
        if _filled(cells) > 1:
            if _has_number(cells) or _recurs(cells, rows):
                return None
            if known[index]:
                return index
    return None


def named_delimiter(text: str, asked: Sequence[str]) -> str | None:
    """The delimiter that gives a header of known names, if one does."""
    for delimiter in DELIMITERS:
        rows = _sample_rows(text, delimiter)
        header = header_among(rows, asked)
        if header is not None and "\t" not in "".join(rows[header]):
            return delimiter
    return None


def _find_delimiter(text: str, source: str, asked: Sequence[str]) -> str:
    """The one that gives a known header, else tabs, else the one that cuts most rows alike."""
    if named := named_delimiter(text, asked):
        return named
    shares = {}
    for delimiter in DELIMITERS:
        rows = _sample_rows(text, delimiter)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        shares[delimiter] = max(widths.values()) / len(rows) if widths else 0
    best = "\t" if shares["\t"] > 0.5 else max(shares, key=shares.__getitem__)
    if shares[best] < 0.5:
        raise InputError(
            f"{source}: found no table. It needs a column of texts and a column of labels or "
            "targets, separated by tabs, commas or semicolons."
        )
    return best


def _sample_rows(text: str, delimiter: str) -> list[Cells]:
    """A rough reading of the start of a file, which never fails."""
    start = lines_of(text[:100_000])
    if delimiter == "\t":
        rows = [[cell.strip('"\n') for cell in line.split("\t")] for line in start]
    else:
        rows = list(csv.reader(start, delimiter=delimiter, skipinitialspace=True))
    return [[cell.strip() for cell in row] for row in rows if "".join(row).strip()]


def _quoted_rows(text: str, delimiter: str, source: str, prose: bool) -> list[RawRow]:
    # A space after a delimiter belongs to a completion, unless the first line has one too.
    padded = not prose or re.match(rf"\s*\S+{re.escape(delimiter)} \S+\s", text) is not None
    reader = csv.reader(lines_of(text), delimiter=delimiter, strict=True, skipinitialspace=padded)
    rows, line = [], 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                rows.append(RawRow(line, cells))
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


def _misfits(rows: list[RawRow], width: int) -> int:
    return sum(len(row.cells) < width or _filled(row.cells[width:]) > 0 for row in rows)


def _quoted_by_a_program(rows: list[RawRow]) -> bool:
    """Whether every quote is as a CSV writer leaves it, and a writer had a reason for some."""
    cells = [cell.strip() for row in rows for cell in row.cells if '"' in cell]
    if not all(map(_QUOTED.fullmatch, cells)):
        return False
    every_row = sum('"' in "".join(row.cells) for row in rows) >= max(len(rows) - 1, 2)
    return every_row or any(re.search('[",;]', cell[1:-1]) for cell in cells)


def _check_stray_quotes(
    literal: list[RawRow], quoted: list[RawRow], width: int, source: str
) -> None:
    """Refuse lines that may be one quoted cell, unless each has a label and so is a row."""
    starts = {row.number for row in quoted}
    first = next((i for i, row in enumerate(literal) if row.number not in starts), 0)
    rows, joined = ([row.cells for row in found[1:]] for found in (literal, quoted))
    for index in range(width):
        keys = _column(rows, index)
        if not first or all_numbers(keys) or keys <= _column(joined, index):
            return
    raise InputError(
        f"{source}, line {literal[first - 1].number}: cannot tell whether the quote here opens a "
        "cell of several lines or is part of the text. Save the file as CSV or JSONL."
    )


def _find_header(
    rows: Sequence[RawRow], asked: Sequence[str], prose: bool, where: str
) -> tuple[int, bool]:
    """The row where the table starts, and whether that row is a header."""
    cells = [row.cells for row in rows]
    start = header_among(cells, asked)
    if start is not None:
        return start, True
    start = next((i for i, row in enumerate(cells) if _filled(row) > 1), 0)
    first, rest = [cell.strip() for cell in cells[start]], cells[start + 1 :]
    if _is_numbering(first):
        return start, True
    over_numbers = [cell for i, cell in enumerate(first) if all_numbers(_column(rest, i))]
    has_name = not USUAL.isdisjoint(map(name_key, first))
    has_sentence = any(_SENTENCE.search(cell[:50]) for cell in first)
    is_example = has_sentence and (prose or "" in over_numbers)
    if _has_number(first) or is_example or (_recurs(cells[start], rest) and not has_name):
        while start and len(cells[start - 1]) == len(first):  # examples with an empty cell
            start -= 1
        return start, False
    if any(over_numbers) and not has_sentence:
        return start, True
    if asked:
        return start, not all(name.isdecimal() for name in asked)
    raise InputError(
        f"{where} {rows[start].number}: cannot tell whether this is a header or an example: "
        f"{listed(first)}. Give --text-column and --label-column: as names if it is a header, "
        "or as numbers, from 1, if it is an example."
    )


def _filled(cells: Cells) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _is_numbering(cells: Cells) -> bool:
    """Whether this is the header that pandas gives to columns without names."""
    names = cells if cells[0] else cells[1:]
    return len(names) > 1 and names == [str(number) for number in range(len(names))]


def _has_number(cells: Cells) -> bool:
    """Whether a cell is a number, or a mark for no label."""
    return any(key and (is_number(key) or key in BLANK | MISSING) for key in map(label_key, cells))


def _recurs(cells: Cells, rows: Sequence[Cells]) -> bool:
    """Whether a cell's value is in another row too, as labels are and names are not."""
    others = [row for row in rows if row != cells]
    return any(key and key in _column(others, i) for i, key in enumerate(map(label_key, cells)))


def _column(rows: Sequence[Cells], index: int) -> set[str]:
    """A column's values as labels. A long text is no label, so its start is enough."""
    return set(map(label_key, {row[index][:200] for row in rows if index < len(row)}))


def _repeats(row: RawRow, header: list[str]) -> bool:
    """Joining files leaves their headers, each perhaps after a byte-order mark."""
    return row.cells[-1].strip().casefold() == header[-1] and header == [
        cell.lstrip("\ufeff").strip().casefold() for cell in row.cells
    ]


def _is_used(column: int, first: RawRow, body: list[RawRow]) -> bool:
    """An unnamed last column that few rows fill holds the overflow of texts, if anything."""
    filled = sum(_filled(row.cells[column : column + 1]) for row in body[:1000])
    return bool(first.cells[column].strip()) or 2 * filled > len(body[:1000])


def _without_annotators(names: list[str], body: list[RawRow]) -> list[RawRow]:
    """In GLUE's SNLI, a row has one to five annotators' labels, and then the gold label."""
    keys = list(map(name_key, names))
    if keys[-1] != "goldlabel" or "label1" not in keys:
        return body
    first, width = keys.index("label1"), len(names)
    labels = {row.cells[first] for row in body if len(row.cells) == width}
    labels |= {row.cells[-1] for row in body}

    def fitted(cells: Cells) -> Cells:
        fits = len(cells) >= width and not _filled(cells[width:])
        if fits or len(cells) < first + 2 or cells[first] not in labels:
            return cells
        *others, gold = cells
        return [*(others + [""] * width)[: width - 1], gold]

    return [RawRow(row.number, fitted(row.cells)) for row in body]


def _check_width(
    row: RawRow, width: int, source: str, unit: str, first: int, delimiter: str | None
) -> None:
    if len(row.cells) < width:
        advice = "Is a cell missing, or does a text hold a line break without being in quotes?"
    elif not _filled(row.cells[width:]):
        return
    elif delimiter:
        advice = f"A text that holds {delimiter!r} must be in quotes."
    else:
        advice = "Give every column a name."
    raise InputError(
        f"{source}, {unit} {row.number}: expected {width} cells, as on {unit} {first}, but found "
        f"{len(row.cells)}: {listed(map(str.strip, row.cells), 4)}. {advice}"
    )
