"""Where the header of a delimited file is, if it has one."""

import re
from collections.abc import Sequence

from iaeval_captum.data.cells import BLANK, MISSING, all_numbers, is_number, label_key, listed
from iaeval_captum.data.names import USUAL, name_key
from iaeval_captum.data.rows import Row
from iaeval_captum.errors import InputError

MOST_TITLE_ROWS = 20

Cells = list[str]

_SENTENCE = re.compile(r"[.,!?。，！？]\s*$|[。，！？]|(\S+\s+){4}|.{41}")


def named_header(rows: Sequence[Cells], asked: Sequence[str]) -> int | None:
    """The first row that holds usual column names, or names that the user gave."""
    wanted = {name_key(name) for name in asked if not name.isdecimal()}
    top = rows[: MOST_TITLE_ROWS + 1]
    known = [set(map(name_key, cells)) & (USUAL | wanted) for cells in top]
    for index, names in enumerate(known):
        if len(names) > 1:
            return index
    for index, cells in enumerate(top):  # one such name could be the text of an example
        if sum(map(bool, cells)) > 1:
            if _has_number(cells) or _recurs(cells, rows):
                return None
            if known[index]:
                return index
    return None


def find_header(rows: Sequence[Row], asked: Sequence[str], source: str) -> tuple[int, bool]:
    """The row where the table starts, and whether that row is a header."""
    cells = [row.cells for row in rows]
    start = named_header(cells, asked)
    if start is not None:
        return start, True
    start = next((i for i, row in enumerate(cells) if sum(map(bool, row)) > 1), 0)
    first, rest = cells[start], cells[start + 1 :]
    if _is_numbering(first):
        return start, True
    over_numbers = [cell for i, cell in enumerate(first) if all_numbers(_column(rest, i))]
    has_name = not USUAL.isdisjoint(map(name_key, first))
    has_sentence = any(_SENTENCE.search(cell[:50]) for cell in first)
    unlabelled = has_sentence and "" in over_numbers
    if _has_number(first) or unlabelled or (_recurs(first, rest) and not has_name):
        while start and len(cells[start - 1]) == len(first):  # examples with an empty cell
            start -= 1
        return start, False
    if any(over_numbers) and not has_sentence:
        return start, True
    if asked:
        return start, not all(name.isdecimal() for name in asked)
    raise InputError(
        f"{source}, line {rows[start].line}: cannot tell whether this is a header or an example: "
        f"{listed(first)}. Give --text-column and --label-column: as names if it is a header, "
        "or as numbers, from 1, if it is an example."
    )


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
    return set(map(label_key, {row[index] for row in rows if index < len(row)}))
