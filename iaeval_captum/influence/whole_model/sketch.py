"""From an example's gradient to a short vector whose dot products are nearly the same.

Each weight is scaled as AdamW would scale it, centred, and hashed with random signs. Every step
works on the two factors of a gradient, so their product is formed only at the short size.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from iaeval_captum.influence.whole_model.gradients import Factors

Shapes = dict[str, tuple[int, int]]

#: A row of an embedding table counts as read this many times more than the sample shows.
_UNSEEN_READS = 12
_FLOOR = 1e-3
#: How much is taken out of the direction that all of a layer's inputs share.
_CENTRING = 0.8


def adam_scales(batches: Iterable[list[Factors]], shapes: Shapes) -> dict[str, Tensor]:
    """The inverse fourth root of AdamW's second moment, as estimated from a sample's gradients.

    A dot product of two gradients that are scaled so is what one AdamW step on one example does to
    the other. Each weight has a factor for each row and for each column, end to end.

    A linear layer also gets `"NAME rows"` or `"NAME columns"`, for the side of its inputs: two
    vectors `p` and `q`, such that `x - (x · p) q` has little of the mean input left. That shared
    direction would make unrelated examples look alike.
    """
    rows: dict[str, Tensor] = {}
    columns: dict[str, Tensor] = {}
    reads: dict[str, Tensor | int] = defaultdict(int)
    means: dict[tuple[str, bool], Tensor | int] = defaultdict(int)
    for part in (part for factors in batches for part in factors):
        name, (height, width) = part.weight, shapes[part.weight]
        if name not in rows:
            rows[name], columns[name] = (part.columns.new_zeros(size) for size in (height, width))
        if part.rows is None:
            columns[name] += part.columns.sum(1).square().sum(0)
            continue
        # Summing over tokens, and not over whole examples, needs no product of the factors.
        squares = part.columns.square().flatten(0, 1)
        if part.is_lookup:
            rows[name].index_add_(0, part.rows.flatten(), squares.sum(1))
            columns[name] += squares.sum(0)
            reads[name] += (squares.sum(1) > 0).sum()
        else:
            others = part.rows.square().flatten(0, 1)
            rows[name] += squares.sum(1) @ others
            columns[name] += others.sum(1) @ squares
            inputs, weights = (part.rows, squares) if part.is_transposed else (part.columns, others)
            means[name, part.is_transposed] += weights.sum(1) @ inputs.flatten(0, 1)
    if not rows:
        return {}
    dense = [name for name in rows if name not in reads] or list(rows)
    # Gradients that are zero but for rounding, as of the keys' bias, must not be blown up.
    size = sum(shapes[name][0] * shapes[name][1] for name in dense)
    least = (_FLOOR * torch.cat([columns[name] for name in dense]).sum() / size).clamp(min=1e-30)
    scales = {}
    for name, by_row in rows.items():
        (height, width), total = shapes[name], columns[name].sum()
        if name in reads:
            by_row = by_row + _UNSEEN_READS * total / torch.as_tensor(reads[name]).clamp(min=1)
        shares = (by_row + _FLOOR * total / height) / total if height > 1 else by_row + 1
        shares = shares.where(total > 0, 1 / height)
        by_column = columns[name] + _FLOOR * total / width + least * height * _FLOOR ** (height > 1)
        scales[name] = torch.cat([shares, by_column]) ** -0.25
    for (name, is_transposed), mean in means.items():
        own = scales[name].split(shapes[name])[not is_transposed]
        unit = F.normalize(own * mean, dim=0, eps=1e-30)
        side = "rows" if is_transposed else "columns"
        scales[f"{name} {side}"] = torch.stack([unit * own, _CENTRING * unit / own])
    return scales


def _folded(values: Tensor, size: int) -> Tensor:
    """Add up the entries whose places are equal modulo `size`."""
    if spare := -values.shape[-1] % size:
        values = F.pad(values, (0, spare))
    return values if values.shape[-1] == size else values.unflatten(-1, (-1, size)).sum(-2)


@dataclass(frozen=True)
class _Hash:
    """One weight's scales, with random signs, and where each of its rows starts in the sketch."""

    rows: Tensor
    columns: Tensor
    starts: Tensor


