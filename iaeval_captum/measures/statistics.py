"""Intervals and paired tests for values measured over seeds and test examples."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.stats import norm
from scipy.stats import t as student

Statistic = Callable[[np.ndarray], np.ndarray]

LEVEL = 0.05
_Z = 1.959964
_RESAMPLES = 10_000


def _mean(values: np.ndarray) -> np.ndarray:
    return values


def _counts(rng: np.random.Generator, size: int) -> np.ndarray:
    return rng.multinomial(size, np.full(size, 1 / size), _RESAMPLES).astype(np.float64)


def wilson(percent: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's 95% interval for a percentage of `count` trials."""
    share, pull = percent / 100, _Z**2 / count
    centre = (share + pull / 2) / (1 + pull)
    half = np.sqrt(pull * (share * (1 - share) + pull / 4)) / (1 + pull)
    return 100 * (centre - half).clip(0, 1), 100 * (centre + half).clip(0, 1)


def holm(p_values: Sequence[float]) -> list[float]:
    """P-values adjusted so that the whole family errs no more often than one test."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    scaled = np.array(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.maximum.accumulate(scaled).clip(max=1)
    return adjusted.tolist()


class Bootstrap:
    """One set of resamples of seeds and test examples, for values of shape (seeds, units, ...).

    A unit is a test example or, with `pairs`, a pair of them. A pair then counts once for each
    way that a resample can form it, because pairs that share an example are not independent.
    A `statistic` is a function of the mean, over its trailing axes.
    """

    def __init__(self, seeds: int, tests: int, pairs: np.ndarray | None = None) -> None:
        rng = np.random.default_rng(0)
        seed_counts, counts = _counts(rng, seeds), _counts(rng, tests)
        if pairs is not None:
            counts = counts[:, pairs[:, 0]] * counts[:, pairs[:, 1]]
        usable = counts.any(1)
        self._seed_weights = seed_counts[usable] / seeds
        self._unit_weights = counts[usable] / counts[usable].sum(1, keepdims=True)
        self._swaps = rng.integers(2, size=counts.shape) / counts.shape[1]
        # Plain percentiles are too narrow for few examples. These are Hesterberg's expanded ones.
        freedom = max(1, tests - 1)
        self._tail = norm.sf((tests / freedom) ** 0.5 * student.isf(LEVEL / 2, freedom))

    def _means(self, values: np.ndarray) -> np.ndarray:
        by_seed = np.tensordot(self._unit_weights, values, (1, 1))
        return np.einsum("bs,bs...->b...", self._seed_weights, by_seed)

    def summarise(
        self, values: np.ndarray, statistic: Statistic = _mean, binary: bool = False
    ) -> dict[str, Any]:
        """The `mean`, and the `low` and `high` ends of its 95% interval.

        `binary` values are 0 or 100. Their interval is widened to Wilson's, since resampling a
        perfect score would claim certainty.
        """
        mean = statistic(values.mean((0, 1)))
        low, high = _interval(statistic(self._means(values)), mean, self._tail)
        if binary:
            least, most = wilson(mean, values.shape[1])
            low, high = np.minimum(low, least), np.maximum(high, most).clip(max=100)
        return {"mean": mean.tolist(), "low": low.tolist(), "high": high.tolist()}

    def compare(
        self, first: np.ndarray, second: np.ndarray, statistic: Statistic = _mean
    ) -> dict[str, float]:
        """The `difference` first less second, its interval, and a two-sided `p`.

        `p` is the larger of the bootstrap's, which allows for seeds, and that of swapping the two
        methods unit by unit, which stays honest with few units.
        """
        means = first.mean((0, 1)), second.mean((0, 1))
        difference = statistic(means[0]) - statistic(means[1])
        resampled = statistic(self._means(first)) - statistic(self._means(second))
        moved = self._swaps @ (second - first).mean(0)
        swapped = statistic(means[0] + moved) - statistic(means[1] - moved)
        rounding = 1e-9
        tail = min(_share(resampled <= rounding), _share(resampled >= -rounding))
        p = max(2 * tail, _share(np.abs(swapped) >= abs(difference) - rounding))
        low, high = _interval(resampled, difference, self._tail)
        figures = {"difference": difference, "low": low, "high": high}
        return {key: float(value) for key, value in figures.items()} | {"p": min(1.0, p)}


def _interval(
    resampled: np.ndarray, estimate: np.ndarray, tail: float
) -> tuple[np.ndarray, np.ndarray]:
    low = np.quantile(resampled, tail, axis=0, method="lower")
    high = np.quantile(resampled, 1 - tail, axis=0, method="higher")
    return np.minimum(low, estimate), np.maximum(high, estimate)


def _share(events: np.ndarray) -> float:
    return (1 + int(events.sum())) / (1 + len(events))


def crossed_test(values: np.ndarray) -> dict[str, float]:
    """The `mean` of (seeds, subsets, tests) values, its 95% interval, and a two-sided `p` for 0.

    Values that share a seed, a subset or a test example are not independent, so each of the three
    adds its variance (Cameron, Gelbach and Miller's multiway clustering). The degrees of freedom
    are Satterthwaite's.
    """
    mean, table = float(values.mean()), values.mean(0)
    by_subset, by_test = table.mean(1), table.mean(0)
    margins = [own for own in (by_subset, by_test, values.mean((1, 2))) if len(own) > 1]
    variances = np.array([own.var(ddof=1) / len(own) for own in margins])
    # The noise of single cells is in both the subsets' and the tests' variance: count it once.
    cells = np.square(table - by_subset[:, None] - by_test + mean).sum() / table.size
    cells /= max(1, (len(by_subset) - 1) * (len(by_test) - 1))
    variance = variances.sum() - min(cells, *variances[:2])
    if variance < 1e-24:
        return {"mean": mean, "low": mean, "high": mean, "p": float(abs(mean) < 1e-9)}
    freedom = variance**2 / sum(
        v**2 / (len(own) - 1) for v, own in zip(variances, margins, strict=True)
    )
    half = float(student.isf(LEVEL / 2, freedom) * variance**0.5)
    p = float(2 * student.sf(abs(mean) / variance**0.5, freedom))
    return {"mean": mean, "low": mean - half, "high": mean + half, "p": p}
