"""Which columns hold the texts and the label."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from iaeval_captum.data.cells import BLANK, MISSING, all_numbers, as_items, label_key, listed
from iaeval_captum.data.names import (
    LABELS,
    OPTIONAL,
    PAIRS,
    SCORED_PAIRS,
    SCORES,
    SINGLES,
    TAGS,
    TOKENS,
    is_id_name,
    name_key,
)
from iaeval_captum.data.records import KINDS, ReadOptions, Records
from iaeval_captum.data.table import Table, as_cell
from iaeval_captum.errors import InputError

#: The cells of a column that says whether one label applies.
FLAGS = {"0": 0, "1": 1, "false": 0, "true": 1, "no": 0, "yes": 1}

_SAMPLE = 2000
_CODE = re.compile(r"[\w./:#-]*\d[\w./:#-]*", re.ASCII)


class Columns(NamedTuple):
    """There are no `labels` in data without targets, and several with a column for each label."""

    texts: list[int]
    labels: list[int]
    notes: Sequence[str] = ()


def given_columns(table: Table, options: ReadOptions) -> Columns:
    """The columns that the source's form, the user or the training data has chosen, if any."""
    if table.roles:
        return Columns(*table.roles)
    like, texts, labels = options.like, [], []
    text_columns, label_column = options.text_columns, options.label_column
    if like is not None:
        # Queries need not have the columns that the user named for the training data.
        if text_columns == like.options.text_columns:
            texts = _as_in_training(table, like.text_columns, like)
            text_columns = text_columns if options.labelled else ()
        if label_column == like.options.label_column:
            labels = _as_in_training(table, like.label_columns, like)
            label_column = label_column if options.labelled else None
    return Columns(
        texts or _find(table, text_columns, "--text-column"),
        labels or _find(table, [label_column] if label_column else [], "--label-column"),
    )


def labelled_columns(table: Table, options: ReadOptions) -> Columns:
    """For texts with a class, several labels or a number."""
    texts, labels, _ = given_columns(table, options)
    if table.roles:
        return Columns(texts, labels)
    pairs = SCORED_PAIRS if options.kind == "number" else PAIRS
    if len(texts) == 1 and not options.text_columns:  # then the training data chose it
        texts = next((pair for pair in _pairs(table, pairs, labels) if texts[0] in pair), texts)
    labels = labels or _labels_by_name(table, options, texts)
    texts = texts or _texts_by_name(table, pairs, labels)
    like, notes = options.like, []
    has_spare_column = like and not table.has_header and len(table.names) > len(like.text_columns)
    by_content = not labels and bool(options.labelled or has_spare_column)
    if by_content or not texts:
        labels = _labels_by_content(table, options, texts) if by_content else labels
        texts = texts or _texts_by_content(table, labels)
        label = f" and the label from column {named(table, labels)}" if labels else ""
        notes.append(
            f"{table.source}{'' if table.has_header else ' has no header'}: read the text from "
            f"column {named(table, texts)}{label}."
        )
    if len(texts) == 1 and not options.text_columns:
        notes += unread_texts(table, [*texts, *labels], "For pairs of texts")
    return Columns(texts, labels, notes)


def tagged_columns(table: Table, options: ReadOptions) -> Columns:
    """For words with a tag each."""
    texts, labels, _ = given_columns(table, options)
    if table.roles:
        return Columns(texts, labels)
    if not table.has_header:  # CoNLL's columns, perhaps after one that numbers the words
        is_numbered = len(table.names) > 2 and all(
            (as_items(words) or [""])[0] in ("0", "1") for words in table.columns[0]
        )
        texts = texts or [int(is_numbered)]
    texts = texts or first_called(table, TOKENS, labels, "text")
    if len(texts) != 1:
        raise unclear(table, "text", texts, options)
    others = [i for i in range(len(table.names)) if i not in texts]
    known = set(map(label_key, options.like.values if options.like else options.names or ()))
    if not labels and len(others) > 1 and known:
        fitting = [i for i in others if set() < _tags_in(table, i) <= known]
        labels = fitting if len(fitting) == 1 else []
    if not labels and table.has_header:
        labels = first_called(table, TAGS, texts, "label")
    elif not labels:
        labels = [i for i in others if i > texts[0]][-1:]
    if not labels and options.labelled:
        raise unclear(table, "label", [], options)
    if table.has_header or len(others) < 2 or options.label_column or not labels:
        return Columns(texts, labels)
    note = (
        f"{table.source}: read the words from column {named(table, texts)} and the tags from "
        f"column {named(table, labels)}."
    )
    return Columns(texts, labels, [note])


def called(table: Table, keys: Iterable[str]) -> list[int]:
    """The columns that have one of these names."""
    return [i for i, name in enumerate(table.names) if name_key(name) in keys]


def first_called(
    table: Table, groups: Iterable[Sequence[str]], taken: Sequence[int], role: str
) -> list[int]:
    """The one column with a name in the earliest group that has any, or else none."""
    for names in groups:
        if found := [i for i in called(table, names) if i not in taken]:
            return _only(table, role, found)
    return []


