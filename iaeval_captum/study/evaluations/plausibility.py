"""Plausibility: does the evidence resemble the test example, in meaning and in syntax?"""

from dataclasses import dataclass
from itertools import chain

import numpy as np

from iaeval_captum.study.evaluations.base import Evaluation, Measured, Work
from iaeval_captum.study.setup import Setup
from iaeval_captum.study.sizes import Sizes
from iaeval_captum.study.trial import Trial
from iaeval_captum.text.examples import Text


@dataclass
class Plausibility(Evaluation):
    name = "plausibility"

    def plan(self, setup: Setup, sizes: Sizes, tests: int) -> Work:
        source, embed, parser = setup.source, setup.similarity.embedder, setup.similarity.parser
        if parser is None:
            return Work()
        parser.check(chain(*source.train_texts, *source.test_texts))

        def describe(texts: list[Text]) -> None:
            embed(list(map(" ".join, texts)))
            parser.parse(list(chain(*texts)))

        drawn = tests * setup.settings.seeds * len(setup.names) * sizes.top_k
        distinct = len(source.train) * (1 - np.exp(-drawn / len(source.train)))
        return Work(per_text=[(describe, distinct)])

    def measure(self, trial: Trial) -> Measured:
        setup, names = trial.setup, trial.setup.names
        tops = [top for name in names for top in trial.evidence(name).top]
        found = setup.similarity.plausibility(
            trial.texts * len(names), setup.source.train_texts, tops
        )
        return Measured(
            {
                name: {key: np.split(joined, len(names))[place] for key, joined in found.items()}
                for place, name in enumerate(names)
            }
        )
