"""Top-k selection in which equal scores rank by lower index."""

import torch
from torch import Tensor


def top_k(scores: Tensor, k: int, largest: bool = True) -> tuple[Tensor, Tensor]:
    """The indices and values of each row's `k` most extreme scores, most extreme first."""
    if k >= scores.shape[1]:
        values, indices = scores.sort(dim=1, descending=largest, stable=True)
        return indices, values
    values, indices = scores.topk(k + 1, dim=1, largest=largest)
    indices = indices[:, :k]
    # `topk` picks arbitrarily among scores that tie across the cut, so redo those rows' ties.
    for row in (values[:, k] == values[:, k - 1]).nonzero()[:, 0].tolist():
        places = int((values[row, :k] == values[row, k]).sum())
        indices[row, k - places :] = (scores[row] == values[row, k]).nonzero()[:places, 0]
    indices = indices.sort(dim=1).values
    values, order = scores.gather(1, indices).sort(dim=1, descending=largest, stable=True)
    return torch.gather(indices, 1, order), values