def flag_columns(table: Table, taken: Sequence[int]) -> list[int]:
    """The columns of 0 and 1, as multi-label data has one for each label.

    A few other cells do not hide such a column, since reading it reports them by their row.
    """
    samples = {i: Counter(sample(table, i)) for i in _others(table, taken) if table.has_header}
    return [
        i
        for i, cells in samples.items()
        if sum(n for cell, n in cells.items() if label_key(cell) in (*FLAGS, "-1"))
        >= 0.8 * cells.total()
    ]


def unread_texts(table: Table, taken: Sequence[int], purpose: str) -> list[str]:
    """A note on other columns of text, which may have been meant as input."""
    others = [i for i in _others(table, taken) if table.names[i] != "target"]
    if unread := [i for i in others if is_prose(sample(table, i))]:
        return [
            f"{table.source}: did not read the text in column {named(table, unread)}. "
            f"{purpose}, give --text-column twice."
        ]
    return []


def split_words(table: Table, row: int, column: int) -> list[str]:
    """A cell's words or tags: a list, or a string with spaces between them."""
    value = table.columns[column][row]
    items = as_items(value)
    if items is None:
        return table.string(value, row, column).split()
    return [table.string(item, row, column) for item in items]


def with_languages(table: Table) -> Table:
    """A column of `{"en": ..., "de": ...}`, as translation datasets have, as a column for each."""
    for column in called(table, ["translation"]):
        values = table.columns[column]
        if all(isinstance(value, Mapping) for value in values):
            languages = list(dict.fromkeys(key for value in values for key in value))
            columns = [[value.get(key) for value in values] for key in languages]
            return replace(table, names=languages, columns=columns)
    return table


