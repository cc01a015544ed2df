"""Faithfulness: do a method's scores predict what retraining does?

`scores` has a row for each test example and a column for each training example. An output is the
number that the scores explain, such as the predicted class's log-odds. `outputs` holds it for a
model trained on each subset: (subsets, tests), or (seeds, subsets, tests).
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import rankdata

from iaeval_captum.errors import InputError, check_count
from iaeval_captum.measures.arrays import (
    distributions,
    labels_of,
    members,
    numbers,
    plain,
    score_matrix,
)
from iaeval_captum.measures.stability import pearson, spearman
from iaeval_captum.measures.statistics import crossed_test

#: With fewer subsets, leaving one out says nothing about the spread of a rank correlation.
LEAST_SUBSETS = 4
#: In the order of length, an example competes for its place with about so many neighbours.
_NEIGHBOURS = 10


def stratified_subsets(
    labels: Any, count: int, fraction: float = 0.5, seed: Any = 0, lengths: Any = None
) -> np.ndarray:
    """`count` random subsets with equal class counts, as sorted training indices: (count, size).

    If the counts varied, a method that only counts labels would predict the outputs well. A
    higher `count` adds subsets and keeps the earlier ones.

    Args:
        labels: Each training example's class or, for a task with no classes, how many there are.
        fraction: The share of each class that a subset takes.
        seed: A number, or a NumPy generator.
        lengths: Each example's length. All subsets then also have about the same lengths in each
            class, so that a method gains nothing by reading those either.
    """
    check_count("The number of subsets", count)
    classes = (
        np.zeros(labels) if isinstance(labels, int) else numbers(labels, "labels", ("examples",))
    )
    groups = [np.flatnonzero(classes == label) for label in np.unique(classes)]
    sizes = [int(fraction * len(group) + 0.5) for group in groups] if 0 < fraction < 1 else []
    if not 0 < sum(sizes) < len(classes):
        raise InputError(
            f"A fraction of {fraction} must take some, but not all, of {len(classes):,} examples."
        )
    rng = np.random.default_rng(seed)

    if lengths is not None:
        lengths = numbers(lengths, "lengths", ("examples",))
        if len(lengths) != len(classes):
            raise InputError(f"There are {len(classes):,} labels, but {len(lengths):,} lengths.")

    def part(group: np.ndarray, size: int) -> np.ndarray:
        shuffled = rng.permutation(group)
        if lengths is None or not size:
            return shuffled[:size]
        places = rankdata(lengths[shuffled], "ordinal") + _NEIGHBOURS * rng.random(len(group))
        # One example is drawn from each of `size` runs of about equally long ones.
        bounds = np.arange(size + 1) * len(group) // size
        return shuffled[np.argsort(places)[rng.integers(bounds[:-1], bounds[1:])]]

    return np.stack([np.sort(np.concatenate([*map(part, groups, sizes)])) for _ in range(count)])


def log_odds(probabilities: Any, labels: Any) -> np.ndarray:
    """The log-odds of each test example's label, from (subsets, tests, classes) probabilities."""
    found = numbers(probabilities, "probabilities", ("subsets", "test examples", "classes"))
    width = found.shape[-1]
    found = distributions(found.reshape(-1, width), "probabilities").reshape(found.shape)
    classes = labels_of(labels, "labels", len(found[0]))
    if classes.max() >= width:
        raise InputError(f"labels holds {classes.max()}, but there are {width} classes.")
    own = classes[:, None] == np.arange(width)
    # Summing the other classes keeps the digits that 1 - p loses for a confident model.
    odds_for, against = ((found * part).sum(-1).clip(1e-300) for part in (own, ~own))
    return np.log(odds_for) - np.log(against)


def _by_seed(outputs: Any) -> np.ndarray:
    outputs = plain(outputs)
    axes = ("seeds", "subsets", "test examples")
    try:
        has_seeds = np.ndim(outputs) == len(axes)
    except ValueError:  # ragged, which `numbers` reports
        has_seeds = False
    found = numbers(outputs, "outputs", axes if has_seeds else axes[1:]).astype(np.float64)
    return found if has_seeds else found[None]