def _grid(height: int, width: int, dimension: int) -> tuple[int, int]:
    """The matrix of `dimension` numbers onto which a weight is folded: filled, and near square."""
    grids = [(n, dimension // n) for n in _divisors(dimension)]
    return max(grids, key=lambda g: (min(height, g[0]) * min(width, g[1]), min(g), g[0]))


@cache
def _divisors(number: int) -> list[int]:
    return [n for n in range(1, number + 1) if number % n == 0]


class Sketch:
    """A linear map from gradients to `dimension` numbers. With `None`, it only scales them.

    Args:
        scales: From `adam_scales`, or `None` to leave the gradients as they are.
        tied: The embedding tables that also serve as a linear layer.
    """

    def __init__(
        self,
        shapes: Shapes,
        scales: dict[str, Tensor] | None,
        tied: Iterable[str],
        dimension: int | None,
        seed: int,
    ) -> None:
        self._shapes, self._tied = shapes, set(tied)
        ends = np.cumsum([0, *(height * width for height, width in shapes.values())]).tolist()
        self.dimension: int = dimension or ends[-1]
        #: A weight that fits into the sketch needs no folding, and has no grid.
        self._grids = {
            shape: _grid(*shape, self.dimension)
            for shape in shapes.values()
            if shape[0] * shape[1] > self.dimension
        }
        self._centres = {key: own for key, own in (scales or {}).items() if own.ndim == 2}
        self._hashes: dict[str, _Hash] = {}
        for (name, (height, width)), start in zip(shapes.items(), ends, strict=False):
            rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
            factors = torch.ones(height + width) if scales is None else scales.get(name)
            if factors is None:  # no example in the sample reached it
                factors = torch.zeros(height + width)
            starts = start + width * np.arange(height)
            if dimension is not None:
                factors = factors.cpu() * torch.from_numpy(rng.choice([-1, 1], height + width))
                is_folded = (height, width) in self._grids
                offsets = rng.integers(self.dimension, size=height if is_folded else 1)
                starts = starts + offsets
            self._hashes[name] = _Hash(factors[:height], factors[height:], torch.from_numpy(starts))

    def _hash(self, name: str, like: Tensor) -> _Hash:
        own = self._hashes[name]
        if (own.rows.device, own.rows.dtype) != (like.device, like.dtype):
            own = _Hash(own.rows.to(like), own.columns.to(like), own.starts.to(like.device))
            self._hashes[name] = own
        return own

    def _centred(self, part: Factors) -> Factors:
        side = "rows" if part.is_transposed else "columns"
        if (key := f"{part.weight} {side}") not in self._centres:
            return part
        inputs = getattr(part, side)
        along, mean = self._centres[key] = self._centres[key].to(inputs)
        centred: Any = {side: inputs.addcmul((inputs @ along)[..., None], mean, value=-1)}
        return replace(part, **centred)

    def __call__(self, factors: list[Factors]) -> Tensor:
        """Each example's vector: (examples, dimension)."""
        vectors = factors[0].columns.new_zeros(len(factors[0].columns), self.dimension)
        for part in map(self._centred, factors):
            own, shape = self._hash(part.weight, vectors), self._shapes[part.weight]
            if part.rows is None or (grid := self._grids.get(shape)) is None:
                values = part.dense(shape[0]) * own.rows[:, None] * own.columns
                self._scatter(vectors, own.starts.expand(len(vectors), -1), values)
            elif part.is_lookup and part.weight not in self._tied:
                values = part.columns * own.columns * own.rows[part.rows][..., None]
                self._scatter(vectors, own.starts[part.rows], values)
            else:
                if part.is_lookup:
                    rows = F.one_hot(part.rows % grid[0], grid[0])
                    rows = rows * own.rows[part.rows][..., None]
                else:
                    rows = _folded(part.rows * own.rows, grid[0])
                columns = _folded(part.columns * own.columns, grid[1])
                vectors.view(-1, *grid).baddbmm_(rows.mT, columns)
        return vectors

    def _scatter(self, vectors: Tensor, starts: Tensor, values: Tensor) -> None:
        """Add each row of `values` from its start on, and wrap round at the end."""
        places = starts[..., None] + torch.arange(values.shape[-1], device=starts.device)
        vectors.scatter_add_(1, places.flatten(1) % self.dimension, values.flatten(1))
