"""Equal rows, so that equal examples get exactly equal scores.

A matrix product may round differently at different places in the matrix, which would break ties
by luck instead of by index.
"""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import torch
import xxhash
from torch import Tensor

from iaeval_captum.models.tokens import first_places


def first_copies(matrix: Tensor, within: np.ndarray | None = None) -> np.ndarray:
    """For each row, the lowest index of an equal row; with `within`, of an equal group too."""
    firsts = np.arange(len(matrix))
    if within is None:  # only rows that share a length can be equal
        within = torch.linalg.vector_norm(matrix, dim=1).cpu().numpy()
    _, groups, counts = np.unique(within, return_inverse=True, return_counts=True)
    seen: dict[tuple[int, int], int] = {}
    candidates = np.flatnonzero(counts[groups] > 1)
    for start in range(0, len(candidates), 8192):
        rows = candidates[start : start + 8192]
        values = matrix[rows].cpu().numpy()
        for row, group, value in zip(rows.tolist(), groups[rows].tolist(), values, strict=True):
            firsts[row] = seen.setdefault((group, xxhash.xxh3_128_intdigest(value.data)), row)
    return firsts


def content_keys(inputs: Sequence[Any], count: int) -> list[Hashable]:
    """A key for each example of a batch. Copies share one if every input is a tensor of rows."""
    if not count or not all(
        isinstance(part, Tensor) and part.layout == torch.strided and part.shape[:1] == (count,)
        for part in inputs
    ):
        return [object() for _ in range(count)]
    flat = (
        part.detach().flatten().cpu().clone(memory_format=torch.contiguous_format)
        for part in inputs
    )
    joined = np.hstack([part.view(torch.uint8).numpy().reshape(count, -1) for part in flat])
    return [xxhash.xxh3_128_intdigest(row.data) for row in joined]


def merge_copies(keys: Sequence[Hashable], features: Tensor, logits: Tensor, noise: float) -> None:
    """Give the copies of an example its first results, where they differ by rounding only.

    A model that takes time as its first axis can have equal keys for different examples.
    """
    firsts = first_places(keys)
    copies = np.flatnonzero(firsts != np.arange(len(firsts)))
    for start in range(0, len(copies), 8192):
        rows = copies[start : start + 8192]
        originals = features[firsts[rows]]
        same = (features[rows] - originals).norm(dim=1) <= noise * originals.norm(dim=1)
        rows = rows[same.cpu().numpy()]
        features[rows], logits[rows] = features[firsts[rows]], logits[firsts[rows]]


class Rows:
    """A matrix whose equal rows give equal products."""

    def __init__(self, matrix: Tensor, firsts: np.ndarray) -> None:
        self.matrix = matrix
        copies = np.flatnonzero(firsts != np.arange(len(firsts)))
        self._copies = torch.from_numpy(copies).to(matrix.device)
        self._originals = torch.from_numpy(firsts[copies]).to(matrix.device)

    def dot(self, queries: Tensor) -> Tensor:
        """`queries @ matrix.T`, in the higher of their precisions."""
        dtype = torch.promote_types(queries.dtype, self.matrix.dtype)
        return self.tied(queries.to(dtype) @ self.matrix.T.to(dtype))

    def tied(self, products: Tensor) -> Tensor:
        """Give the column of each copy the values of its original's, in place."""
        return products.index_copy_(1, self._copies, products.index_select(1, self._originals))
