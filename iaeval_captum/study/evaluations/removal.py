"""Removal: does leaving out a test example's top training examples undo its prediction?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from iaeval_captum.measures.faithfulness import removal_by_example
from iaeval_captum.measures.summary import summarise
from iaeval_captum.study.evaluations.base import Evaluation, FineTunes, Measured, Work
from iaeval_captum.study.evidence import paired_probabilities
from iaeval_captum.study.setup import Setup
from iaeval_captum.study.sizes import Sizes
from iaeval_captum.study.source import draw
from iaeval_captum.study.trial import Trial

_SHARES, _TESTS = (0.01, 0.03, 0.1), 10


@dataclass
class Removal(Evaluation):
    """The other examples keep their batches, order and dropout, so removal is the only change."""

    name, needs = "removal", "recipe"
    k: Any = None
    tests: int | None = None

    def plan(self, setup: Setup, sizes: Sizes, tests: int) -> Work:
        train = len(setup.source.train)
        usual = [max(1, round(share * train)) for share in _SHARES]
        self.k = self._counts("k", usual if self.k is None else self.k or 0, train - 1)
        self.tests = self._count("tests", self.tests or min(_TESTS, tests), tests, least=2)
        count, seeds = 1 + self.tests * len(self.k) * len(setup.names), setup.settings.seeds
        return Work(large=[FineTunes(setup.models.start.full_recipe, train, count, seeds)])

    def measure(self, trial: Trial) -> Measured:
        setup = trial.setup
        order = draw("removal", setup.settings.seed).permutation(len(trial.rows))
        chosen, tops = order[: self.tests], {n: trial.top(n, self.k[-1]) for n in setup.names}
        jobs = [(k, name) for k in self.k for name in tops]
        # First nothing is removed, which gives the model that the others are set against.
        removed: list[Any] = [[]] * len(chosen)
        removed += [top for k, name in jobs for top in tops[name][chosen, :k]]
        queries = [trial.queries[place] for place in chosen] * (1 + len(jobs))
        retrainer = setup.models.start.retrainer(trial.seed)
        options, labels = {"without": True, "show_progress": setup.show}, None
        if setup.source.task.explains == "log-odds":
            found = paired_probabilities(retrainer, removed, queries, **options)
            labels = trial.predicted[chosen] if setup.source.has_classes else [1] * len(chosen)
        else:
            found = retrainer.outputs(removed, queries, paired=True, **options)[:, 0]
        before, *afters = np.split(found, 1 + len(jobs))
        values: dict[int, Any] = {k: {} for k in self.k}
        for (k, name), after in zip(jobs, afters, strict=True):
            values[k][name] = removal_by_example(before, after, labels)
        return Measured({}, values)

    def summarise(self, seeds: Sequence[Measured], trial: Trial) -> dict[str, Any]:
        steps = {k: [seed.extra[k] for seed in seeds] for k in self.k}
        return {"k": [{"size": k} | summarise(own, binary=["flipped"]) for k, own in steps.items()]}
