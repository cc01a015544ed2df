"""How one file is read."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from iaeval_captum.data.classes import find_classes
from iaeval_captum.data.corpus import number_labels
from iaeval_captum.data.examples import read_examples
from iaeval_captum.text.examples import Text


@dataclass(frozen=True)
class Summary:
    """`rows` counts labelled rows. `labels` and `counts` are in the order of the class numbers."""

    rows: int
    text_columns: list[str]
    label_column: str
    labels: list[str]
    counts: list[int]
    unlabelled: int
    first_rows: list[tuple[Text, str]]
    notes: list[str]


def summarise(
    path: str | os.PathLike[str],
    *,
    text_columns: Sequence[str] | None = None,
    label_column: str | None = None,
    labels: Sequence[str] | None = None,
) -> Summary:
    """Read a file as `read_corpus` reads training data, except that one class is enough."""
    examples = read_examples(path, "the data", text_columns, label_column)
    classes = find_classes(examples, labels)
    split, notes = number_labels(examples, classes)
    first = zip(split.texts[:3], split.labels[:3], strict=True)
    return Summary(
        rows=len(split.texts),
        text_columns=examples.text_columns,
        label_column=examples.label_column,
        labels=classes,
        counts=np.bincount(split.labels, minlength=len(classes)).tolist(),
        unlabelled=split.unlabelled,
        first_rows=[(text, classes[label]) for text, label in first],
        notes=examples.notes + notes,
    )
