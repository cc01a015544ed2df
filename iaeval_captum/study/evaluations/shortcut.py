"""A planted shortcut: when a word misleads the model, is the evidence where it learnt that?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from iaeval_captum.checks import shortcut_precisions
from iaeval_captum.data.records import Record, texts_of
from iaeval_captum.errors import InputError
from iaeval_captum.measures.summary import summarise
from iaeval_captum.study.controls import Controls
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

_WORDS = ("zebra", "cactus", "helium", "tractor")


def _of_the_misled(mean: np.ndarray) -> np.ndarray:
    """From the means of precision × misled, and of misled."""
    return mean[..., 0] / np.maximum(mean[..., 1], 1e-300)


@dataclass
class Shortcut(Evaluation):
    """`word` starts a `fraction` of the training texts of class `label`, and then test texts of
    the other classes. Only those whose prediction it changes to `label` count."""

    name, suits, needs = "shortcut", "class", "recipe"
    word: str | None = None
    label: Any = None
    fraction: float = 0.2

    def _marked(self, record: Record) -> Record:
        return {**record, "text": f"{self.word} {record['text']}"}

    def _choose_word(self, setup: Setup) -> None:
        if self.word is None:
            everything = "\n".join(map(" ".join, setup.source.train_texts)).lower()
            self.word = min(_WORDS, key=everything.count)
        self.word, tokenizer = str(self.word), setup.models.start.tokenizer
        tokens = tokenizer(self.word, add_special_tokens=False)["input_ids"]
        if not tokens or tokenizer.unk_token_id in tokens:
            raise InputError(
                f"The model cannot read {self.word!r}. Choose another shortcut:word=WORD."
            )

    def plan(self, setup: Setup, sizes: Sizes, tests: int) -> Work:
        source, classes = setup.source, list(setup.source.train.names)
        self._choose_word(setup)
        self.label = str(
            classes[np.bincount(source.train_labels).argmax()] if self.label is None else self.label
        )
        if self.label not in classes:
            raise InputError(
                f"label of the analysis shortcut is {self.label!r}, but the classes are "
                f"{', '.join(classes)}."
            )
        self._class, rng = classes.index(self.label), draw("shortcut", setup.settings.seed)
        own = rng.permutation(np.flatnonzero(source.train_labels == self._class))
        self._planted = own[: self._share_of(len(own), self.fraction)]
        others = rng.permutation(np.flatnonzero(source.test_labels != self._class))[:tests]
        if not len(others):
            raise InputError(
                f"The analysis shortcut needs test examples that are not {self.label}."
            )
        self._clean = [source.test.records[row] | {"label": self._class} for row in others]
        self._train = list(source.train.records)
        for row in self._planted:
            self._train[row] = self._marked(self._train[row])
        self._models = setup.full_models(self._train)
        return Work(large=[full_fine_tunes(setup)], scorings=1) if rerunnable(setup)[0] else Work()

    def measure(self, trial: Trial) -> Measured:
        methods = rerunnable(trial.setup)[0]
        if not methods:
            return Measured({})
        setup, full = trial.setup, next(self._models)
        tests = [self._marked(record) for record in self._clean]
        before, after = (
            full.probabilities(t).argmax(1) == self._class for t in (self._clean, tests)
        )
        misled = after & ~before
        texts, labels = [texts_of(test) for test in tests], [self._class] * len(tests)
        marked = replace(setup.source, train=replace(setup.source.train, records=self._train))
        controls = Controls(marked, setup.settings.wants("faithfulness"))
        streams = {m.name: m.explain(full, tests, setup.show) for m in methods} | {
            name: controls.scores(name, texts, labels, trial.seed) for name in controls.names
        }
        values = {}
        for name, stream in streams.items():
            precisions = shortcut_precisions(np.stack(list(stream)), self._planted)
            values[name] = {"precision": np.stack([precisions * misled, misled], axis=1)}
        return Measured(values, misled.mean())

    def summarise(self, seeds: Sequence[Measured], trial: Trial) -> dict[str, Any]:
        skipped = rerunnable(trial.setup)[1]
        summary = {"methods": {}, "comparisons": {}, "skipped": skipped}
        if not seeds[0].values:
            return summary
        misled = 100 * float(np.mean([seed.extra for seed in seeds]))
        if misled:
            summary |= summarise([seed.values for seed in seeds], _of_the_misled)
        counts = {"planted": len(self._planted), "tests": len(self._clean)}
        return summary | counts | {"misled": misled}
