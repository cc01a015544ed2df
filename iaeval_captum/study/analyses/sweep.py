"""Evidence-size sweeps: do the requirements' figures depend on how much evidence they take?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from iaeval_captum.errors import InputError
from iaeval_captum.measures.completeness import agreement, subset_ranks
from iaeval_captum.measures.stability import overlap_by_pair
from iaeval_captum.study.analyses.base import Analysis, Context, Measured, Work
from iaeval_captum.study.evidence import CONTROLS, ranking
from iaeval_captum.study.retrained import evidence_probabilities
from iaeval_captum.study.setup import Setup
from iaeval_captum.study.sizes import Sizes
from iaeval_captum.study.summary import summarise
from iaeval_captum.study.trial import plausibility_of

# For each size, its defaults and the requirements that use it.
_SWEEPS = {
    "sufficiency_k": ((10, 50, 100, 200), ("sufficiency",)),
    "completeness_k": ((5, 10, 20), ("completeness",)),
    "top_k": ((10, 50, 100, 500, 1000), ("stability", "plausibility")),
}


@dataclass
class Sweep(Analysis):
    """Each option lists values of the size of that name. It sweeps the run's requirements."""

    name = "sweep"
    sufficiency_k: Any = None
    completeness_k: Any = None
    top_k: Any = None

    def fit(self, setup: Setup, sizes: Sizes, tests: int) -> Work:
        settings, train = setup.settings, len(setup.source.train.texts)
        rankings, small = tests * (len(setup.methods) + len(CONTROLS)), []
        subsets = {"sufficiency_k": 1, "completeness_k": sizes.pieces + 1}
        for option, (usual, requirements) in _SWEEPS.items():
            given, own = getattr(self, option), getattr(sizes, option)
            most = train // sizes.pieces if option == "completeness_k" else train
            if not settings.wants(*requirements):
                if given:
                    raise InputError(f"To sweep {option}, measure {' or '.join(requirements)}.")
                given = []
            elif given is None:
                given = [own, *(size for size in usual if size <= most // 2)]
            listed = given if isinstance(given, list) else [given]
            chosen = sorted({self._count(option, size, most) for size in listed})
            setattr(self, option, chosen)
            if option in subsets:  # the cache holds the run's own size by then
                new = [size for size in chosen if size != own or not settings.cache.folder]
                small += [(size, rankings * subsets[option]) for size in new]
        return Work(small)

    def measure(self, context: Context) -> Measured:
        setup, explanations, tests = context.setup, context.explanations, context.tests
        train_size, pieces = len(setup.source.train.texts), context.sizes.pieces
        ranks = {
            (option, size): subset_ranks(train_size, pieces, size)
            if option == "completeness_k"
            else np.arange(size)
            for option in _SWEEPS
            for size in getattr(self, option)
        }
        evidence: dict[Any, dict[str, np.ndarray]] = {step: {} for step in ranks}
        for name in explanations.names:
            orders = map(ranking, explanations.scores(name, context.seed))
            kept = [[order[own] for own in ranks.values()] for order in orders]
            for step, parts in zip(ranks, zip(*kept, strict=True), strict=True):
                evidence[step][name] = np.stack(parts)
        values: dict[Any, dict[str, Any]] = {
            step: {name: {} for name in explanations.names} for step in ranks
        }
        for size in self.top_k:
            tops, own = evidence["top_k", size], values["top_k", size]
            if setup.settings.wants("plausibility"):
                own |= plausibility_of(setup, tests, tops)
            if context.pairs is not None:
                for name, top in tops.items():
                    own[name]["overlap"] = overlap_by_pair(top, context.pairs)
        jobs = [(step, name) for step in ranks if step[0] != "top_k" for name in explanations.names]
        if jobs:
            assert setup.base is not None
            groups = [evidence[step][name] for step, name in jobs]
            retrainer = setup.base.retrainer(context.seed)
            found = evidence_probabilities(retrainer, groups, tests, context.show)
            for (step, name), probabilities in zip(jobs, found, strict=True):
                labels = probabilities.argmax(-1)
                values[step][name] = (
                    {"curve": agreement(labels, context.predicted)}
                    if step[0] == "completeness_k"
                    else {"sufficiency": 100.0 * (labels == context.predicted)}
                )
        return Measured({}, values)

    def summarise(self, seeds: Sequence[Measured], context: Context) -> dict[str, Any]:
        tests = len(context.tests)
        return {
            option: [
                {"size": size}
                | summarise([seed.extra[option, size] for seed in seeds], tests, context.pairs)
                for size in getattr(self, option)
            ]
            for option in _SWEEPS
        }
