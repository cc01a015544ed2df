"""A planted shortcut: when a word misleads the model, is the evidence where it learnt that?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from iaeval_captum.checks import shortcut_precisions
from iaeval_captum.errors import InputError
from iaeval_captum.study.analyses.base import (
    Analysis,
    Context,
    Measured,
    Work,
    another_full_model,
    rerunnable,
)
from iaeval_captum.study.evidence import CONTROLS, draw
from iaeval_captum.study.methods import control_scores
from iaeval_captum.study.setup import Setup
from iaeval_captum.study.sizes import Sizes
from iaeval_captum.study.summary import summarise_measures
from iaeval_captum.study.trial import fine_tune
from iaeval_captum.text.examples import Text

_WORDS = ("zebra", "cactus", "helium", "tractor")


def _of_the_misled(mean: np.ndarray) -> np.ndarray:
    """From the means of precision × misled, and of misled."""
    return mean[..., 0] / np.maximum(mean[..., 1], 1e-300)


@dataclass
class Shortcut(Analysis):
    """`word` starts a `fraction` of the training texts of class `label`, and then test texts of
    the other classes. Only those whose prediction it changes to `label` count."""

    name, retrains = "shortcut", True
    word: str | None = None
    label: Any = None
    fraction: float = 0.2

    def _marked(self, text: Text) -> Text:
        return (f"{self.word} {text[0]}", *text[1:])

    def _choose_word(self, setup: Setup) -> None:
        assert setup.base is not None
        if self.word is None:
            everything = "\n".join(map(" ".join, setup.source.train.texts)).lower()
            self.word = min(_WORDS, key=everything.count)
        self.word, tokenizer = str(self.word), setup.base.tokenizer
        tokens = tokenizer(self.word, add_special_tokens=False)["input_ids"]
        if not tokens or tokenizer.unk_token_id in tokens:
            raise InputError(
                f"{setup.base.name} cannot read {self.word!r}. Choose another shortcut:word=WORD."
            )

    def fit(self, setup: Setup, sizes: Sizes, tests: int) -> Work:
        train, test, classes = setup.source.train, setup.source.test, list(setup.source.classes)
        self._choose_word(setup)
        self.label = str(
            classes[np.bincount(train.labels).argmax()] if self.label is None else self.label
        )
        if self.label not in classes:
            raise InputError(
                f"label of the analysis shortcut is {self.label!r}, but the classes are "
                f"{', '.join(classes)}."
            )
        self._class, rng = classes.index(self.label), draw("shortcut", setup.settings.seed)
        own = rng.permutation(np.flatnonzero(train.labels == self._class))
        self._planted = own[: self._share_of(len(own), self.fraction)]
        others = rng.permutation(np.flatnonzero(test.labels != self._class))[:tests]
        if not len(others):
            raise InputError(
                f"The analysis shortcut needs test examples that are not {self.label}."
            )
        self._clean = [test.texts[row] for row in others]
        texts = list(train.texts)
        for row in self._planted:
            texts[row] = self._marked(texts[row])
        self._train = replace(train, texts=texts)
        return another_full_model(setup) if rerunnable(setup)[0] else Work()

    def measure(self, context: Context) -> Measured:
        methods = rerunnable(context.setup)[0]
        if not methods:
            return Measured({})
        full = fine_tune(context.setup, context.seed, context.show, self._train)
        tests = [self._marked(text) for text in self._clean]
        before, after = (
            full.probabilities(t).argmax(1) == self._class for t in (self._clean, tests)
        )
        misled = after & ~before
        labels = np.full(len(tests), self._class)
        streams = {m.name: m.explain(full, tests, labels, context.show) for m in methods} | {
            name: control_scores(name, self._train.labels, labels, context.seed)
            for name in CONTROLS
        }
        values = {}
        for name, stream in streams.items():
            precisions = shortcut_precisions(np.stack(list(stream)), self._planted)
            values[name] = {"precision": np.stack([precisions * misled, misled], axis=1)}
        return Measured(values, misled.mean())

    def summarise(self, seeds: Sequence[Measured], context: Context) -> dict[str, Any]:
        skipped = rerunnable(context.setup)[1]
        summary = {"methods": {}, "comparisons": {}, "skipped": skipped}
        if not seeds[0].values:
            return summary
        misled = 100 * float(np.mean([seed.extra for seed in seeds]))
        if misled:
            summary |= summarise_measures([seed.values for seed in seeds], _of_the_misled)
        counts = {"planted": len(self._planted), "tests": len(self._clean)}
        return summary | counts | {"misled": misled}
