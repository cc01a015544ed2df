"""The training labels that are most likely to be wrong."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from iaeval_captum.explain.label_noise import suspicion
from iaeval_captum.study.analyses.base import Analysis, Context, Measured, Work
from iaeval_captum.study.evidence import ranking
from iaeval_captum.study.setup import Setup
from iaeval_captum.study.sizes import Sizes


@dataclass
class Suspects(Analysis):
    """By the mean suspicion over the seeds' full models."""

    name = "suspects"
    count: int = 20

    def fit(self, setup: Setup, sizes: Sizes, tests: int) -> Work:
        self._count("count", self.count, len(setup.source.train.texts))
        return Work()

    def measure(self, context: Context) -> Measured:
        return Measured({}, suspicion(context.explanations.full))

    def summarise(self, seeds: Sequence[Measured], context: Context) -> dict[str, Any]:
        source, scores = context.setup.source, np.mean([seed.extra for seed in seeds], axis=0)
        return {
            "examples": [
                {
                    "row": int(source.train_rows[row]),
                    "text": list(source.train.texts[row]),
                    "label": source.classes[source.train.labels[row]],
                    "suspicion": float(scores[row]),
                }
                for row in ranking(scores)[: self.count]
            ]
        }
