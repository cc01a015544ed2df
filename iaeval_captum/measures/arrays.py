"""Checking what callers pass as numbers. Nothing is reshaped or rounded to make it fit."""

from typing import Any

import numpy as np

from iaeval_captum.errors import InputError


def plain(values: Any) -> Any:
    """Tensors, and lists of them, as NumPy arrays on the CPU."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        # NumPy has no bfloat16.
        is_narrow = values.is_floating_point() and values.element_size() < 4
        return (values.float() if is_narrow else values).numpy()
    if isinstance(values, list | tuple) and values and not isinstance(values[0], int | float):
        return [plain(value) for value in values]
    return values


def numbers(values: Any, name: str, shape: tuple[str, ...]) -> np.ndarray:
    """A finite array with one axis for each name in `shape`."""
    expected = f"{name} must be numbers of shape ({', '.join(shape)})"
    try:
        array = np.asarray(plain(values))
    except ValueError as error:
        raise InputError(f"{expected}, but its rows differ in length.") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{expected}, not {str(values)[:60]!r}.")
    if array.ndim != len(shape) or not array.size:
        raise InputError(f"{expected}, not {array.shape}.")
    _refuse(~np.isfinite(array), array, name, "a finite number")
    return array


def class_numbers(values: Any, name: str, shape: tuple[str, ...]) -> np.ndarray:
    array = numbers(values, name, shape)
    _refuse((array < 0) | (array % 1 != 0), array, name, "a class number")
    return array.astype(np.int64)


def distributions(values: Any, name: str) -> np.ndarray:
    """Rows of class probabilities, in float64."""
    array = numbers(values, name, ("examples", "classes")).astype(np.float64)
    # The tolerance admits half precision.
    wrong = (array.min(1) < 0) | (np.abs(array.sum(1) - 1) > 0.02) | (array.shape[1] < 2)
    _refuse(wrong, array, name, "the probabilities of two or more classes (softmax of the logits)")
    return array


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


def _refuse(wrong: np.ndarray, array: np.ndarray, name: str, wanted: str) -> None:
    if wrong.any():
        place = tuple(np.argwhere(wrong)[0].tolist())
        raise InputError(f"{name}{list(place)} is {array[place]}; it must be {wanted}.")
