"""Which label values there are, and the number of each."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from iaeval_captum.data.cells import (
    BLANK,
    MISSING,
    NO_LABEL,
    all_numbers,
    as_items,
    is_number,
    is_whole,
    label_key,
    listed,
)
from iaeval_captum.data.records import ReadOptions
from iaeval_captum.data.table import Table, as_cell
from iaeval_captum.errors import InputError

# A separator inside brackets belongs to the name, as in `Cause-Effect(e1,e2)`.
SEPARATOR = re.compile(r"[,;|，；、](?![^(]*\))")
_STRAY = ".,;'\""
_TOTAL = re.compile(
    r"(?i)\W*((grand |sub-? ?)?totals?( \w+)?|sum|count|average|mean|summe|gesamt|[合总][计数])\W*"
)


@dataclass(frozen=True)
class Labels:
    """Every label in a column: one for each row, or with `rows`, any number for each."""

    table: Table
    column: str
    keys: list[str]  # as `label_key` spells them
    spellings: dict[str, str]  # each key as the source first writes it
    declared: Sequence[str]  # a ClassLabel's names, in order
    rows: Sequence[int]  # the row of each key

    @classmethod
    def of(
        cls, table: Table, column: int, cells: list[str], rows: Sequence[int] | None = None
    ) -> "Labels":
        name, rows = table.names[column], range(len(cells)) if rows is None else rows
        declared = table.class_names.get(name, ())
        spelling = {cell: cell for cell in cells}
        if declared:
            names = dict.fromkeys([*BLANK, "-1", "-100"], "")
            names |= {str(number): name for number, name in enumerate(declared)}
            for cell in spelling:
                if cell not in names:
                    where = table.where(rows[cells.index(cell)])
                    raise InputError(f"{where}: the ClassLabel has no class {cell}.")
            spelling = {cell: names[cell] for cell in spelling}
        key_of = {cell: label_key(text) for cell, text in spelling.items()}
        firsts = reversed(key_of.items())
        spellings = {key: key if is_whole(key) else spelling[cell] for cell, key in firsts}
        return cls(table, name, [key_of[cell] for cell in cells], spellings, declared, rows)

    def where(self, key: str) -> str:
        """The first row that has this label."""
        return self.table.where(self.rows[self.keys.index(key)])


class Numbering(NamedTuple):
    """For each number, the data's own value and the name to show."""

    values: Sequence[str] = ()
    names: Sequence[str] = ()
    notes: Sequence[str] = ()

    def numbers(self) -> dict[str, int]:
        """Each label's number, by key. A label may be the data's value or the model's name."""
        both = (self.names, self.values)
        return {label_key(name): number for names in both for number, name in enumerate(names)}


def number_labels(found: Labels, options: ReadOptions) -> Numbering:
    """The training data's numbering, or a new one that follows the user and the model."""
    if options.like is not None:
        return Numbering(options.like.values, options.like.names)
    if options.labels is not None:
        values = _given(found, options.labels)
    elif found.declared:
        values = _distinct(list(found.declared), f"The ClassLabel of {found.table.source}")
    else:
        order = _classes(found) if options.kind == "class" else _tags(found, options.kind)
        values = [found.spellings[key] for key in order]
    if options.names is None or not values:
        return Numbering(values, values)
    check_known(found, Numbering(values), NO_LABEL | {"-100"})
    values, names, note = _match_model(
        values,
        options.names,
        given=options.labels is not None,
        declared=bool(found.declared),
        gaps=options.kind != "class",
    )
    return Numbering(values, names, [note])


def check_known(found: Labels, numbering: Numbering, unlabelled: Iterable[str]) -> None:
    """Refuse a label that has no number and is not one of the marks for `unlabelled`."""
    known = {*numbering.numbers(), *unlabelled}
    for key in reversed(found.spellings):
        if key not in known:
            raise InputError(
                f"{found.where(key)}: the label {listed([found.spellings[key]])} is not "
                f"among the classes, {listed(numbering.values)}. They are those that --labels "
                "lists, or else those of the training data."
            )


