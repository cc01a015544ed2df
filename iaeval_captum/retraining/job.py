"""Groups of fine-tunes as tasks for a worker."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from iaeval_captum.errors import InputError
from iaeval_captum.models.tokens import Tokens
from iaeval_captum.retraining.modes import own_modes
from iaeval_captum.retraining.plain import PlainEngine
from iaeval_captum.retraining.recipe import Recipe
from iaeval_captum.retraining.stacked import StackedEngine
from iaeval_captum.runtime.progress import ignore

Engine = PlainEngine | StackedEngine


@dataclass(frozen=True)
class Group:
    """Equally large subsets, in turn, and the `rows` of `tests` that each one predicts."""

    tokens: Tokens
    labels: np.ndarray  # (models, size)
    tests: Tokens
    rows: np.ndarray  # (models, tests)

    def part(self, start: int, stop: int) -> "Group":
        examples = np.arange(self.labels.size).reshape(self.labels.shape)[start:stop].ravel()
        own = slice(start, stop)
        return replace(
            self, tokens=self.tokens.take(examples), labels=self.labels[own], rows=self.rows[own]
        )


def checked(probabilities: np.ndarray) -> np.ndarray:
    if not np.isfinite(probabilities).all():
        raise InputError("A fine-tune diverged. Lower the learning rate.")
    return probabilities


class _Runner:
    """Trains as many of a group's models at once as have fitted in memory so far."""

    def __init__(self, engine: Engine, room: int) -> None:
        self._engine, self._room = engine, room

    @own_modes()
    def __call__(self, group: Group) -> np.ndarray:
        results: list[np.ndarray] = []
        while len(results) < len(group.labels):
            part = group.part(len(results), len(results) + self._room)
            try:
                self._engine.train(part.tokens, part.labels, ignore)
                results += list(checked(self._engine.predict(part.tests, part.rows)))
            except torch.OutOfMemoryError as error:
                if len(part.labels) == 1 or isinstance(self._engine, PlainEngine):
                    raise InputError(
                        "One fine-tune does not fit in the device's memory. Lower the batch size "
                        "or the length limit."
                    ) from error
                self._room = len(part.labels) // 2
                self._engine.release()
        return np.stack(results)


@dataclass(frozen=True)
class FineTunes:
    """The job: a base model, which stays as it is, and a recipe."""

    model: Any
    recipe: Recipe
    tuned: bool

    def engine(self) -> Engine:
        return (StackedEngine if self.tuned else PlainEngine)(self.model, self.recipe)

    @own_modes()
    def start(self, device: torch.device) -> Callable[[Group], np.ndarray]:
        self.model.to(device)
        return _Runner(self.engine(), 2**31 if self.tuned else 1)
