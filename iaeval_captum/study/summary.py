"""From the values of every seed to figures with intervals, and paired tests between methods."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from iaeval_captum.measures.completeness import best_split, separation
from iaeval_captum.measures.statistics import Bootstrap, Statistic, holm

#: One seed's values, by method and then by measure.
Values = dict[str, dict[str, np.ndarray]]

_BY_PAIR = ("overlap", "spearman")


def _stacked(seeds: Sequence[Values], key: str) -> dict[str, np.ndarray]:
    return {name: np.stack([seed[name][key] for seed in seeds]) for name in seeds[0]}


def _keys(seeds: Sequence[Values]) -> list[str]:
    return list(next(iter(seeds[0].values())))


def adjusted(tests: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The same tests, each given its `p_holm` as one of this family."""
    for test, p in zip(tests, holm([test["p"] for test in tests]), strict=True):
        test["p_holm"] = p
    return tests


def _paired_tests(
    bootstrap: Bootstrap, values: dict[str, np.ndarray], *statistic: Statistic
) -> list[dict[str, Any]]:
    return adjusted(
        [
            {"first": a, "second": b, **bootstrap.compare(values[a], values[b], *statistic)}
            for a, b in combinations(values, 2)
        ]
    )


def summarise(seeds: Sequence[Values], tests: int, pairs: np.ndarray | None) -> dict[str, Any]:
    """The `methods` and `comparisons` of the requirements' measures."""
    by_example, by_pair = Bootstrap(len(seeds), tests), Bootstrap(len(seeds), tests, pairs)
    methods: dict[str, dict[str, Any]] = {name: {} for name in seeds[0]}
    comparisons = {}
    for key in _keys(seeds):
        bootstrap, values = by_pair if key in _BY_PAIR else by_example, _stacked(seeds, key)
        for name, own in values.items():
            methods[name][key] = bootstrap.summarise(own, binary=key in ("sufficiency", "curve"))
            if key == "curve":
                methods[name]["completeness"] = bootstrap.summarise(own, separation)
                methods[name]["split"] = bootstrap.summarise(own, best_split)
        if key == "curve":
            comparisons["completeness"] = _paired_tests(bootstrap, values, separation)
        else:
            comparisons[key] = _paired_tests(bootstrap, values)
    return {"methods": methods, "comparisons": comparisons}


def summarise_measures(
    seeds: Sequence[Values], statistic: Statistic = np.asarray, binary: bool = False
) -> dict[str, Any]:
    """The same for any other measures, whose values have a row for each independent unit."""
    methods: dict[str, dict[str, Any]] = {name: {} for name in seeds[0]}
    comparisons = {}
    for key in _keys(seeds):
        values = _stacked(seeds, key)
        bootstrap = Bootstrap(*next(iter(values.values())).shape[:2])
        for name, own in values.items():
            methods[name][key] = bootstrap.summarise(own, statistic, binary)
        comparisons[key] = _paired_tests(bootstrap, values, statistic)
    return {"methods": methods, "comparisons": comparisons}
