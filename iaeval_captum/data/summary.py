"""How one file is read."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from iaeval_captum.data.reader import checked_options, read
from iaeval_captum.data.records import Record, Records, texts_of
from iaeval_captum.text.examples import Text


@dataclass(frozen=True)
class Summary:
    """`rows` counts the rows that are read. `labels` and `counts` go by class, label or tag number.

    `first_rows` holds the texts of each, and its target in words.
    """

    kind: str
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
    kind: str | None = None,
    text_columns: Sequence[str] | None = None,
    label_column: str | None = None,
    labels: Sequence[str] | None = None,
    encoding: str | None = None,
) -> Summary:
    """Read a file as `read_records` reads training data, except that one class is enough."""
    data = read(path, kind, checked_options(text_columns, label_column, labels, encoding))
    values = [] if data.kind == "number" else list(data.values)
    counts = Counter(n for record in data.records for n in _numbers(record, data.kind))
    return Summary(
        kind=data.kind,
        rows=len(data),
        text_columns=data.text_columns,
        label_column=", ".join(data.label_columns),
        labels=values,
        counts=[counts[number] for number in range(len(values))],
        unlabelled=data.unlabelled,
        first_rows=[(texts_of(record), _target(record, data)) for record in data.records[:3]],
        notes=list(data.notes),
    )


def _numbers(record: Record, kind: str) -> list[int]:
    """The numbers of a record's class, labels or tags."""
    if kind == "class":
        return [record["label"]]
    if kind == "labels":
        return [number for number, applies in enumerate(record["label"]) if applies]
    return record["tags"] if kind == "tags" else []


def _target(record: Record, data: Records) -> str:
    if data.kind == "number":
        return str(record["label"])
    names = [data.values[number] if number >= 0 else "-" for number in _numbers(record, data.kind)]
    return (" " if data.kind == "tags" else ", ").join(names)
