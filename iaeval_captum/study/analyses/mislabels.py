"""Planted wrong labels: does self influence find them in a model that was trained on them?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from iaeval_captum.checks import mislabel_detection
from iaeval_captum.explain.label_noise import suspicion
from iaeval_captum.measures.verdict import BY_LOSS
from iaeval_captum.study.analyses.base import (
    Analysis,
    Context,
    Measured,
    Work,
    another_full_model,
    rerunnable,
)
from iaeval_captum.study.evidence import draw
from iaeval_captum.study.setup import Setup
from iaeval_captum.study.sizes import Sizes
from iaeval_captum.study.trial import fine_tune

_GROUPS = 200


def _grouped(values: np.ndarray) -> np.ndarray:
    """Few enough values to resample, with the mean and the standard error of `values`."""
    groups, mean = min(_GROUPS, len(values)), values.mean()
    sums = np.bincount(np.arange(len(values)) % groups, values - mean)
    return mean + sums * groups / len(values)


@dataclass
class Mislabels(Analysis):
    """All seeds share the wrong labels, which are the units of the intervals."""

    name, retrains = "mislabels", True
    fraction: float = 0.1

    def fit(self, setup: Setup, sizes: Sizes, tests: int) -> Work:
        train, classes = setup.source.train, len(setup.source.classes)
        rng, count = draw("mislabels", setup.settings.seed), len(train.texts)
        self._planted = rng.permutation(count)[: self._share_of(count, self.fraction)]
        labels = train.labels.copy()
        labels[self._planted] += rng.integers(1, classes, len(self._planted))
        self._train = replace(train, labels=labels % classes)
        return another_full_model(setup)._replace(passes=2)

    def measure(self, context: Context) -> Measured:
        train = self._train
        full = fine_tune(context.setup, context.seed, context.show, train)
        methods, skipped = rerunnable(context.setup)
        rankings = {}
        for method in methods:
            scores = method.self_influence(full, context.show)
            if scores is None:
                skipped[method.name] = "It has no self influence."
            elif np.ptp(scores) <= 1e-4 * np.abs(scores).max():
                skipped[method.name] = "Its self influence is the same for every example."
            else:
                rankings[method.name] = scores
        own = full.probabilities(train.texts)[np.arange(len(train.texts)), train.labels]
        rankings |= {
            "iaeval audit": suspicion(full),
            BY_LOSS: -own,
            "random": draw("random", context.seed).random(len(own)),
        }
        values = {}
        for name, scores in rankings.items():
            measures = mislabel_detection(scores, self._planted)
            values[name] = {key: _grouped(each) for key, each in measures.items()}
        return Measured(values, skipped)

    def summarise(self, seeds: Sequence[Measured], context: Context) -> dict[str, Any]:
        skipped = {name: why for seed in seeds for name, why in seed.extra.items()}
        shared = [
            Measured({name: own for name, own in seed.values.items() if name not in skipped})
            for seed in seeds
        ]
        planted = len(self._planted)
        return super().summarise(shared, context) | {"planted": planted, "skipped": skipped}
