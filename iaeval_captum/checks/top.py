"""Checks of each test example's `top`: its most influential training indices, (tests, k)."""

from typing import Any

import numpy as np

from iaeval_captum.errors import InputError
from iaeval_captum.measures.arrays import class_numbers, labels_of, numbers

#: The share of the training set whose gradients count as large.
LARGE = 0.1


def _indices(top: Any, size: float = np.inf) -> np.ndarray:
    rows = numbers(top, "top", ("test examples", "k"))
    if rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= size:
        raise InputError("top must hold indices into the training set, and not scores.")
    return rows


def reduced_set(top: Any) -> np.ndarray:
    """The training examples that are evidence for any test example, in order."""
    return np.unique(_indices(top))


def cardinality(top: Any) -> float:
    """The percentage of all the evidence that is distinct."""
    return 100 * len(reduced_set(top)) / _indices(top).size


def same_class_rates(top: Any, train_labels: Any, test_labels: Any) -> np.ndarray:
    """For each test example, the percentage of its evidence that has its label."""
    labels = class_numbers(train_labels, "train_labels", ("examples",))
    rows = _indices(top, len(labels))
    return 100 * (labels[rows] == labels_of(test_labels, "test_labels", len(rows))[:, None]).mean(1)


def has_large_gradient(gradients: Any) -> np.ndarray:
    """For each training example, whether the size of its gradient is in the largest tenth."""
    sizes = np.abs(numbers(gradients, "gradients", ("training examples",)).astype(np.float64))
    large = np.zeros(len(sizes), bool)
    large[np.argsort(-sizes, kind="stable")[: max(1, round(LARGE * len(sizes)))]] = True
    return large


def dominated_shares(top: Any, gradients: Any) -> np.ndarray:
    """For each test example, the percentage of its evidence with a large gradient."""
    large = has_large_gradient(gradients)
    return 100 * large[_indices(top, len(large))].mean(1)
