"""Each row's target: a class, several labels, a number, or a tag for each word."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple
from unicodedata import normalize

from iaeval_captum.data.cells import (
    BLANK,
    MISSING,
    NO_LABEL,
    as_items,
    is_number,
    is_whole,
    label_key,
    listed,
)
from iaeval_captum.data.columns import FLAGS, split_words
from iaeval_captum.data.labels import (
    SEPARATOR,
    Labels,
    Numbering,
    check_known,
    is_total,
    multi_label_row,
    number_labels,
    reordered,
)
from iaeval_captum.data.records import ReadOptions
from iaeval_captum.data.table import Table, as_cell
from iaeval_captum.errors import InputError

#: The tag of a word that takes no part in the loss, as in transformers.
NO_TAG = -100


class Targets(NamedTuple):
    """`values` has `None` for a row with no target, and `marks` are the cells of such rows."""

    values: list[Any]
    numbering: Numbering = Numbering()
    marks: Sequence[str] = ()


def read_classes(table: Table, columns: list[int], options: ReadOptions) -> Targets:
    (column,) = columns
    listed_by_user = options.labels or options.names or (options.like and options.like.values)
    row = multi_label_row(table, column, listed_by_user or ())
    if row is not None:
        raise InputError(
            f"{table.where(row)}: {listed([as_cell(table.columns[column][row])])} is a list of "
            "labels, so this is multi-label data, but one class for each text is needed here. "
            "Use a multi-label model, or, if each value is one class, list them with --labels."
        )
    found = Labels.of(table, column, table.cells(column))
    numbering = number_labels(found, options)
    numbers = numbering.numbers()
    if options.like is not None and options.labelled:
        _check_seen(found, numbers, options)
    check_known(found, numbering, NO_LABEL)
    marks = sorted(cell for key, cell in found.spellings.items() if key not in numbers)
    return Targets([numbers.get(key) for key in found.keys], numbering, marks)


def read_label_sets(table: Table, columns: list[int], options: ReadOptions) -> Targets:
    """From a column for each label, a list of 0 and 1, or the labels that apply."""
    if len(columns) > 1:
        rows = zip(*map(table.cells, columns), strict=True)
        flags = [_flags(table, row, cells) for row, cells in enumerate(rows)]
        return _from_flags(table, flags, [table.names[i] for i in columns], options)
    (column,) = columns
    known = options.like.values if options.like else options.labels or options.names or ()
    keys = set(map(label_key, map(str, known)))
    written = set(map(label_key, set(map(as_cell, table.columns[column]))))
    if not known and reordered(written):
        keys = {word for key in written for word in key.split()}
    lists = [_label_list(table, row, column, keys) for row in range(len(table.numbers))]
    filled = [labels for labels in lists if labels]
    if not filled:
        return Targets([None] * len(lists), marks=[""])
    if _are_flags(lists, filled):
        width = len(known) or len(filled[0])
        for row, cells in enumerate(lists):
            if cells and len(cells) != width:
                problem = f"has {len(cells)} values, where there are {width} labels."
                raise table.refusal(row, column, problem)
        flags = [_flags(table, row, cells or [""]) for row, cells in enumerate(lists)]
        return _from_flags(table, flags, options.labels, options)
    found = _flattened(table, column, lists)
    numbering = number_labels(found, options)
    check_known(found, numbering, BLANK | {"-1"})
    numbers = numbering.numbers()
    values = [None if cells is None else [0] * len(numbering.values) for cells in lists]
    for row, key in zip(found.rows, found.keys, strict=True):
        if key in numbers and (row_flags := values[row]) is not None:
            row_flags[numbers[key]] = 1
    if empty := lists.count([]):
        note = (
            f"{table.source}: read {empty:,} of {len(lists):,} rows as having none of the labels."
        )
        numbering = numbering._replace(notes=[*numbering.notes, note])
    marks = {
        as_cell(cell) for cell, row in zip(table.columns[column], lists, strict=True) if row is None
    }
    return Targets(values, numbering, sorted(marks))


def read_numbers(table: Table, columns: list[int], options: ReadOptions) -> Targets:
    """A number for each row, or a list for a model with several outputs."""
    rows = [
        [
            table.string(item, row, column).strip()
            for column in columns
            for item in as_items(table.columns[column][row]) or [table.columns[column][row]]
        ]
        for row in range(len(table.numbers))
    ]
    cells = {cell for row in rows for cell in row}
    # 1,234 is a fraction only where other cells show that the comma is the decimal mark.
    has_decimal_commas = not any("." in cell for cell in cells) and any(
        re.fullmatch(r"[+-]?(0,\d+|\d+,(?!\d{3}$)\d+)", cell) for cell in cells
    )
    number_of = {cell: _number(cell, has_decimal_commas) for cell in cells}
    known = options.like.names if options.like else options.names
    width = len(known or max(rows, key=len))
    values: list[Any] = []
    for row, items in enumerate(rows):
        numbers = [number_of[cell] for cell in items]
        if None in numbers and all(label_key(cell) in BLANK | MISSING for cell in items):
            values.append(None)
        elif None in numbers:
            place = numbers.index(None)
            raise table.refusal(
                row,
                columns[min(place, len(columns) - 1)],
                f"holds {listed([items[place]])}, where a number is needed, written as 1234.5.",
            )
        elif len(numbers) != width:
            problem = f"has {len(numbers)} numbers, where {width} are needed."
            raise table.refusal(row, columns[0], problem)
        else:
            values.append(numbers if width > 1 else numbers[0])
    last = len(rows) - 1
    if options.labelled and last > 1 and values[last] is not None and is_total(table, last):
        raise InputError(
            f"{table.where(last)}: this last row looks like a total. Remove it, or, if it is an "
            "example, move it up."
        )
    own = [table.names[i] for i in columns] if len(columns) == width else map(str, range(width))
    names = list(known if known and (width > 1 or options.like) else own)
    marks = sorted(cell for cell, number in number_of.items() if number is None)
    return Targets(values, Numbering(names, names), marks)


def read_tags(table: Table, column: int, words: list[list[str]], options: ReadOptions) -> Targets:
    lists = [split_words(table, row, column) or None for row in range(len(words))]
    for row, tags in enumerate(lists):
        if tags is not None and len(tags) != len(words[row]):
            problem = (
                f"has {len(tags):,} tags for {len(words[row]):,} words, but the task needs a tag "
                "for each word."
            )
            raise table.refusal(row, column, problem)
    found = _flattened(table, column, lists)
    numbering = number_labels(found, options)
    check_known(found, numbering, ["", str(NO_TAG)])
    numbers = numbering.numbers()
    in_order = (numbers.get(key, NO_TAG) for key in found.keys)
    return Targets([row and [next(in_order) for _ in row] for row in lists], numbering)


def _check_seen(found: Labels, numbers: dict[str, int], options: ReadOptions) -> None:
    """A test example is of no use to a study if no training example has its class."""
    train = options.like
    assert train is not None
    seen = {record.get("label") for record in train.records}
    for key in reversed(found.spellings):
        if numbers.get(key, -1) not in seen and (key in numbers or key not in NO_LABEL):
            has = (value for number, value in enumerate(train.values) if number in seen)
            raise InputError(
                f"{found.where(key)}: no training example has the label "
                f"{listed([found.spellings[key]])}. {train.source} has {listed(has)}."
            )


def _flattened(table: Table, column: int, lists: Sequence[list[str] | None]) -> Labels:
    rows = [row for row, cells in enumerate(lists) for _ in cells or ()]
    return Labels.of(table, column, [cell for cells in lists for cell in cells or ()], rows)


def _label_list(table: Table, row: int, column: int, known: set[str]) -> list[str] | None:
    """The labels in a cell. An empty cell says that none applies; a missing one says nothing."""
    value = table.columns[column][row]
    items = as_items(value)
    if items is not None:
        return [table.string(item, row, column).strip() for item in items]
    cell = table.string(value, row, column).strip()
    key = " ".join(cell.casefold().split())
    if key in known:
        return [cell]
    if key in NO_LABEL:
        return [] if isinstance(value, str) and not key else None
    parts = [part.strip() for part in SEPARATOR.split(cell) if part.strip()]
    words = cell.split()
    are_labels = all(label_key(word) in known or word.isdecimal() for word in words)
    return words if len(parts) == 1 and are_labels else parts


def _are_flags(lists: list[list[str] | None], filled: list[list[str]]) -> bool:
    """Whether lists hold a value for every label, and not the numbers of those that apply."""
    keys = set(map(label_key, {cell for row in filled for cell in row}))
    if not all(key in FLAGS or (is_number(key) and not is_whole(key)) for key in keys):
        return False
    lengths = {len(row) for row in lists if row is not None}
    return any(len(set(row)) < len(row) for row in filled) or (len(lengths) == 1 and lengths != {1})


def _flags(table: Table, row: int, cells: Sequence[str]) -> list[int] | None:
    keys = [cell if cell in FLAGS else label_key(cell) for cell in cells]
    if NO_LABEL.issuperset(keys):
        return None
    for cell, key in zip(cells, keys, strict=True):
        if key not in FLAGS:
            raise InputError(f"{table.where(row)}: each label needs 0 or 1, not {listed([cell])}.")
    return [FLAGS[key] for key in keys]


def _from_flags(
    table: Table, flags: list[list[int] | None], names: Sequence[str] | None, options: ReadOptions
) -> Targets:
    """Rows of 0 and 1, for labels with these `names`, or else in the model's order."""
    width = max(len(row or ()) for row in flags)
    cells = list(map(str, range(width) if names is None else names))
    found = Labels.of(replace(table, class_names={}), 0, cells, [0] * len(cells))
    numbering = number_labels(found if names is None else replace(found, declared=cells), options)
    if names is None:
        return Targets(flags, numbering)
    check_known(found, numbering, ())
    place = {numbering.numbers()[key]: index for index, key in enumerate(found.keys)}
    if absent := [value for n, value in enumerate(numbering.values) if n not in place]:
        raise InputError(f"{table.source} has no column of 0 and 1 for {listed(absent)}.")
    return Targets([row and [row[place[n]] for n in range(len(place))] for row in flags], numbering)


def _number(cell: str, has_decimal_commas: bool) -> float | None:
    text = normalize("NFKC", cell).replace("−", "-").casefold()
    if re.fullmatch(r"[+-]?\d{1,3}(,\d{3})+\.\d+", text):
        text = text.replace(",", "")
    if text in ("true", "false"):
        return float(FLAGS[text])
    text = text.replace(",", ".") if has_decimal_commas else text
    if "," in text or not is_number(text):
        return None
    return float(text) if math.isfinite(float(text)) else None