def multi_label_row(table: Table, column: int, classes: Sequence[str] = ()) -> int | None:
    """The first row that shows a column to hold several labels for each text, if one does.

    A comma alone does not: `Arts, Crafts` is one class unless `Arts` also stands elsewhere.
    """
    values = table.columns[column]
    types = set(map(type, values))
    if not types.isdisjoint([list, tuple]):
        return next(row for row, value in enumerate(values) if isinstance(value, list | tuple))
    known = set(map(label_key, map(str, classes)))
    distinct = dict.fromkeys(values) if types <= {str, int} else values
    cells = {cell: label_key(cell[:200]) for cell in dict.fromkeys(map(as_cell, distinct))}
    keys = set(cells.values())
    parts = {key: set(map(label_key, SEPARATOR.split(key))) - {""} for key in keys}
    uses = Counter(part for found in parts.values() for part in found)
    in_other_order = reordered(keys)
    # With one comma each, these may be numbers: 3,5 is three and a half. They are labels if each
    # part also stands alone, or in both orders, as in 1,3 and 3,1.
    halves = {key.partition(",")[2] for key in keys} <= {"", "0", "5"}
    mirrored = [parts[key] for key in keys if ",".join(key.split(",")[::-1]) in keys]
    if all_numbers(keys) and (halves or set(uses).difference(*mirrored)):
        return None
    # Labels' numbers have no sign or point, as 1,234.5 and -3,5 do.
    if all_numbers(re.sub(r"[.,\s]", "", key) for key in keys) and any(
        "," in key and re.search("[.-]", key) for key in keys
    ):
        return None
    for cell, key in cells.items():
        shares_a_part = len(parts[key]) > 1 and any(uses[part] > 1 for part in parts[key])
        is_list = re.match(r"\[\s*[\d'\"\]]", cell) and as_items(cell) is not None
        if key not in known and (shares_a_part or key in in_other_order or is_list):
            return next(row for row, value in enumerate(values) if as_cell(value) == cell)
    return None


def reordered(keys: set[str]) -> set[str]:
    """The values that have another's words in another order: `joy anger` and `anger joy`."""
    words = {key: tuple(sorted(key.split())) for key in keys if not re.search("[,;|[]", key)}
    counts = Counter(words.values())
    return {key for key in words if counts[words[key]] > 1}


def is_total(table: Table, row: int) -> bool:
    """Whether a cell of this row is a word that spreadsheets put beside a sum."""
    cells = (column[row] for column in table.columns)
    return any(isinstance(cell, str) and _TOTAL.fullmatch(cell[:40]) for cell in cells)


