"""What all ways of running tasks share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol, Self

import torch


class Job(Protocol):
    """What every task needs, such as a model. Each worker receives it once.

    Its tensors arrive on the CPU, unless it sets `moves = False` because `start` cannot move them.
    """

    def start(self, device: torch.device) -> Callable[[Any], Any]:
        """Get ready, and return the function that does one task."""
        ...


class Pool(ABC):
    """Workers that hold one job. Leaving its `with` block stops them at once."""

    @abstractmethod
    def map(self, tasks: Iterable[Any]) -> Iterator[tuple[int, Any]]:
        """Each task's position and result, as they finish. Tasks are read only as needed."""

    def close(self) -> None:
        return None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class InProcess(Pool):
    def __init__(self, job: Job, device: torch.device) -> None:
        self._run = job.start(device)

    def map(self, tasks: Iterable[Any]) -> Iterator[tuple[int, Any]]:
        return enumerate(map(self._run, tasks))
