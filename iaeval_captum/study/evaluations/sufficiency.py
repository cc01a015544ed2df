"""Sufficiency: does a model trained on the evidence alone predict what the full model does?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from iaeval_captum.measures.sufficiency import sufficiency_by_example
from iaeval_captum.measures.summary import summarise
from iaeval_captum.study.evaluations.base import Evaluation, Measured, Work
from iaeval_captum.study.setup import Setup
from iaeval_captum.study.sizes import Sizes
from iaeval_captum.study.trial import Trial


@dataclass
class Sufficiency(Evaluation):
    name, suits, needs = "sufficiency", "log-odds", "base"

    def plan(self, setup: Setup, sizes: Sizes, tests: int) -> Work:
        return Work(evidence=[(self.name, sizes.sufficiency_k)])

    def measure(self, trial: Trial) -> Measured:
        found, full = trial.evidence_probabilities(self.name), trial.probabilities
        return Measured({name: sufficiency_by_example(own, full) for name, own in found.items()})

    def summarise(self, seeds: Sequence[Measured], trial: Trial) -> dict[str, Any]:
        return summarise([seed.values for seed in seeds], binary=["sufficiency"])
