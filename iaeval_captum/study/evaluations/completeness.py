"""Completeness: does support for the prediction end somewhere down the ranking?"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from iaeval_captum.measures.completeness import agreement, best_split, separation
from iaeval_captum.measures.statistics import Bootstrap
from iaeval_captum.measures.summary import paired_tests, stacked
from iaeval_captum.study.evaluations.base import Evaluation, Measured, Work
from iaeval_captum.study.setup import Setup
from iaeval_captum.study.sizes import Sizes
from iaeval_captum.study.trial import Trial


@dataclass
class Completeness(Evaluation):
    name, suits, needs = "completeness", "log-odds", "base"

    def plan(self, setup: Setup, sizes: Sizes, tests: int) -> Work:
        return Work(evidence=[(self.name, sizes.completeness_k)])

    def measure(self, trial: Trial) -> Measured:
        found = trial.evidence_probabilities(self.name).items()
        return Measured(
            {name: {"curve": agreement(own.argmax(-1), trial.predicted)} for name, own in found}
        )

    def summarise(self, seeds: Sequence[Measured], trial: Trial) -> dict[str, Any]:
        bootstrap = Bootstrap(len(seeds), len(trial.rows))
        curves = stacked([seed.values for seed in seeds], "curve")
        methods = {
            name: {
                "curve": bootstrap.summarise(own, binary=True),
                "completeness": bootstrap.summarise(own, separation),
                "split": bootstrap.summarise(own, best_split),
            }
            for name, own in curves.items()
        }
        tests = paired_tests(curves, partial(bootstrap.compare, statistic=separation))
        return {"methods": methods, "comparisons": {"completeness": tests}}
