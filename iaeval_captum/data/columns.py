"""Which columns hold the texts and the label."""

import re
from collections.abc import Sequence

from iaeval_captum.data.cells import BLANK, all_numbers, label_key, listed
from iaeval_captum.data.names import LABELS, OPTIONAL, PAIRS, SINGLES, is_id_name, name_key
from iaeval_captum.data.table import Table, as_cell
from iaeval_captum.errors import InputError

_SAMPLE = 2000
_CODE = re.compile(r"[\w./:#-]*\d[\w./:#-]*", re.ASCII)


def choose_columns(
    table: Table, text_columns: Sequence[str], label_column: str | None
) -> tuple[list[int], int, list[str]]:
    """The text columns, the label column, and notes on what was chosen by content."""
    texts = [_find(table, name, "--text-column") for name in text_columns]
    label = None if label_column is None else _find(table, label_column, "--label-column")
    notes = []
    if label is None:
        label = _label_by_name(table, texts)
    texts = texts or _texts_by_name(table, label)
    if label is None or not texts:
        label = _label_by_content(table, texts) if label is None else label
        texts = texts or _texts_by_content(table, label)
        notes.append(
            f"{table.source}{'' if table.has_header else ' has no header'}: read the text from "
            f"column {_named(table, texts)} and the label from column {_named(table, [label])}."
        )
    if len({*texts, label}) <= len(texts):
        raise InputError("--text-column and --label-column must each name a different column.")
    if len(texts) == 1 and not text_columns:
        unread = [i for i in _others(table, [*texts, label]) if _is_prose(_sample(table, i))]
        if unread:
            notes.append(
                f"{table.source}: did not read the text in column {_named(table, unread)}. "
                "For pairs of texts, give --text-column twice."
            )
    return texts, label, notes


def _find(table: Table, name: str, option: str) -> int:
    found = [i for i, other in enumerate(table.names) if other == name]
    found = found or _called(table, [name_key(name)])
    if len(found) == 1:
        return found[0]
    if name.isdecimal() and 1 <= int(name) <= len(table.names):
        return int(name) - 1
    raise InputError(
        f"{option} {name!r}: {table.source} has {'several such columns' if found else 'none such'}"
        f". {_columns(table)} A number, from 1, also names a column."
    )


def _label_by_name(table: Table, texts: list[int]) -> int | None:
    declared = [i for i, name in enumerate(table.names) if name in table.class_names]
    for group in (*(_called(table, names) for names in LABELS[:-1]), declared):
        if found := [i for i in group if i not in texts]:
            return _only_label(table, found)
    found = [i for i in _called(table, LABELS[-1]) if i not in texts]
    return _only_label(table, found) if found else None


def _texts_by_name(table: Table, label: int | None) -> list[int]:
    def called(name: str) -> list[int]:
        columns = [i for i in _called(table, [name]) if i != label]
        return [i for i in columns if name not in OPTIONAL or any(table.columns[i])]

    found = [[a, b] for first, second in PAIRS for a in called(first) for b in called(second)]
    paired = {i for pair in found for i in pair}
    found += [[i] for name in SINGLES for i in called(name) if i not in paired]
    if len(found) > 1:
        raise _unclear(table, "text", sorted({i for columns in found for i in columns}))
    return found[0] if found else []


def _label_by_content(table: Table, texts: list[int]) -> int:
    samples = {i: _sample(table, i) for i in _others(table, texts)}
    found = [i for i, cells in samples.items() if _is_categorical(cells)]
    # Numbers that never repeat are labels only in a file of a few rows.
    repeating = [i for i in found if len(set(samples[i])) < len(samples[i])]
    return _only_label(table, repeating or [i for i in found if len(samples[i]) <= 5])


def _texts_by_content(table: Table, label: int) -> list[int]:
    samples = {i: _sample(table, i) for i in _others(table, [label])}
    found = [i for i, cells in samples.items() if not all(map(_CODE.fullmatch, cells))]
    if len(found) > 1:
        found = [i for i in found if not all_numbers(samples[i])]
    is_pair = len(found) == 2 and all(_is_prose(samples[i]) for i in found)
    if len(found) == 1 or (is_pair and not table.has_header):
        return found
    raise _unclear(table, "text", found)


def _is_categorical(cells: list[str]) -> bool:
    keys = set(map(label_key, set(cells))) - BLANK
    few = len(keys) < len(cells) and len(keys) <= max(3, len(cells) // 2)
    return all_numbers(keys) or (few and 0 < max(map(len, keys), default=0) <= 40)


def _is_prose(cells: list[str]) -> bool:
    """Varied, and mostly of several words or in a script that needs no spaces."""
    wordy = sum(
        (" " in cell or not cell.isascii()) and any(map(str.isalpha, cell)) for cell in cells
    )
    return 2 * wordy > len(cells) and not _is_categorical(cells)


def _sample(table: Table, column: int) -> list[str]:
    """The filled cells of rows spread over the table, which may be sorted by label."""
    values = table.columns[column]
    cells = map(as_cell, values[:: 1 + len(values) // _SAMPLE])
    return [cell for cell in cells if cell]


def _others(table: Table, taken: list[int]) -> list[int]:
    return [
        i
        for i, name in enumerate(table.names)
        if i not in taken and not is_id_name(name) and _sample(table, i)
    ]


def _called(table: Table, keys: Sequence[str]) -> list[int]:
    return [i for i, name in enumerate(table.names) if name_key(name) in keys]


def _only_label(table: Table, found: list[int]) -> int:
    if len(found) != 1:
        raise _unclear(table, "label", found)
    return found[0]


def _unclear(table: Table, role: str, found: list[int]) -> InputError:
    problem = (
        f"the {role} could be in column {_named(table, found, ' or ')}"
        if found
        else f"found no {role} column"
    )
    twice = ", twice for pairs of texts" if role == "text" else ""
    return InputError(f"{table.source}: {problem}. {_columns(table)} Give --{role}-column{twice}.")


def _named(table: Table, columns: list[int], between: str = " and ") -> str:
    return between.join(
        listed([table.names[i]]) if table.has_header else table.names[i] for i in columns
    )


def _columns(table: Table) -> str:
    if table.has_header:
        return f"Its columns are {listed(table.names, 20)}."
    first = listed(as_cell(column[0]) for column in table.columns)
    return f"It has no header, so its columns go by number, from 1; the first row is {first}."
