"""The training labels that are most likely to be wrong."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from iaeval_captum.explain.label_noise import suspicion
from iaeval_captum.study.evaluations.base import Evaluation, Measured, Work
from iaeval_captum.study.evidence import ranking
from iaeval_captum.study.setup import Setup
from iaeval_captum.study.sizes import Sizes
from iaeval_captum.study.trial import Trial


@dataclass
class Suspects(Evaluation):
    """By the mean suspicion over the seeds' full models."""

    name = "suspects"
    count: int = 20

    def plan(self, setup: Setup, sizes: Sizes, tests: int) -> Work:
        self._count("count", self.count, len(setup.source.train))
        return Work(scorings=1)  # its judge of wording costs about as much

    def measure(self, trial: Trial) -> Measured:
        return Measured({}, suspicion(trial.trained))

    def summarise(self, seeds: Sequence[Measured], trial: Trial) -> dict[str, Any]:
        scores = np.mean([seed.extra for seed in seeds], axis=0)
        return {
            "examples": [
                {
                    **trial.training_example(row),
                    "suspicion": float(scores[row]),
                }
                for row in ranking(scores)[: self.count]
            ]
        }
