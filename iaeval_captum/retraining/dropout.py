"""Dropout that draws its random numbers once."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from iaeval_captum.models.packed import Rectangle
from iaeval_captum.models.tokens import to_device

# Primes, so that no two examples, heads or queries read the sequence in step.
_PERIOD = 1_048_573
_EXAMPLE_STRIDE, _HEAD_STRIDE, _QUERY_STRIDE = 100_003, 10_007, 521


@lru_cache(maxsize=8)
def _sequence(seed: int, rate: float, periods: int, device: torch.device) -> Tensor:
    kept = np.random.default_rng([seed, 1]).random(_PERIOD) >= rate
    return to_device((kept / np.float32(1 - rate or 1)).astype(np.float32), device).repeat(periods)


class Dropout:
    """Each mask is a window, at a random offset, on one periodic random sequence.

    An element's fate depends only on the seed, the call and its own coordinates. So the `models`
    that lie along the first axis share a mask, and each trains as it would alone, on any device.
    """

    def __init__(self, seed: int, models: int = 1) -> None:
        self._seed, self._models = seed, models
        self._rng = np.random.default_rng([seed, 2])
        self.start(0, 0, 0)

    def start(self, examples: int, examples_before: int, tokens_before: int) -> None:
        """Begin a batch, or a later part of one, which gets the rest of the same masks."""
        self._examples, self._calls = examples, 0
        self._examples_before, self._tokens_before = examples_before, tokens_before
        self._starts: dict[Rectangle, Tensor] = {}
        if not examples_before:
            self._offsets: list[int] = []

    def _window(self, like: Tensor, rate: float, size: int, skipped: int) -> Tensor:
        """The next call's part of the sequence."""
        if self._calls == len(self._offsets):
            self._offsets.append(int(self._rng.integers(_PERIOD)))
        offset = (self._offsets[self._calls] + skipped) % _PERIOD
        self._calls += 1
        periods = 2 ** (size // _PERIOD + 1).bit_length()
        return _sequence(self._seed, rate, periods, like.device)[offset : offset + size]

    def __call__(self, values: Tensor, rate: float, queries: Rectangle | None = None) -> Tensor:
        """`values` is (tokens or examples, width), or the attention weights of `queries`."""
        if not rate:
            return values
        if queries is not None:
            return values * self._attention_mask(values, rate, queries)
        rows, width = len(values) // self._models, values.shape[1]
        before = self._examples_before if rows == self._examples else self._tokens_before
        mask = self._window(values, rate, rows * width, before * width).view(rows, width)
        if self._models == 1:
            return values * mask
        return (values.view(self._models, rows, width) * mask).view(values.shape)

    def _attention_mask(self, weights: Tensor, rate: float, queries: Rectangle) -> Tensor:
        """Each query of each head reads a run of the sequence, with one number for each key."""
        heads, keys = weights.shape[1], weights.shape[3]
        if queries not in self._starts:
            _, example, position, first_key = queries.owners[:, :, None]
            starts = example * _EXAMPLE_STRIDE + position * _QUERY_STRIDE - first_key
            by_head = torch.arange(heads, device=weights.device)[:, None] * _HEAD_STRIDE
            self._starts[queries] = ((starts + by_head) % _PERIOD).flatten()
        window = self._window(
            weights, rate, _PERIOD + keys, self._examples_before * _EXAMPLE_STRIDE
        )
        return window.unfold(0, keys, 1)[self._starts[queries]].view(weights.shape)
