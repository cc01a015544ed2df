"""How many fine-tunes an evaluation takes, and how long, from a few timed samples of its work."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import chain
from time import perf_counter
from typing import Any

import numpy as np

from iaeval_captum.runtime.workers import Resources
from iaeval_captum.study.analyses.base import Work
from iaeval_captum.study.evidence import CONTROLS
from iaeval_captum.study.selection import (
    FILTER_MODELS,
    batch_of_candidates,
    filter_size,
    planned_count,
)
from iaeval_captum.study.setup import Setup

_PROBE_SECONDS = 0.2


@dataclass(frozen=True)
class Plan:
    """Counts are at most these: the filter may leave fewer tests, and equal subsets train once."""

    tests: int
    full_models: int
    small_fine_tunes: int
    seconds: float


def _seconds(work: Callable[[], Any]) -> float:
    """The mean time of `work`. Where it is quick, the first run only warms up."""
    times: list[float] = []
    while sum(times) < _PROBE_SECONDS:
        start = perf_counter()
        work()
        times.append(perf_counter() - start)
    return float(np.mean(times[1:] or times))


def _epoch_timer(setup: Setup, sample: Callable[[int], np.ndarray]) -> Callable[[int, int], float]:
    """A function of the subsets' size and count that times one example in one epoch."""
    assert setup.base is not None
    settings, test = setup.settings, setup.source.test.texts[:1]
    recipe = setup.base.evidence_recipe | {"cache": None, "workers": 1, "scheduler": None}
    batch, retrainer = settings.batch_size, setup.base.retrainer(0, recipe | {"epochs": 1})
    # A quick model is timed on more work, or the cost of starting a call would count for most.
    is_quick = _seconds(lambda: retrainer.predict([sample(batch)], test)) < 0.1
    if is_quick:
        retrainer = setup.base.retrainer(0, recipe | {"epochs": min(5, settings.epochs)})

    @cache
    def epoch(size: int, count: int) -> float:
        size = min(size, batch * (4 if is_quick else 2))
        count = min(count, 8 if is_quick else 1)
        taken = _seconds(lambda: retrainer.predict([sample(size) for _ in range(count)], test))
        return taken / (size * count * retrainer.recipe.epochs)

    return epoch


def make_plan(setup: Setup, analyses: Mapping[str, Work]) -> Plan:
    settings, train, test = setup.settings, setup.source.train.texts, setup.source.test.texts
    tests = planned_count(setup.source.test, settings.test_size)
    sizes = settings.sizes(len(train), tests)
    rankings = tests * settings.seeds * (len(setup.methods) + len(CONTROLS))
    full_models = settings.seeds if setup.given is None else 0
    fine_tunes = [
        (filter_size(len(train)), FILTER_MODELS * settings.filter),
        (sizes.sufficiency_k, rankings * settings.wants("sufficiency")),
        (sizes.completeness_k, rankings * (sizes.pieces + 1) * settings.wants("completeness")),
        *((size, n * settings.seeds) for work in analyses.values() for size, n in work.small),
    ]
    large = [own for work in analyses.values() for own in work.large] * settings.seeds
    passes = settings.seeds * sum(work.passes for work in analyses.values())
    rng = np.random.default_rng(0)

    def sample(size: int) -> np.ndarray:
        return rng.choice(len(train), min(size, len(train)), replace=False)

    seconds = 0.0
    if setup.base is not None:
        epoch = _epoch_timer(setup, sample)
        cluster = settings.scheduler and Resources(scheduler=settings.scheduler).cluster_workers()
        step = epoch(len(train), 1)
        seconds += full_models * setup.base.full_recipe["epochs"] * len(train) * step
        seconds += sum(size * epochs for size, epochs in large) * step
        for size, count in fine_tunes:
            if count:
                seconds += count * settings.epochs * size * epoch(size, count) / (cluster or 1)
        candidates = min(len(test), batch_of_candidates(tests))
        predictions = max(1, full_models) * (len(train) + len(test)) + passes * len(train)
        # Training runs each example forward once and backward at twice that cost.
        seconds += (predictions + settings.filter * FILTER_MODELS * candidates) * step / 3
    elif setup.given is not None:
        given = setup.given
        batch = _seconds(lambda: given.probabilities([train[row] for row in sample(20)]))
        seconds += ((1 + passes) * len(train) + len(test)) * batch / 20
    if setup.similarity is not None and (parser := setup.similarity.parser) is not None:
        embed = setup.similarity.embedder

        def describe() -> None:
            texts = [train[row] for row in sample(128)]
            embed([" ".join(text) for text in texts])
            parser.parse(list(chain(*texts)))

        distinct = len(train) * (1 - math.exp(-rankings * sizes.top_k / len(train)))
        seconds += distinct * _seconds(describe) / min(128, len(train))
    return Plan(tests, full_models + len(large), sum(count for _, count in fine_tunes), seconds)


def duration(seconds: float) -> str:
    for unit, length, least in (("days", 86400, 3), ("hours", 3600, 2), ("minutes", 60, 1.5)):
        if seconds >= least * length:
            return f"{seconds / length:,.0f} {unit}"
    return "a minute" if seconds > 40 else f"{max(10, round(seconds, -1)):.0f} seconds"


def _with_cost(name: str, work: Work, seeds: int) -> str:
    counts = {"small": sum(count for _, count in work.small), "full": len(work.large)}
    costs = [f"{seeds * count:,} {kind}" for kind, count in counts.items() if count]
    return f"{name} ({', '.join(costs)})" if costs else name


def describe_plan(setup: Setup, plan: Plan, analyses: Mapping[str, Work]) -> list[str]:
    source, settings, similarity = setup.source, setup.settings, setup.similarity
    parts = {
        "Data": f"{source.title}: {len(source.train.texts):,} training and "
        f"{len(source.test.texts):,} test examples, language {settings.language}",
        "Classes": ", ".join(source.classes),
        "Base": setup.base and setup.base.name,
        "Model": setup.given and setup.given.name,
        "Encoder": similarity and similarity.embedder.name,
        "Parser": similarity and similarity.parser and similarity.parser.name,
        "Methods": ", ".join([*(method.name for method in setup.methods), *CONTROLS]),
        "Analyses": ", ".join(_with_cost(*item, settings.seeds) for item in analyses.items()),
        "Work": f"{plan.tests:,} test examples × {settings.seeds} "
        f"seed{'s' * (settings.seeds > 1)}: up to {plan.small_fine_tunes:,} small fine-tunes "
        f"and {plan.full_models} full",
        "Time": f"about {duration(plan.seconds)} on {setup.device}"
        + (", less any work that is cached" if settings.cache.folder else ""),
        "Cache": settings.cache.folder,
    }
    return [f"{label:<8} {value}" for label, value in parts.items() if value]
