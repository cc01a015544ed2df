"""Training and test examples under one numbering of the classes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from iaeval_captum.data.cells import BLANK, label_key, listed
from iaeval_captum.data.classes import NO_LABEL, find_classes
from iaeval_captum.data.examples import Examples, read_examples
from iaeval_captum.data.matching import match_model
from iaeval_captum.data.sources import Source
from iaeval_captum.errors import InputError
from iaeval_captum.text.examples import Text


@dataclass(frozen=True)
class Split:
    """Labelled examples. `unlabelled` counts the rows left out for having no label."""

    source: str
    texts: list[Text]
    labels: np.ndarray
    unlabelled: int


@dataclass(frozen=True)
class Corpus:
    """`classes` names each class number, and `notes` are sentences that the user should see."""

    train: Split
    test: Split
    classes: tuple[str, ...]
    notes: tuple[str, ...]


def read_corpus(
    train: Source,
    test: Source,
    *,
    text_columns: Sequence[str] | None = None,
    label_column: str | None = None,
    labels: Sequence[str] | None = None,
    model_classes: Sequence[str] | None = None,
) -> Corpus:
    """Read training and test data: each a path, a `datasets.Dataset` or `(texts, labels)`.

    Args:
        text_columns: One column, or two for pairs: names, or numbers from 1.
        label_column: A name, or a number from 1.
        labels: The data's label values, in the order of the class numbers.
        model_classes: The names in a model's `id2label`, in order, which the classes must follow.
    """
    return join(
        read_examples(train, "train", text_columns, label_column),
        read_examples(test, "test", text_columns, label_column),
        labels,
        model_classes,
    )


def join(
    train: Examples,
    test: Examples,
    labels: Sequence[str] | None,
    model_classes: Sequence[str] | None,
) -> Corpus:
    if len(train.text_columns) != len(test.text_columns):
        pairs, singles = (train, test) if len(train.text_columns) == 2 else (test, train)
        raise InputError(
            f"{pairs.table.source} has pairs of texts ({listed(pairs.text_columns)}), but "
            f"{singles.table.source} has single texts ({listed(singles.text_columns)}). "
            "Give --text-column to read the same columns from both."
        )
    classes = names = find_classes(train, labels)
    _check_classes(train, test, classes)
    notes = [*train.notes, *test.notes]
    if model_classes is not None:
        classes, names, note = match_model(
            classes, model_classes, given=labels is not None, declared=bool(train.declared)
        )
        notes.append(note)
    train_split, train_notes = number_labels(train, classes)
    test_split, test_notes = number_labels(test, classes)
    notes += train_notes + test_notes
    return Corpus(train_split, test_split, tuple(names), tuple(dict.fromkeys(notes)))


def number_labels(examples: Examples, classes: Sequence[str]) -> tuple[Split, list[str]]:
    """The labelled rows with their class numbers, and a note on the others."""
    source = examples.table.source
    numbers = {label_key(name): number for number, name in enumerate(classes)}
    _check_labels(examples, classes)
    kept = [row for row, key in enumerate(examples.keys) if key in numbers]
    texts = [examples.texts[row] for row in kept]
    for row, text in zip(kept, texts, strict=True):
        if not all(text):
            raise InputError(
                f"{examples.table.where(row)}: the text in column "
                f"{examples.text_columns[text.index('')]!r} is empty. Fill it or remove the row."
            )
    labels = np.array([numbers[examples.keys[row]] for row in kept], dtype=np.int64)
    split = Split(source, texts, labels, len(examples.keys) - len(kept))
    if not split.unlabelled:
        return split, []
    marks = sorted(cell for key, cell in examples.spellings.items() if key not in numbers)
    advice = " If that is a class, list it in --labels." if set(marks) - BLANK else ""
    return split, [
        f"{source}: left out {split.unlabelled:,} of {len(examples.keys):,} rows "
        f"for having no label ({listed(marks)}).{advice}"
    ]


def _check_labels(examples: Examples, classes: Sequence[str]) -> None:
    known = set(map(label_key, classes))
    for key in dict.fromkeys(examples.keys):
        if key not in known and key not in NO_LABEL:
            raise InputError(
                f"{examples.where(key)}: the label {listed([examples.spellings[key]])} is not "
                f"among the classes, {listed(classes)}. They are those that --labels lists, or "
                "else those of the training data."
            )
    if known.isdisjoint(examples.spellings):
        raise InputError(
            f"{examples.table.source} has no labelled rows: column {examples.label_column!r} "
            f"holds only {listed(examples.spellings.values())}."
        )


def _check_classes(train: Examples, test: Examples, classes: Sequence[str]) -> None:
    _check_labels(train, classes)
    known = set(map(label_key, classes))
    seen = known.intersection(train.spellings)
    if len(seen) == 1:
        raise InputError(
            f"{train.table.source} has only one class, {listed([train.spellings[min(seen)]])}, in "
            f"column {train.label_column!r}. Training needs two or more; is --label-column right?"
        )
    for key in dict.fromkeys(test.keys):
        if key not in seen and (key in known or key not in NO_LABEL):
            raise InputError(
                f"{test.where(key)}: no training example has the label "
                f"{listed([test.spellings[key]])}. {train.table.source} has "
                f"{listed(train.spellings[key] for key in sorted(seen))}."
            )
