"""One plan for all evaluations: their fine-tunes merged, and timed on a few samples of the work."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from time import perf_counter
from typing import Any

import numpy as np
import torch

from iaeval_captum.runtime.progress import progress
from iaeval_captum.study.evaluations.base import FineTunes, Work, full_fine_tunes, rerunnable
from iaeval_captum.study.selection import FILTER_MODELS, batch_of_candidates, filter_size
from iaeval_captum.study.setup import Setup
from iaeval_captum.study.sizes import Sizes
from iaeval_captum.study.trial import Step
from iaeval_captum.text.examples import Text

#: Samples of a stage grow until one adds half a percent of the stage's time, or this many seconds.
_PROBE_SECONDS = 1.0
#: About what a local worker takes to import torch and load its job.
_START_SECONDS = 6

#: Some units of work, and the function that does them.
Sample = tuple[int, Callable[[], Any]]


@dataclass(frozen=True)
class Plan:
    """Counts are at most these: the filter may leave fewer tests, and equal subsets train once.

    `stages` has the seconds of each stage, and `seconds` their sum.
    """

    tests: int
    full_models: int
    small_fine_tunes: int
    seconds: float
    stages: dict[str, float]


def merged_evidence(works: Iterable[Work]) -> list[Step]:
    """Evidence that several evaluations need is trained on once."""
    return list(dict.fromkeys(step for work in works for step in work.evidence))


def _extrapolated(sample: Callable[[int], Sample], least: int, total: float) -> float:
    """The seconds of `total` units of work, from growing samples of it.

    `sample` prepares about as many units as it is asked for. The difference between the last two
    samples is what further units cost, without the cost of starting.
    """

    def timed(units: float) -> tuple[float, float]:
        done, work = sample(math.ceil(min(units, total)))
        start = perf_counter()
        work()
        return done, perf_counter() - start

    done, taken = timed(least)
    if taken > 8 * _PROBE_SECONDS:
        return taken * total / done
    done, taken = timed(least)  # the first only warmed up
    asked = least
    while asked < total:
        asked *= 4 if taken < _PROBE_SECONDS / 2 else 2
        (before, earlier), (done, taken) = (done, taken), timed(asked)
        if done > before and taken - earlier > min(_PROBE_SECONDS, taken * total / done / 200):
            return taken + (taken - earlier) / (done - before) * max(0, total - done)
    return taken * total / done


def _rows(setup: Setup, size: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).permutation(len(setup.source.train))[:size]


@contextmanager
def _threads(count: int) -> Iterator[None]:
    usual = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(usual)


def _call_seconds(setup: Setup, job: FineTunes) -> float:
    """One call's time in this process. Its unit of work is one example in one epoch."""
    here, test = {"cache": None, "workers": 1, "scheduler": None}, [setup.source.first]
    epochs, batch = job.recipe["epochs"], min(job.size, job.recipe["batch_size"])
    retrainer = cache(lambda n: setup.models.start.retrainer(0, job.recipe | here | {"epochs": n}))
    most = job.models if job.has_one_seed else 1
    stack = min(most, retrainer(1).stack_size(_rows(setup, job.size))) if most > 1 else 1

    def sample(units: int) -> Sample:
        size = min(job.size, max(batch, units // stack))
        passes = min(epochs, max(1, units // (stack * size)))
        count = stack * max(1, units // (stack * size * passes))
        subsets = [_rows(setup, size, seed) for seed in range(count)]
        return count * size * passes, partial(retrainer(passes).outputs, subsets, test)

    # Predicting costs a third of training, which goes backward at twice the forward pass's cost.
    return _extrapolated(sample, stack * batch, job.models * (job.size * epochs + job.tests / 3))


def _training_seconds(setup: Setup, job: FineTunes) -> float:
    """Each worker has its share of the threads, so a sample is timed with that share."""
    is_local, most = setup.settings.scheduler is None, min(job.models, setup.count_workers())
    if most > 1:
        with _threads(max(1, torch.get_num_threads() // (most if is_local else 1))):
            alone = _call_seconds(setup, job)
        if (workers := min(most, setup.count_workers(alone))) > 1:
            rounds = math.ceil(job.models / workers)
            starts = is_local * (1 if job.has_one_seed else job.models // workers)
            return job.calls * (starts * _START_SECONDS + alone * rounds / job.models)
    return job.calls * _call_seconds(setup, job)


def _scoring_seconds(setup: Setup, tests: int, models: int) -> float:
    methods = rerunnable(setup)[0]

    def sample(size: int) -> Sample:
        size = min(size, len(setup.source.train))
        small, examples = setup.rehearsal(size)
        return size, lambda: [list(own.explain(small, examples, False)) for own in methods]

    return models * _extrapolated(sample, 16, len(setup.source.train) + tests)


def _text_seconds(setup: Setup, function: Callable[[list[Text]], Any], count: float) -> float:
    def sample(size: int) -> Sample:
        texts = [setup.source.train_texts[row] for row in _rows(setup, size)]
        return len(texts), partial(function, texts)

    return _extrapolated(sample, 16, float(count))


def make_plan(
    setup: Setup, works: Mapping[str, Work], sizes: Sizes, tests: int, started: float
) -> Plan:
    """The estimate counts from `started`, the `perf_counter` at which the run began."""
    settings, source, train = setup.settings, setup.source, len(setup.source.train)
    seeds, base = settings.seeds, setup.models.pretrained
    recipe = settings.evidence_recipe(base.width) if base else {}
    small = []
    if settings.filter:
        asked = min(len(source.test), batch_of_candidates(tests))
        small.append(("filter", FineTunes(recipe, filter_size(train), FILTER_MODELS, tests=asked)))
    for kind, size in merged_evidence(works.values()):
        count = tests * len(setup.names) * (sizes.pieces + 1 if kind == "completeness" else 1)
        small.append((kind, FineTunes(recipe, size, count, seeds)))
    large = [(name, job) for name, work in works.items() for job in work.large]
    if not setup.models.given:
        large.insert(0, ("full models", full_fine_tunes(setup, len(source.test))))
    models = (1 if setup.models.given else seeds) + seeds * sum(w.scorings for w in works.values())
    probes = [
        *((name, partial(_training_seconds, setup, job)) for name, job in small + large),
        ("scores", partial(_scoring_seconds, setup, tests, models)),
        *((n, partial(_text_seconds, setup, *own)) for n, w in works.items() for own in w.per_text),
    ]
    stages: dict[str, float] = defaultdict(float)
    with progress("Estimating the time", len(probes), setup.show) as advance:
        for name, probe in probes:
            stages[name] += probe()
            advance(1)
    stages["start"] = perf_counter() - started
    full, few = (sum(job.models * job.calls for _, job in jobs) for jobs in (large, small))
    return Plan(tests, full, few, sum(stages.values()), dict(stages))


def duration(seconds: float) -> str:
    for unit, length, least in (("days", 86400, 3), ("hours", 3600, 2), ("minutes", 60, 1.5)):
        if seconds >= least * length:
            return f"{seconds / length:,.0f} {unit}"
    return "a minute" if seconds > 40 else f"{max(10, round(seconds, -1)):.0f} seconds"


def describe_plan(setup: Setup, plan: Plan, works: Mapping[str, Work]) -> list[str]:
    source, settings, models = setup.source, setup.settings, setup.models
    similarity = settings.wants("stability", "plausibility") and setup.similarity
    counts = {name: sum(job.models * job.calls for job in own.large) for name, own in works.items()}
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