def _sums_and_outputs(
    scores: Any, subsets: Sequence[Any] | np.ndarray, outputs: Any, least: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each subset's summed scores, and its mean output over seeds: both (tests, subsets)."""
    matrix, found = score_matrix(scores), _by_seed(outputs).mean(0)
    if found.shape != (len(subsets), len(matrix)) or len(subsets) < least:
        raise InputError(
            f"The retrained models' results have shape {found.shape}, but there are "
            f"{len(subsets):,} subsets and {len(matrix):,} test examples. At least {least} "
            "subsets are needed."
        )
    masks = np.stack([members(subset, "subsets", matrix.shape[1]) for subset in subsets], axis=1)
    # Sums that differ only by rounding are equal, as those of a method that reads only labels are.
    unit = 1e-9 * np.abs(matrix).sum(1, keepdims=True, dtype=np.float64).clip(1e-290)
    sums = (matrix.astype(np.float64) @ masks / unit).round()
    return sums, found.T


def lds_by_example(scores: Any, subsets: Sequence[Any] | np.ndarray, outputs: Any) -> np.ndarray:
    """The linear datamodeling score: Spearman's correlation of summed scores and outputs."""
    return spearman(*_sums_and_outputs(scores, subsets, outputs, least=2))


def lds_by_subset(scores: Any, subsets: Sequence[Any] | np.ndarray, outputs: Any) -> np.ndarray:
    """Jackknife values, (subsets, tests), whose mean over subsets is `lds_by_example`.

    All test examples share the subsets, so one lucky draw of them flatters every test example at
    once. The spread of these values along each axis shows how much.
    """
    sums, found = _sums_and_outputs(scores, subsets, outputs, LEAST_SUBSETS)
    count, without = len(subsets), []
    ranks = rankdata(np.stack([sums, found]), axis=-1)
    for left in range(count):
        # Leaving one out lowers the ranks above it by 1, and those that tie with it by a half.
        lowered = ranks - (1 + np.sign(ranks - ranks[..., left, None])) / 2
        without.append(pearson(*np.delete(lowered, left, -1)))
    return pearson(*ranks) + (count - 1) * (np.mean(without, axis=0) - without)


def lds_figure(values: np.ndarray) -> dict[str, float]:
    """The `mean`, `low` and `high` of `lds_by_subset`, stacked for one or more full models."""
    test = crossed_test(values)
    return {key: float(np.clip(test[key], -1, 1)) for key in ("mean", "low", "high")}


def noise_ceiling(outputs: Any) -> float | None:
    """About the highest LDS that the seeds' noise allows. With one seed it is unknown."""
    found = _by_seed(outputs)
    if len(found) < 2:
        return None
    r = max(0.0, float(spearman(found[::2].mean(0).T, found[1::2].mean(0).T).mean()))
    return (2 * r / (1 + r)) ** 0.5


def faithfulness(scores: Any, subsets: Sequence[Any] | np.ndarray, outputs: Any) -> dict[str, Any]:
    """The mean `lds`, the `low` and `high` ends of its 95% interval, and the `ceiling`."""
    figure = lds_figure(lds_by_subset(scores, subsets, outputs)[None])
    return {"lds": figure.pop("mean"), **figure, "ceiling": noise_ceiling(outputs)}


def removal_by_example(before: Any, after: Any, labels: Any = None) -> dict[str, np.ndarray]:
    """What retraining without each test example's top training examples does to it.

    `fall` is how far its output falls. With `labels`, the classes that are explained, `before` and
    `after` are class probabilities, (tests, classes), and `flipped` is 100 where the predicted
    class changes. Without, they are the outputs.
    """
    axes = ("test examples",) if labels is None else ("test examples", "classes")
    first, second = numbers(before, "before", axes), numbers(after, "after", axes)
    if first.shape != second.shape:
        raise InputError(f"before has shape {first.shape}, but after {second.shape}.")
    if labels is None:
        return {"fall": first.astype(np.float64) - second}
    odds = log_odds(np.stack([first, second]), labels)
    return {"fall": odds[0] - odds[1], "flipped": 100.0 * (first.argmax(1) != second.argmax(1))}
