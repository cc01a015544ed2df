"""Completeness: does support for the prediction end somewhere down the ranking?"""

from typing import Any

import numpy as np

from iaeval_captum.errors import InputError
from iaeval_captum.measures.arrays import class_numbers


def subset_ranks(train_size: int, pieces: int, size: int) -> np.ndarray:
    """The ranks in each subset, (pieces + 1, size): the very top, then the end of each piece."""
    ends = np.arange(1, pieces + 1) * train_size // pieces
    return np.concatenate([[size], ends])[:, None] + np.arange(-size, 0)


def agreement(predictions: Any, references: Any) -> np.ndarray:
    """100 where a subset's model predicts the full model's label, else 0: (examples, subsets)."""
    labels = class_numbers(predictions, "predictions", ("examples", "subsets"))
    full = class_numbers(references, "references", ("examples",))
    if len(labels) != len(full):
        raise InputError(f"There are {len(labels)} rows of predictions but {len(full)} references.")
    if labels.shape[1] < 2:
        raise InputError("predictions needs the labels from at least two subsets for each example.")
    return 100.0 * (labels == full[:, None])


def _gaps(curves: np.ndarray) -> np.ndarray:
    """For each cut of the last axis, the mean before it less the mean after it."""
    before = np.arange(1, curves.shape[-1])
    sums = curves.cumsum(-1)
    return sums[..., :-1] / before - (sums[..., -1:] - sums[..., :-1]) / before[::-1]


def separation(curves: np.ndarray) -> np.ndarray:
    """C% of curves that lie along the last axis."""
    return _gaps(curves).max(-1)


def best_split(curves: np.ndarray) -> np.ndarray:
    """How many subsets lie before the cut that gives C%. Of equal cuts, the first."""
    return _gaps(curves).round(9).argmax(-1) + 1


def completeness(predictions: Any, references: Any) -> dict[str, Any]:
    """C%, the curve of S% and its best cut, from each subset's label and the full model's."""
    curve = agreement(predictions, references).mean(0)
    return {
        "completeness": float(separation(curve)),
        "curve": curve.tolist(),
        "split": int(best_split(curve)),
    }
