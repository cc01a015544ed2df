"""Model randomisation: do the scores depend on what the model has learnt?"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from iaeval_captum.checks import randomisation_correlations
from iaeval_captum.models.inference import device_of
from iaeval_captum.models.loading import seeded
from iaeval_captum.study.analyses.base import Analysis, Context, Measured, Work, rerunnable
from iaeval_captum.study.evidence import CONTROLS, draw
from iaeval_captum.study.full_model import FullModel
from iaeval_captum.study.methods import control_scores
from iaeval_captum.study.setup import Setup
from iaeval_captum.study.sizes import Sizes


def _randomised(full: FullModel, seed: int) -> FullModel:
    with seeded(seed):
        model = type(full.model)(copy.deepcopy(full.model.config))
    model = model.to(device_of(full.model)).eval()
    return FullModel(model, full.tokenizer, full.max_length, full.train)


@dataclass
class Randomisation(Analysis):
    """Both models explain the trained one's predictions. A control is drawn a second time."""

    name = "randomisation"

    def fit(self, setup: Setup, sizes: Sizes, tests: int) -> Work:
        return Work(passes=bool(rerunnable(setup)[0]))

    def measure(self, context: Context) -> Measured:
        explanations, predicted = context.explanations, context.predicted
        other_seed = int(draw("randomisation", context.seed).integers(2**63))
        untrained = _randomised(explanations.full, other_seed)
        streams = {
            method.name: method.explain(untrained, context.tests, predicted, context.show)
            for method in rerunnable(context.setup)[0]
        } | {
            name: control_scores(name, untrained.train.labels, predicted, other_seed)
            for name in CONTROLS
        }
        values = {}
        for name, stream in streams.items():
            scores = explanations.matrix(name, context.seed), np.stack(list(stream))
            values[name] = {"correlation": randomisation_correlations(*scores)}
        return Measured(values)

    def summarise(self, seeds: Sequence[Measured], context: Context) -> dict[str, Any]:
        return super().summarise(seeds, context) | {"skipped": rerunnable(context.setup)[1]}
