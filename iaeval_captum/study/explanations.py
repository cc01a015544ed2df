"""A full model's predictions for the test data, and each method's scores for them."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch

from iaeval_captum.measures.ranking import top_k
from iaeval_captum.study.evidence import CONTROLS
from iaeval_captum.study.full_model import FullModel
from iaeval_captum.study.methods import control_scores
from iaeval_captum.study.setup import Setup


class Explanations:
    """`rows` are the chosen test examples. With `keep`, no method scores them twice."""

    def __init__(
        self, setup: Setup, full: FullModel, rows: np.ndarray, keep: bool, show: bool
    ) -> None:
        self.full, self.rows = full, rows
        self.probabilities = full.probabilities(setup.source.test.texts)
        self.predicted = self.probabilities.argmax(1)
        self._methods = {method.name: method for method in setup.methods}
        self.names = [*self._methods, *CONTROLS]
        self._keep, self._show = keep, show
        self._kept: dict[Any, np.ndarray] = {}

    def _stream(self, name: str, seed: int, rows: np.ndarray) -> Iterator[np.ndarray]:
        if name in CONTROLS:
            return control_scores(name, self.full.train.labels, self.predicted[rows], seed)
        return self._methods[name].scores(self.full, rows, self.predicted[rows], self._show)

    def scores(self, name: str, seed: int) -> Iterable[np.ndarray]:
        """A method's or a control's scores for each chosen test example."""
        if name in CONTROLS or not self._keep:
            return self._stream(name, seed, self.rows)
        if name not in self._kept:
            self._kept[name] = np.stack(list(self._stream(name, seed, self.rows)))
        return self._kept[name]

    def matrix(self, name: str, seed: int) -> np.ndarray:
        scores = self.scores(name, seed)
        return scores if isinstance(scores, np.ndarray) else np.stack(list(scores))

    def top(self, name: str, seed: int, k: int, rows: np.ndarray | None = None) -> np.ndarray:
        """The top `k` training indices for these rows of the test data, or for the chosen ones."""
        key = name, seed if name in CONTROLS else None, k, None if rows is None else rows.tobytes()
        if key not in self._kept:
            scores = self.scores(name, seed) if rows is None else self._stream(name, seed, rows)
            lines = (torch.from_numpy(row.astype(np.float64))[None] for row in scores)
            self._kept[key] = np.concatenate([top_k(line, k)[0].numpy() for line in lines])
        return self._kept[key]
