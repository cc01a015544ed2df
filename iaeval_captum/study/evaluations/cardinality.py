"""Top-k cardinality: do different test examples get different evidence?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from iaeval_captum.checks import cardinality
from iaeval_captum.measures.summary import summarise
from iaeval_captum.study.evaluations.base import Evaluation, Measured, Work
from iaeval_captum.study.setup import Setup
from iaeval_captum.study.sizes import Sizes
from iaeval_captum.study.trial import Trial


def _pseudo_values(top: np.ndarray) -> np.ndarray:
    """The jackknife's: their mean is the cardinality, and their spread gives its error."""
    alone = 100 * (np.bincount(top.ravel())[top] == 1).mean(1)
    return cardinality(top) + alone - alone.mean()


@dataclass
class Cardinality(Evaluation):
    name = "cardinality"
    k: int = 10

    def plan(self, setup: Setup, sizes: Sizes, tests: int) -> Work:
        self._count("k", self.k, len(setup.source.train))
        return Work()

    def measure(self, trial: Trial) -> Measured:
        tops = {name: trial.top(name, self.k) for name in trial.setup.names}
        return Measured({name: {"cardinality": _pseudo_values(top)} for name, top in tops.items()})

    def summarise(self, seeds: Sequence[Measured], trial: Trial) -> dict[str, Any]:
        return summarise([seed.values for seed in seeds], lambda mean: mean.clip(0, 100))
