"""Model randomisation: do the scores depend on what the model has learnt?"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from iaeval_captum.checks import randomisation_correlations
from iaeval_captum.models.inference import device_of
from iaeval_captum.models.loading import seeded
from iaeval_captum.models.trained import TrainedModel
from iaeval_captum.study.evaluations.base import Evaluation, Measured, Work, rerunnable
from iaeval_captum.study.setup import Setup
from iaeval_captum.study.sizes import Sizes
from iaeval_captum.study.source import draw
from iaeval_captum.study.trial import Trial


def _randomised(full: TrainedModel, seed: int) -> TrainedModel:
    stock = getattr(full.model, "get_base_model", lambda: full.model)()  # without an adapter
    with seeded(seed):
        model = type(stock)(copy.deepcopy(stock.config))
    model = model.to(device_of(full.model)).eval()
    return TrainedModel(model, full.tokenizer, full.max_length, full.train, task=full.task)


@dataclass
class Randomisation(Evaluation):
    """Both models explain the trained one's predictions. A control is drawn a second time."""

    name = "randomisation"

    def plan(self, setup: Setup, sizes: Sizes, tests: int) -> Work:
        return Work(scorings=1)

    def measure(self, trial: Trial) -> Measured:
        setup, examples = trial.setup, trial.examples()
        labels = [example["labels"] for example in examples]
        other_seed = int(draw("randomisation", trial.seed).integers(2**63))
        untrained = _randomised(trial.trained, other_seed)
        streams = {
            method.name: method.explain(untrained, examples, setup.show)
            for method in rerunnable(trial.setup)[0]
        } | {
            name: setup.controls.scores(name, trial.texts, labels, other_seed)
            for name in setup.controls.names
        }
        values = {}
        for name, stream in streams.items():
            scores = trial.scores(name), np.stack(list(stream))
            values[name] = {"correlation": randomisation_correlations(*scores)}
        return Measured(values)

    def summarise(self, seeds: Sequence[Measured], trial: Trial) -> dict[str, Any]:
        return super().summarise(seeds, trial) | {"skipped": rerunnable(trial.setup)[1]}
