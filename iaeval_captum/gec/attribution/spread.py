"""Where one metric's texts are scored. Scoring in this process needs no torch."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from iaeval_captum.gec.attribution.coalitions import Floats
from iaeval_captum.gec.metrics.base import References, Scorer

Chunk = tuple[list[str], list[str], References | None]

#: One core's seconds for one weight and one text, of which about ten tokens are new.
_SECONDS = 3e-10
#: A process's threads share big products well, so more processes pay only on longer work.
_THREADS_SHARE = 0.1


@dataclass(frozen=True)
class _Scoring:
    scorer: Scorer

    @property
    def moves(self) -> bool:
        return hasattr(self.scorer.metric, "move_to")

    def start(self, device: Any) -> Any:
        metric: Any = self.scorer.metric
        if self.moves:
            metric.move_to(device)
        return lambda chunk: self.scorer(*chunk)


class ScoringWorkers:
    """Workers start with the first work that is worth them, and stay until `close`."""

    def __init__(self, scorer: Scorer, workers: int | None, scheduler: Any) -> None:
        self._job, self._workers, self._scheduler = _Scoring(scorer), workers, scheduler
        self._pool: Any = None
        self._device, self._size, self._home = None, 0, None
        if self._job.moves:
            from iaeval_captum.models.loading import pick_device

            metric: Any = scorer.metric
            self._device, self._size = metric.device, metric.size
            self._home = pick_device(metric.device)
        #: Whether a model runs on the CPU, where a large chunk would take minutes.
        self.is_slow = self._home is not None and self._home.type == "cpu"

    def map(self, chunks: Iterable[Chunk], texts: int, size: int) -> Iterator[tuple[int, Floats]]:
        """Each chunk's position and scores, for so many `texts` in chunks of `size`."""
        if texts and self._pool is None:
            self._pool = self._start(texts, -(-texts // size))
        if texts and self._pool is not None:
            return self._pool.map(chunks)
        return enumerate(self._job.scorer(*chunk) for chunk in chunks)

    def _start(self, texts: int, tasks: int) -> Any:
        is_alone = tasks == 1 or self._workers == 1 or not (self._workers or self._job.moves)
        if is_alone and self._scheduler is None:
            return None
        import torch

        from iaeval_captum.runtime.workers import Resources

        seconds = texts * self._size * _SECONDS * (_THREADS_SHARE if self.is_slow else 1)
        # A worker holds the weights as they were sent, as loaded and as laid out for speed.
        return Resources(self._device, self._workers, self._scheduler).pool(
            self._job, self._home or torch.device("cpu"), seconds, 4 * 3 * self._size, tasks
        )

    def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool is not None:
            pool.close()
