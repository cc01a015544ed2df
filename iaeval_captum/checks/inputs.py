"""Checking the scores and indices that the checks take."""

from typing import Any

import numpy as np

from iaeval_captum.errors import InputError
from iaeval_captum.measures.arrays import class_numbers, numbers


def score_matrix(scores: Any, name: str = "scores") -> np.ndarray:
    return numbers(scores, name, ("test examples", "training examples"))


def labels_of(values: Any, name: str, count: int) -> np.ndarray:
    labels = class_numbers(values, name, ("examples",))
    if len(labels) != count:
        raise InputError(f"{name} has {len(labels):,} entries, but {count:,} are needed.")
    return labels


def members(indices: Any, name: str, size: int) -> np.ndarray:
    """For each of `size` training examples, whether it is one of `indices`."""
    rows = numbers(indices, name, ("indices",))
    if rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= size:
        raise InputError(f"{name} must be training indices from 0 to {size - 1}.")
    mask = np.zeros(size, bool)
    mask[rows] = True
    return mask
