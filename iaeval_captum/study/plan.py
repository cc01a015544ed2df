"""One plan for all evaluations: their fine-tunes merged, and timed on a few samples of the work."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain
from time import perf_counter
from typing import Any

import numpy as np

from iaeval_captum.runtime.workers import Resources
from iaeval_captum.study.evaluations.base import Work, full_models
from iaeval_captum.study.selection import FILTER_MODELS, batch_of_candidates, filter_size
from iaeval_captum.study.setup import Setup
from iaeval_captum.study.sizes import Sizes
from iaeval_captum.study.trial import Step

_PROBE_SECONDS = 0.2


@dataclass(frozen=True)
class Plan:
    """Counts are at most these: the filter may leave fewer tests, and equal subsets train once."""

    tests: int
    full_models: int
    small_fine_tunes: int
    seconds: float


def merged_evidence(works: Iterable[Work]) -> list[Step]:
    """Evidence that several evaluations need is trained on once."""
    return list(dict.fromkeys(step for work in works for step in work.evidence))


def _seconds(work: Callable[[], Any]) -> float:
    """The mean time of `work`. Where it is quick, the first run only warms up."""
    times: list[float] = []
    while sum(times) < _PROBE_SECONDS:
        start = perf_counter()
        work()
        times.append(perf_counter() - start)
    return float(np.mean(times[1:] or times))


def _sample(setup: Setup, size: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).permutation(len(setup.source.train))[:size]


def _epoch_timer(setup: Setup) -> Callable[[int, int], float]:
    """A function of the subsets' size and count that times one example in one epoch."""
    settings, pretrained, test = setup.settings, setup.models.start, [setup.source.first]
    recipe = settings.evidence_recipe(pretrained.width)
    recipe |= {"cache": None, "workers": 1, "scheduler": None}
    batch, retrainer = settings.batch_size, pretrained.retrainer(0, recipe | {"epochs": 1})
    # A quick model is timed on more work, or the cost of starting a call would count for most.
    is_quick = _seconds(lambda: retrainer.outputs([_sample(setup, batch)], test)) < 0.1
    if is_quick:
        retrainer = pretrained.retrainer(0, recipe | {"epochs": min(5, settings.epochs)})

    @cache
    def timed(size: int, count: int) -> float:
        subsets = [_sample(setup, size, seed) for seed in range(count)]
        taken = _seconds(lambda: retrainer.outputs(subsets, test))
        return taken / (size * count * retrainer.recipe.epochs)

    longest, most = (4 * batch, 8) if is_quick else (2 * batch, 1)
    return lambda size, count: timed(min(size, longest), min(count, most))


def _scoring_seconds(setup: Setup, tests: int) -> float:
    """For one model. The difference between two rehearsals is what further examples cost."""
    few, more = setup.rehearse(16), setup.rehearse(64)
    return few + max(0, more - few) / (64 - 16) * (len(setup.source.train) + tests)


def make_plan(setup: Setup, works: Mapping[str, Work], sizes: Sizes, tests: int) -> Plan:
    settings, source, train = setup.settings, setup.source, len(setup.source.train)
    rankings = tests * settings.seeds * len(setup.names)
    small = [(filter_size(train), FILTER_MODELS)] * settings.filter + [
        (size, rankings * (sizes.pieces + 1 if kind == "completeness" else 1))
        for kind, size in merged_evidence(works.values())
    ]
    own = [] if setup.models.given else full_models(setup, settings.seeds)
    large = [
        model
        for work in works.values()
        for model in (*work.large,) * settings.seeds + (*work.shared,)
    ]
    scorings = max(1, len(own)) + settings.seeds * sum(work.scorings for work in works.values())
    seconds = scorings * _scoring_seconds(setup, tests)
    if small or own or large:
        epoch = _epoch_timer(setup)
        cluster = settings.scheduler and Resources(scheduler=settings.scheduler).cluster_workers()
        # Training runs each example forward once and backward at twice that cost.
        predictions = len(own) * len(source.test) + len(large) * tests
        predictions += (
            settings.filter * FILTER_MODELS * min(len(source.test), batch_of_candidates(tests))
        )
        seconds += (sum(size * epochs for size, epochs in own) + predictions / 3) * epoch(train, 1)
        spread = sum(size * epochs * epoch(size, len(large)) for size, epochs in large)
        spread += sum(count * size * settings.epochs * epoch(size, count) for size, count in small)
        seconds += spread / (cluster or 1)
    for function, count in chain(*(work.per_text for work in works.values())):
        texts = [source.train_texts[row] for row in _sample(setup, min(128, int(count) + 1))]
        seconds += count * _seconds(partial(function, texts)) / len(texts)
    return Plan(tests, len(own) + len(large), sum(count for _, count in small), seconds)


def duration(seconds: float) -> str:
    for unit, length, least in (("days", 86400, 3), ("hours", 3600, 2), ("minutes", 60, 1.5)):
        if seconds >= least * length:
            return f"{seconds / length:,.0f} {unit}"
    return "a minute" if seconds > 40 else f"{max(10, round(seconds, -1)):.0f} seconds"


def describe_plan(setup: Setup, plan: Plan, works: Mapping[str, Work]) -> list[str]:
    source, settings, models = setup.source, setup.settings, setup.models
    similarity = settings.wants("stability", "plausibility") and setup.similarity
    counts = {
        name: settings.seeds * len(own.large) + len(own.shared) for name, own in works.items()
    }
    has_own_methods = not all(method.registered for method in setup.methods)
    parts = {
        "Data": f"{source.title}: {len(source.train):,} training and {len(source.test):,} test "
        f"examples, language {settings.language}",
        "Task": source.task.name,
        "Classes": ", ".join(source.train.names),
        "Base": models.pretrained and models.pretrained.name,
        "Model": models.given and models.given.name,
        "Encoder": similarity and similarity.embedder.name,
        "Parser": similarity and similarity.parser and similarity.parser.name,
        "Methods": ", ".join(setup.names),
        "Measures": ", ".join(f"{name} ({n:,} full)" if n else name for name, n in counts.items()),
        "Work": f"{plan.tests:,} test examples × {settings.seeds} "
        f"seed{'s' * (settings.seeds > 1)}: up to {plan.small_fine_tunes:,} small fine-tunes "
        f"and {plan.full_models:,} full",
        "Time": f"about {duration(plan.seconds)} on {setup.device}"
        + ", plus that of your own methods" * has_own_methods
        + (", less any work that is cached" if settings.cache.folder else ""),
        "Cache": settings.cache.folder,
    }
    return [f"{label:<8} {value}" for label, value in parts.items() if value]
