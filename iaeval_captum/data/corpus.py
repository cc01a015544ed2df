"""Training and test data together: from two sources, or from a dataset on the Hub."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from iaeval_captum.data.cells import listed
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
