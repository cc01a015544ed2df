"""Training and test data together: from two sources, or from a dataset on the Hub."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from iaeval_captum.data.cells import BLANK, NO_LABEL, label_key, listed
from iaeval_captum.data.examples import Examples
from iaeval_captum.data.reader import read_records
from iaeval_captum.data.records import Records, Split, UnlabelledError
from iaeval_captum.data.sources import DataSource
from iaeval_captum.errors import InputError, loading

TEST_SPLITS = ("validation", "validation_matched", "dev", "test")


@dataclass(frozen=True)
class Corpus:
    """`classes` names each class number, and `notes` are sentences that the user should see."""

    train: Split
    test: Split
    classes: tuple[str, ...]
    notes: tuple[str, ...]

    @classmethod
    def of(cls, train: Records, test: Records) -> "Corpus":
        """From labelled records of the kind `class`."""
        notes = tuple(dict.fromkeys(train.notes + test.notes))
        return cls(train.split(), test.split(), train.names, notes)


def read_corpus(
    train: DataSource,
    test: DataSource,
    *,
    text_columns: Sequence[str] | None = None,
    label_column: str | None = None,
    labels: Sequence[str] | None = None,
    model_classes: Sequence[str] | None = None,
    encoding: str | None = None,
) -> Corpus:
    """Read texts with one class each, under one numbering of the classes.

    The sources and options are those of `read_records`, whose `names` is `model_classes` here.
    """
    records = read_records(
        train,
        "class",
        names=model_classes,
        text_columns=text_columns,
        label_column=label_column,
        labels=labels,
        encoding=encoding,
    )
    return Corpus.of(records, read_records(test, None, like=records, labelled=True, name="test"))


def read_hub(name: str, *, model_classes: Sequence[str] | None = None, **options: Any) -> Corpus:
    """Read a dataset of texts with one class each. The options are `read_hub_records`'s."""
    return Corpus.of(*read_hub_records(name, "class", names=model_classes, **options))


def read_hub_records(
    name: str,
    kind: str | None,
    *,
    config: str | None = None,
    train_split: str = "train",
    test_split: str | None = None,
    **options: Any,
) -> tuple[Records, Records]:
    """Read two splits of a Hub dataset, or of a folder laid out like one. None of its code is run.

    Without `test_split`, the first of `TEST_SPLITS` that exists and has labels is used. The other
    options are `read_records`'s.
    """
    from datasets import load_dataset

    title = f"{name}/{config}" if config else name
    with loading(f"the dataset {title!r}"):
        splits = load_dataset(name, config)

    def read(split: str, **given: Any) -> Records:
        if split not in splits:
            raise InputError(f"{title} has no split {split!r}. It has {listed(map(str, splits))}.")
        return read_records(splits[split], kind, name=f"{title}[{split}]", labelled=True, **given)

    train = read(train_split, **options)
    if test_split is not None:
        return train, read(test_split, like=train)
    for split in TEST_SPLITS:
        if split in splits and split != train_split:
            with suppress(UnlabelledError):
                return train, read(split, like=train)
    raise InputError(
        f"{title} has no labelled split among {listed(TEST_SPLITS)} to test on. "
        f"It has {listed(map(str, splits))}; choose one with --test-split."
    )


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
