"""Stability: do similar test examples get similar evidence?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from iaeval_captum.measures.stability import stability_by_pair
from iaeval_captum.measures.statistics import Bootstrap
from iaeval_captum.measures.summary import summarise
from iaeval_captum.study.evaluations.base import Evaluation, Measured, Work
from iaeval_captum.study.setup import Setup
from iaeval_captum.study.sizes import Sizes
from iaeval_captum.study.trial import Trial


@dataclass
class Stability(Evaluation):
    name = "stability"

    def plan(self, setup: Setup, sizes: Sizes, tests: int) -> Work:
        embed = setup.similarity.embedder
        return Work(per_text=[(lambda texts: embed(list(map(" ".join, texts))), tests)])

    def measure(self, trial: Trial) -> Measured:
        pairs, values = trial.setup.similarity.pairs(trial.texts, trial.sizes.pairs), {}
        for name in trial.setup.names:
            evidence = trial.evidence(name)
            values[name] = stability_by_pair(evidence.top, evidence.sample_scores, pairs)
        return Measured(values, pairs)

    def summarise(self, seeds: Sequence[Measured], trial: Trial) -> dict[str, Any]:
        bootstrap = Bootstrap(len(seeds), len(trial.rows), pairs=seeds[0].extra)
        return summarise([seed.values for seed in seeds], bootstrap=bootstrap)
