"""Faithfulness: do a method's scores predict what retraining does?"""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from iaeval_captum.measures.faithfulness import (
    lds_by_subset,
    log_odds,
    noise_ceiling,
    stratified_subsets,
)
from iaeval_captum.measures.summary import summarise_lds
from iaeval_captum.study.evaluations.base import Evaluation, FineTunes, Measured, Work
from iaeval_captum.study.setup import Setup
from iaeval_captum.study.sizes import Sizes
from iaeval_captum.study.source import Source, draw
from iaeval_captum.study.trial import Trial
from iaeval_captum.text.examples import Text

#: Rarer kinds of example share one stratum, since half of a very small one is far from a half.
_LEAST_STRATUM = 4
#: Numbers fall into at most so many ranges, and counts of tags stop there.
_LEVELS = 10


def _tag_kinds(tagged: Sequence[Sequence[int]]) -> list[Hashable]:
    """Each example's rarest tag, and how many of its words lack the commonest, such as O."""
    counts = Counter(tag for tags in tagged for tag in tags)
    usual = max(counts, key=counts.__getitem__)
    return [
        (min(tags, key=counts.__getitem__), min(_LEVELS, sum(tag != usual for tag in tags)))
        for tags in tagged
    ]


def label_strata(source: Source) -> np.ndarray | None:
    """A number for each training example, equal where labels are alike. Generated text has none."""
    kinds: Sequence[Hashable]
    if source.has_classes:
        return source.train_labels
    if source.task.data == "tags":
        kinds = _tag_kinds([record["tags"] for record in source.train.records])
    elif source.task.data == "labels":
        kinds = list(map(tuple, source.train_labels))
    elif source.task.data == "number":
        first = source.train_labels.reshape(len(source.train), -1)[:, 0]
        kinds = (np.sort(first).searchsorted(first) * _LEVELS // len(first)).tolist()
    else:
        return None
    common = [kind for kind, count in Counter(kinds).items() if count >= _LEAST_STRATUM]
    numbers = {kind: number for number, kind in enumerate(common)}
    return np.array([numbers.get(kind, len(common)) for kind in kinds])


def even_halves(classes: Any, texts: Sequence[Text], count: int, seed: int) -> np.ndarray:
    """Random halves of the training set, with equal class counts and about equal lengths."""
    # In words and then in characters, which decide for a script that has no spaces.
    joined = map(" ".join, texts)
    lengths = np.array([len(text.split()) + len(text) / (len(text) + 1) for text in joined])
    return stratified_subsets(classes, count, seed=draw("lds", seed), lengths=lengths)


@dataclass
class Faithfulness(Evaluation):
    """All methods and seeds share one set of retrained models, which no method sees."""

    name, needs = "faithfulness", "recipe"

    def plan(self, setup: Setup, sizes: Sizes, tests: int) -> Work:
        self._retrained: list[np.ndarray] = []
        recipe, own = setup.models.start.full_recipe, setup.settings
        half = len(setup.source.train) // 2
        return Work(large=[FineTunes(recipe, half, own.subsets, own.repeats, tests)])

    def _outputs(self, trial: Trial, subsets: np.ndarray) -> np.ndarray:
        """(repeats, subsets, tests). A classifier's probabilities serve any predicted class."""
        setup, first = trial.setup, trial.setup.settings.seed
        for seed in range(first + len(self._retrained), first + setup.settings.repeats):
            retrainer = setup.models.start.retrainer(seed)
            read: Any = retrainer.predict if setup.source.has_classes else retrainer.outputs
            self._retrained.append(read(subsets, trial.queries, show_progress=setup.show))
        if setup.source.has_classes:
            return np.stack([log_odds(own, trial.predicted) for own in self._retrained])
        return np.stack(self._retrained)

    def measure(self, trial: Trial) -> Measured:
        source, settings = trial.setup.source, trial.setup.settings
        if (classes := label_strata(source)) is None:
            classes = trial.trained.strata()
        subsets = even_halves(classes, source.train_texts, settings.subsets, settings.seed)
        outputs = self._outputs(trial, subsets)
        values = {
            name: {"lds": lds_by_subset(trial.scores(name), subsets, outputs)}
            for name in trial.setup.names
        }
        return Measured(values, noise_ceiling(outputs))

    def summarise(self, seeds: Sequence[Measured], trial: Trial) -> dict[str, Any]:
        ceiling = float(np.mean([seed.extra for seed in seeds]))
        return summarise_lds([seed.values for seed in seeds]) | {"ceiling": ceiling}
