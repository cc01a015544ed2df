"""From the values of every seed to figures with intervals, and paired tests between methods."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from iaeval_captum.measures.faithfulness import lds_figure
from iaeval_captum.measures.statistics import Bootstrap, Statistic, crossed_test, holm

#: One seed's values, by method and then by measure, with a row for each test example or pair.
Values = dict[str, dict[str, np.ndarray]]


def stacked(seeds: Sequence[Values], key: str) -> dict[str, np.ndarray]:
    return {name: np.stack([seed[name][key] for seed in seeds]) for name in seeds[0]}


def adjusted(tests: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The same tests, each given its `p_holm` as one of this family."""
    for test, p in zip(tests, holm([test["p"] for test in tests]), strict=True):
        test["p_holm"] = p
    return tests


def paired_tests(
    values: dict[str, np.ndarray], compare: Callable[[np.ndarray, np.ndarray], dict[str, float]]
) -> list[dict[str, Any]]:
    pairs = combinations(values, 2)
    return adjusted([{"first": a, "second": b, **compare(values[a], values[b])} for a, b in pairs])


def summarise(
    seeds: Sequence[Values],
    statistic: Statistic = np.asarray,
    binary: Collection[str] = (),
    bootstrap: Bootstrap | None = None,
) -> dict[str, Any]:
    """The `methods` and `comparisons` of each measure. Those in `binary` are 0 or 100.

    With no `bootstrap`, the rows are taken to be independent.
    """
    methods: dict[str, dict[str, Any]] = {name: {} for name in seeds[0]}
    comparisons = {}
    for key in next(iter(seeds[0].values())):
        values = stacked(seeds, key)
        bootstrap = bootstrap or Bootstrap(*next(iter(values.values())).shape[:2])
        for name, own in values.items():
            methods[name][key] = bootstrap.summarise(own, statistic, key in binary)
        comparisons[key] = paired_tests(values, partial(bootstrap.compare, statistic=statistic))
    return {"methods": methods, "comparisons": comparisons}


def summarise_lds(seeds: Sequence[Values]) -> dict[str, Any]:
    """The same for `lds`, whose values are those of `lds_by_subset`."""

    def compare(first: np.ndarray, second: np.ndarray) -> dict[str, float]:
        test = crossed_test(first - second)
        return {"difference": test.pop("mean"), **test}

    values = stacked(seeds, "lds")
    return {
        "methods": {name: {"lds": lds_figure(own)} for name, own in values.items()},
        "comparisons": {"lds": paired_tests(values, compare)},
    }


def joined(summaries: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Summaries of the same methods on different measures, as one."""
    whole: dict[str, Any] = {"methods": {}, "comparisons": {}}
    for summary in summaries:
        for name, figures in summary["methods"].items():
            whole["methods"].setdefault(name, {}).update(figures)
        whole["comparisons"] |= summary["comparisons"]
        whole = summary | whole
    return whole
