"""The data of one evaluation: sampled down if the user asks, and its random streams."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from iaeval_captum.data import Records
from iaeval_captum.errors import InputError
from iaeval_captum.models.tasks import Record, Task
from iaeval_captum.text.examples import Text

_LEAST_TRAINING = 20

# A purpose's place seeds its stream, so new ones go last.
_PURPOSES = (
    *("train", "test", "filter", "spearman", "random", "same_label"),
    *("targets", "matched", "lds", "mislabels", "shortcut", "randomisation", "removal"),
)


def draw(purpose: str, seed: int) -> np.random.Generator:
    """A random stream for one purpose, so that no choice shifts another."""
    return np.random.default_rng([seed, _PURPOSES.index(purpose)])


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
