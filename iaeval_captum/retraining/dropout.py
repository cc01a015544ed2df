"""Dropout that draws its random numbers once."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from iaeval_captum.models.transfers import send_now

# Primes, so that no two rows, heads or examples read the sequence in step.
_PERIOD = 1_048_573
_ATTENTION_STRIDES = (100_003, 10_007, 521, 1)


@lru_cache(maxsize=8)
def _sequence(seed: int, rate: float, periods: int, device: torch.device) -> Tensor:
    kept = np.random.default_rng([seed, 1]).random(_PERIOD) >= rate
    return send_now((kept / np.float32(1 - rate or 1)).astype(np.float32), device).repeat(periods)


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
        self._examples, self._before, self._calls = examples, (examples_before, tokens_before), 0
        if not examples_before:
            self._offsets: list[int] = []

    def __call__(self, values: Tensor, rate: float) -> Tensor:
        """`values` is (tokens or examples, width), or attention's (examples, heads, rows, keys)."""
        if not rate:
            return values
        shape = len(values) // self._models, *values.shape[1:]
        strides = (shape[1], 1) if len(shape) == 2 else _ATTENTION_STRIDES
        span = sum(size * stride for size, stride in zip(shape, strides, strict=True))
        periods = 2 ** (span // _PERIOD + 1).bit_length()
        sequence = _sequence(self._seed, rate, periods, values.device)
        if self._calls == len(self._offsets):
            self._offsets.append(int(self._rng.integers(_PERIOD)))
        before = self._before[0 if shape[0] == self._examples else 1]
        offset = (self._offsets[self._calls] + before * strides[0]) % _PERIOD
        self._calls += 1
        mask = sequence.as_strided(shape, strides, offset)
        if self._models == 1:
            return values * mask
        return (values.view(self._models, *shape) * mask).view(values.shape)
