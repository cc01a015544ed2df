"""Planted wrong labels: does self influence find them in a model that was trained on them?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from iaeval_captum.checks import mislabel_detection
from iaeval_captum.explain.label_noise import suspicion
from iaeval_captum.measures.verdict import BY_LOSS
from iaeval_captum.study.evaluations.base import (
    Evaluation,
    Measured,
    Work,
    full_fine_tunes,
    rerunnable,
)
from iaeval_captum.study.setup import Setup
from iaeval_captum.study.sizes import Sizes
from iaeval_captum.study.source import draw
from iaeval_captum.study.trial import Trial

_GROUPS = 200


def _grouped(values: np.ndarray) -> np.ndarray:
    """Few enough values to resample, with the mean and the standard error of `values`."""
    groups, mean = min(_GROUPS, len(values)), values.mean()
    sums = np.bincount(np.arange(len(values)) % groups, values - mean)
    return mean + sums * groups / len(values)


@dataclass
class Mislabels(Evaluation):
    """All seeds share the wrong labels, which are the units of the intervals."""

    name, suits, needs = "mislabels", "class", "recipe"
    fraction: float = 0.1

    def plan(self, setup: Setup, sizes: Sizes, tests: int) -> Work:
        source, classes = setup.source, len(setup.source.train.names)
        rng, count = draw("mislabels", setup.settings.seed), len(source.train)
        self._planted = rng.permutation(count)[: self._share_of(count, self.fraction)]
        labels = source.train_labels.copy()
        labels[self._planted] += rng.integers(1, classes, len(self._planted))
        changed = zip(source.train.records, (labels % classes).tolist(), strict=True)
        self._models = setup.full_models([record | {"label": label} for record, label in changed])
        return Work(large=[full_fine_tunes(setup, count)], scorings=2)

    def measure(self, trial: Trial) -> Measured:
        full = next(self._models)
        methods, skipped = rerunnable(trial.setup)
        rankings = {}
        for method in methods:
            scores = method.self_influence(full, trial.setup.show)
            if scores is None:
                skipped[method.name] = "It has no self influence."
            elif np.ptp(scores) <= 1e-4 * np.abs(scores).max():
                skipped[method.name] = "Its self influence is the same for every example."
            else:
                rankings[method.name] = scores
        own = full.probabilities(full.train)[np.arange(len(full.train)), full.labels]
        rankings |= {
            "iaeval audit": suspicion(full),
            BY_LOSS: -own,
            "random": draw("random", trial.seed).random(len(own)),
        }
        values = {}
        for name, scores in rankings.items():
            measures = mislabel_detection(scores, self._planted)
            values[name] = {key: _grouped(each) for key, each in measures.items()}
        return Measured(values, skipped)

    def summarise(self, seeds: Sequence[Measured], trial: Trial) -> dict[str, Any]:
        skipped = {name: why for seed in seeds for name, why in seed.extra.items()}
        shared = [
            Measured({name: own for name, own in seed.values.items() if name not in skipped})
            for seed in seeds
        ]
        planted = len(self._planted)
        return super().summarise(shared, trial) | {"planted": planted, "skipped": skipped}