def is_categorical(cells: list[str]) -> bool:
    keys = set(map(label_key, set(cells))) - BLANK
    few = len(keys) < len(cells) and len(keys) <= max(3, len(cells) // 2)
    return all_numbers(keys) or (few and 0 < max(map(len, keys), default=0) <= 40)


def is_prose(cells: list[str]) -> bool:
    """Varied, and mostly of several words or in a script that needs no spaces."""
    wordy = sum(
        (" " in cell or not cell.isascii()) and any(map(str.isalpha, cell)) for cell in cells
    )
    return 2 * wordy > len(cells) and not is_categorical(cells)


def sample(table: Table, column: int) -> list[str]:
    """The starts of filled cells, from rows spread over the table, which may be sorted by label."""
    values = table.columns[column]
    cells = map(as_cell, values[:: 1 + len(values) // _SAMPLE])
    return [cell[:200] for cell in cells if cell]


def unclear(
    table: Table, role: str, found: list[int], options: ReadOptions | None = None
) -> InputError:
    """The error for no column, or several, that could be the `role`: text or label."""
    if found:
        problem = f"the {role} could be in column {named(table, found, ' or ')}"
    else:
        problem = f"found no {role} column"
        problem += f", and the task needs {KINDS[options.kind]}" if options else ""
    twice = ", twice for pairs of texts" if role == "text" else ""
    return InputError(f"{table.source}: {problem}. {described(table)} Give --{role}-column{twice}.")


def named(table: Table, columns: Sequence[int], between: str = " and ") -> str:
    return between.join(
        listed([table.names[i]]) if table.has_header else table.names[i] for i in columns
    )


def described(table: Table) -> str:
    if table.has_header:
        return f"Its columns are {listed(table.names, 20)}."
    first = listed(as_cell(column[0]) for column in table.columns)
    return f"It has no header, so its columns go by number, from 1; the first row is {first}."


def _as_in_training(table: Table, names: Sequence[str], like: Records) -> list[int]:
    """The columns that the training data has as `names`, if this table has them all."""
    if not like.all_columns or like.has_header != table.has_header:
        return []
    if not table.has_header and len(table.names) != len(like.all_columns):
        return []
    found = [_matches(table, name) for name in names]
    return [columns[0] for columns in found] if all(len(c) == 1 for c in found) else []


def _matches(table: Table, name: str) -> list[int]:
    exact = [i for i, other in enumerate(table.names) if other == name]
    return exact or called(table, [name_key(name)])


def _find(table: Table, names: Sequence[str], option: str) -> list[int]:
    columns = []
    for name in names:
        found = _matches(table, name)
        if len(found) != 1 and name.isdecimal() and 1 <= int(name) <= len(table.names):
            found = [int(name) - 1]
        if len(found) != 1:
            raise InputError(
                f"{option} {name!r}: {table.source} has "
                f"{'several such columns' if found else 'none such'}. {described(table)} "
                "A number, from 1, also names a column."
            )
        columns += found
    return columns


def _labels_by_name(table: Table, options: ReadOptions, texts: list[int]) -> list[int]:
    if options.kind != "class" and (each := _column_for_each(table, options)):
        return each
    taken = list(texts)
    if options.like and not options.labelled:
        # In queries, `target` chooses what is explained, and the training data's other columns
        # are not its label.
        taken += called(table, ["target", *map(name_key, options.like.all_columns)])
    *sure, likely = SCORES if options.kind == "number" else LABELS
    declared = [name_key(name) for name in table.class_names]
    if found := first_called(table, [*sure, declared], taken, "label"):
        return found
    found = first_called(table, [likely], taken, "label")
    if found and options.like is None:
        # Such a name may as well be the topic of the text, so the content must agree.
        words = called(table, {*SINGLES}.union(*SCORED_PAIRS))
        rivals = [
            i
            for i in _others(table, [*taken, *found, *words])
            if _could_be_label(sample(table, i), options.kind)
        ]
        if options.kind == "labels" and set(found) < set(flag_columns(table, taken)):
            return []
        return _only(table, "label", sorted(found + rivals))
    return found


def _column_for_each(table: Table, options: ReadOptions) -> list[int]:
    """A column for each of several labels or outputs, if the table has one named for each."""
    names = options.like.values if options.like else options.labels or options.names or ()
    found = [_matches(table, str(name)) for name in names if table.has_header]
    complete = len(found) > 1 and all(len(columns) == 1 for columns in found)
    return [columns[0] for columns in found] if complete else []


def _could_be_label(cells: list[str], kind: str) -> bool:
    keys = _keys(cells)
    if len(keys) < 2:
        return False
    if not all_numbers(keys):
        is_short = max(map(len, keys)) <= 40 and not is_prose(cells)
        few = is_categorical(cells) or (len(cells) <= 5 and is_short)
        return kind != "number" and few and not all(map(_CODE.fullmatch, cells))
    counts_rows = any(cells == [str(first + n) for n in range(len(cells))] for first in (0, 1))
    return not counts_rows and (kind == "number" or len(keys) <= 20)


def _pairs(table: Table, pairs: Sequence[tuple[str, str]], taken: list[int]) -> list[list[int]]:
    def filled(name: str) -> list[int]:
        columns = [i for i in called(table, [name]) if i not in taken]
        return [i for i in columns if name not in OPTIONAL or sample(table, i)]

    return [[a, b] for first, second in pairs for a in filled(first) for b in filled(second)]


def _texts_by_name(table: Table, pairs: Sequence[tuple[str, str]], labels: list[int]) -> list[int]:
    found = _pairs(table, pairs, labels)
    taken = {i for pair in found for i in pair}.union(labels)
    found += [[i] for i in called(table, SINGLES) if i not in taken]
    if len(found) > 1:
        raise unclear(table, "text", sorted({i for columns in found for i in columns}))
    return found[0] if found else []


def _labels_by_content(table: Table, options: ReadOptions, texts: list[int]) -> list[int]:
    flags = flag_columns(table, texts)
    if options.kind == "labels" and len(flags) > 1:
        return flags
    samples = {i: sample(table, i) for i in _others(table, texts)}
    if options.kind == "number":
        found = [i for i, cells in samples.items() if _could_be_label(cells, "number")]
    else:
        found = [i for i, cells in samples.items() if is_categorical(cells)]
        found = [i for i in found if len(set(samples[i])) > 1] or found
        if options.kind == "labels" and not found:
            found = [i for i, cells in samples.items() if _are_lists_of_labels(cells)]
        else:
            # Numbers that never repeat are labels only in a file of a few rows.
            repeating = [i for i in found if len(set(samples[i])) < len(samples[i])]
            found = repeating or [i for i in found if len(samples[i]) <= 5]
    if options.kind == "class" and len(flags) > 2 and set(flags) >= set(found):
        raise InputError(
            f"{table.source} is multi-label data, with a column for each of "
            f"{listed(table.names[i] for i in flags)}, but one class for each text is needed "
            "here. Use a multi-label model, or choose one column with --label-column."
        )
    if len(found) != 1:
        raise unclear(table, "label", found, options)
    return found


def _are_lists_of_labels(cells: list[str]) -> bool:
    return is_categorical([part for cell in cells for part in re.split(r"[,;|]", cell)])


def _texts_by_content(table: Table, labels: list[int]) -> list[int]:
    samples = {i: sample(table, i) for i in _others(table, labels)}
    found = [i for i, cells in samples.items() if not all(map(_CODE.fullmatch, cells))]
    if len(found) > 1:
        found = [i for i in found if not all_numbers(samples[i])]
    is_pair = len(found) == 2 and all(is_prose(samples[i]) for i in found)
    if len(found) == 1 or (is_pair and not table.has_header):
        return found
    raise unclear(table, "text", found)


def _tags_in(table: Table, column: int) -> set[str]:
    rows = (as_items(value) or () for value in table.columns[column][:_SAMPLE])
    return set(map(label_key, {as_cell(tag) for row in rows for tag in row}))


def _keys(cells: list[str]) -> set[str]:
    return set(map(label_key, set(cells))) - BLANK - MISSING


def _others(table: Table, taken: Sequence[int]) -> list[int]:
    return [
        i
        for i, name in enumerate(table.names)
        if i not in taken and not is_id_name(name) and sample(table, i)
    ]


def _only(table: Table, role: str, found: list[int]) -> list[int]:
    if len(found) != 1:
        raise unclear(table, role, found)
    return found
