"""The data of one evaluation: read for its task, and sampled down if the user asks."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from iaeval_captum.data import Records, read_hub_records, read_records
from iaeval_captum.errors import InputError
from iaeval_captum.models.tasks import Record, Task
from iaeval_captum.study.evidence import draw
from iaeval_captum.study.presets import Preset
from iaeval_captum.text.examples import Text

_LEAST_TRAINING = 20


@dataclass(frozen=True)
class Source:
    """`train` holds the `train_rows` of `train_total` examples, which start with `first`."""

    title: str
    task: Task
    train: Records
    test: Records
    train_rows: np.ndarray
    train_total: int
    first: Record

    @classmethod
    def of(
        cls, title: str, task: Task, data: tuple[Records, Records], size: int | None, seed: int
    ) -> "Source":
        (train, test), total = data, len(data[0])
        size = size or total
        if size > total:
            raise InputError(
                f"--train-size is {size:,}, but {train.source} has {total:,} examples."
            )
        if size < _LEAST_TRAINING:
            raise InputError(
                f"An evaluation needs {_LEAST_TRAINING} training examples, not {size}."
            )
        if len(test) < 2:
            raise InputError(f"{test.source} must hold at least 2 test examples.")
        rows = np.sort(draw("train", seed).permutation(total)[:size])
        kept = replace(
            train, records=[train.records[n] for n in rows], rows=[train.rows[n] for n in rows]
        )
        return cls(
            title or Path(train.source).name, task, kept, test, rows, total, train.records[0]
        )

    @property
    def has_classes(self) -> bool:
        return self.task.data == "class"

    @cached_property
    def train_texts(self) -> list[Text]:
        return self.train.texts

    @cached_property
    def test_texts(self) -> list[Text]:
        return self.test.texts

    @cached_property
    def train_labels(self) -> np.ndarray:
        return np.array([record["label"] for record in self.train.records])

    @cached_property
    def test_labels(self) -> np.ndarray:
        return np.array([record["label"] for record in self.test.records])


def read_preset(
    preset: Preset, kind: str | None, splits: dict[str, str | None], **reading: Any
) -> tuple[Records, Records]:
    """The training and the test data. With no `kind`, the reader guesses it."""
    named = {key: split for key, split in splits.items() if split is not None}
    if preset.files is None:
        return read_hub_records(kind=kind, **(preset.hub or {}) | named, **reading)
    if named:
        raise InputError("--train-split and --test-split are for Hub datasets, not files.")
    train = read_records(preset.files[0], kind, **reading)
    return train, read_records(preset.files[1], train.kind, like=train, labelled=True, name="test")