def _classes(found: Labels) -> list[str]:
    keys = set(found.spellings) - BLANK
    numeric = all_numbers(keys)
    if numeric:
        keys -= MISSING
    _check_total(found, keys, numeric)
    if numeric:
        _check_whole(found, keys)
    if len(keys) > max(20, len(found.keys) // 2):
        raise InputError(
            f"{found.table.source}: column {found.column!r} has {len(keys):,} "
            f"different values in {len(found.keys):,} rows, so it does not look like classes. "
            "Choose another with --label-column, or list the classes with --labels."
        )
    return _numbers(found, keys) if numeric else _words(found, keys - {"-1"})


def _tags(found: Labels, kind: str) -> list[str]:
    """The tags of words, or the labels of multi-label data. A tag can be punctuation."""
    keys = set(found.spellings) - ({"", "-100"} if kind == "tags" else BLANK | {"-1"})
    if all(map(is_whole, keys)):
        return sorted(keys, key=int)
    if odd := _with_stray_marks(keys):
        raise _doubtful(found, keys, odd, "differs from another only in punctuation")
    return sorted(keys, key=lambda key: (kind == "tags" and key != "o", key))


def _check_total(found: Labels, keys: set[str], numeric: bool) -> None:
    """Refuse a row that sums up the others, whose label would be a class of its own."""
    counts = Counter(key for key in found.keys if key in keys)
    alone = [key for key, count in counts.items() if count == 1 and key != "-1"]
    others = counts.keys() - alone
    # Among numbered classes that repeat, such as 0 and 1, a lone 18 is no class.
    numbered = numeric and len(others) > 1 and len(alone) <= 2 and all(map(is_whole, others))
    edges = {found.keys[0], *found.keys[-3:]}
    for key in edges.intersection(alone):
        is_far = numbered and is_whole(key) and int(key) > 2 * max(map(int, others)) + 1
        if is_far or is_total(found.table, found.keys.index(key)):
            raise InputError(
                f"{found.where(key)}: this row looks like a total, and no other has its label, "
                f"{listed([found.spellings[key]])}. Remove the row, or, if it is an example, list "
                "the classes with --labels."
            )


def _given(found: Labels, labels: Sequence[str]) -> list[str]:
    names = list(labels)
    by_number = {str(number): name for number, name in enumerate(found.declared)}
    if set(names) <= set(by_number) and not set(names) <= set(found.declared):
        names = [by_number[name] for name in names]
    if len(names) < 2 or not all(names):
        raise InputError(f"--labels needs two or more labels, none empty, not {listed(names)}.")
    return _distinct(names, "--labels")


def _distinct(names: list[str], what: str) -> list[str]:
    if len(set(map(label_key, names))) < len(names):
        raise InputError(f"{what} names a class twice: {listed(names)}.")
    return names


def _check_whole(found: Labels, keys: set[str]) -> None:
    for key in dict.fromkeys(found.keys):
        if key in keys and not is_whole(key):
            raise InputError(
                f"{found.where(key)}: the label {key} is not a whole number. Continuous labels "
                "need a regression model. Choose a column of classes with --label-column, or, if "
                "these values are classes, list them with --labels."
            )


def _numbers(found: Labels, keys: set[str]) -> list[str]:
    if keys in ({"-1", "0", "1"}, {"-1", "0"}):
        raise InputError(
            f"{found.where('-1')}: -1 could be a class or mark a row with no label "
            f"({found.keys.count('-1'):,} of {len(found.keys):,} rows have it). Give "
            f"--labels={','.join(sorted(keys))} to keep it, or --labels=0,1 to leave such rows out."
        )
    others = keys - {"-1"}
    is_class = others == {"1"} or any(key.startswith("-") for key in others)
    return sorted(keys if is_class else others, key=int)


def _words(found: Labels, keys: set[str]) -> list[str]:
    numbers = {key for key in keys if is_number(key)}
    if odd := keys & MISSING:
        problem = "could be a class or mark a row with no label"
    elif numbers:
        few = 2 * sum(key in numbers for key in found.keys) < len(found.keys)
        odd = numbers if few else keys - numbers
        problem = f"is a {'number among words' if few else 'word among numbers'}"
    elif odd := _with_stray_marks(keys):
        problem = "differs from another only in punctuation"
    else:
        return sorted(keys)
    raise _doubtful(found, keys, odd, problem)


def _with_stray_marks(keys: set[str]) -> set[str]:
    return {key for key in keys if key != key.strip(_STRAY) and key.strip(_STRAY) in keys}


def _doubtful(found: Labels, keys: set[str], odd: set[str], problem: str) -> InputError:
    key = next(key for key in found.keys if key in odd)
    return InputError(
        f"{found.where(key)}: the label {listed([found.spellings[key]])} {problem}. "
        "Correct it, or list the classes with --labels. "
        f"The labels are {listed(found.spellings[key] for key in sorted(keys))}."
    )


def _match_model(
    classes: list[str], model_classes: Sequence[str], *, given: bool, declared: bool, gaps: bool
) -> tuple[list[str], list[str], str]:
    """The data's label and the name to show for each of the model's classes, and a note.

    The order of `classes` has a meaning if the user has `given` it or a ClassLabel `declared` it.
    With `gaps`, numbered data may lack some of the model's numbers.
    """
    model = [str(name) for name in model_classes]
    keys, model_keys = list(map(label_key, classes)), list(map(label_key, model))
    unnamed = model_keys == [f"label_{number}" for number in range(len(model))]
    numbers = [str(number) for number in range(len(model))]
    by_number = keys == numbers or (gaps and set(keys) <= set(numbers))
    both = f"The labels are {listed(classes)}, and the model's classes are {listed(model)}."

    if given:
        if len(keys) != len(model):
            raise InputError(f"--labels must give one label for each class of the model. {both}")
        if any(key != own and key in model_keys for key, own in zip(keys, model_keys, strict=True)):
            raise InputError(f"--labels puts a class at another place than the model does. {both}")
        how = "as --labels gives them"
    elif set(keys) <= set(model_keys) and len(set(model_keys)) == len(model):
        spelling = dict(zip(keys, classes, strict=True))
        classes = [spelling.get(key, name) for key, name in zip(model_keys, model, strict=True)]
        how = "by name"
    elif by_number and not any(map(is_whole, model_keys)):
        classes = numbers
        how = "by number (if the model numbers them otherwise, give --labels)"
    elif declared and unnamed and len(keys) == len(model):
        how = "in the dataset's order (if the model numbers them otherwise, give --labels)"
    else:
        raise InputError(
            f"Cannot tell which label is which class of the model. {both} "
            "Give --labels with the data's label for each of the model's classes, in their order."
        )
    pairs = ", ".join(f"{label} = {name}" for label, name in zip(classes, model, strict=True))
    numbered = all(is_whole(label_key(label)) for label in classes)
    names = model if numbered and not unnamed else classes
    return classes, names, f"Labels were matched to the model's classes {how}: {pairs}."
