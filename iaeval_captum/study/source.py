"""The data of one evaluation: read for its task, and sampled down if the user asks."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from iaeval_captum.data import Records, read_hub_records, read_records
from iaeval_captum.errors import InputError
from iaeval_captum.models.tasks import Record, Task, task_of
from iaeval_captum.models.trained import class_names
from iaeval_captum.retraining.assembly import read_training, task_for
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
        cls, title: str, task: Task, train: Records, test: Records, size: int | None, seed: int
    ) -> "Source":
        total = len(train)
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
    preset: Preset, model: Any, base: Any, task: Any, splits: dict[str, str | None], **reading: Any
) -> tuple[Task, Records, Records]:
    """The task, as `read_training` finds it, with the training and the test data."""
    named = {key: split for key, split in splits.items() if split is not None}
    if preset.files is not None:
        if named:
            raise InputError("--train-split and --test-split are for Hub datasets, not files.")
        train, task = read_training(preset.files[0], model, base, task, **reading)
        test = read_records(preset.files[1], train.kind, like=train, labelled=True, name="test")
        return task, train, test
    task = None if model is None and task is None else task_of(model, task)
    names = class_names(model) if model is not None and task.target_key != "completion" else None
    options = (preset.hub or {}) | named | reading
    train, test = read_hub_records(kind=task and task.data, names=names, **options)
    return task or task_for(train.kind, base), train, test
