"""The settings of a fine-tune, and the steps that follow from them."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

import numpy as np
import torch

from iaeval_captum.errors import InputError, check_count
from iaeval_captum.models.loading import dtype_of


def _is_amount(value: object) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < math.inf


@dataclass(frozen=True)
class Recipe:
    """AdamW on mean cross-entropy.

    The `constant` schedule keeps the learning rate. `linear` raises it over the first 6% of the
    steps and then lowers it to zero. The `bf16` precision rounds the inputs of matrix products,
    and keeps the weights in float32.
    """

    epochs: int = 5
    learning_rate: float = 5e-5
    batch_size: int = 16
    weight_decay: float = 0.01
    schedule: str = "constant"
    seed: int = 0
    precision: str = "float32"

    def __post_init__(self) -> None:
        check_count("epochs", self.epochs)
        check_count("batch_size", self.batch_size)
        check_count("seed", self.seed, least=0)
        if self.seed >= 2**64:
            raise InputError(f"seed must be below 2**64, not {self.seed}.")
        if not _is_amount(self.learning_rate) or self.learning_rate == 0:
            raise InputError(f"learning_rate must be a number above 0, not {self.learning_rate!r}.")
        if not _is_amount(self.weight_decay):
            raise InputError(f"weight_decay must be a number from 0, not {self.weight_decay!r}.")
        if self.schedule not in ("constant", "linear"):
            raise InputError(f"schedule must be 'constant' or 'linear', not {self.schedule!r}.")
        for field in fields(self):  # torch and JSON refuse NumPy's numbers
            object.__setattr__(self, field.name, np.array(getattr(self, field.name)).item())
        dtype_of(self.precision)

    def autocast(self, device: torch.device) -> AbstractContextManager[Any]:
        if self.precision == "float32":
            return nullcontext()
        return torch.autocast(device.type, dtype_of(self.precision), cache_enabled=False)

    def count_steps(self, size: int) -> int:
        return self.epochs * math.ceil(size / self.batch_size)

    def steps(self, size: int) -> Iterator[tuple[np.ndarray, float]]:
        """The rows and the learning rate of each step over `size` examples."""
        rng = np.random.default_rng(self.seed)
        total = self.count_steps(size)
        warm = math.ceil(0.06 * total)
        step = 0
        for _ in range(self.epochs):
            order = rng.permutation(size)
            for start in range(0, size, self.batch_size):
                step += 1
                share = min(step / warm, (total - step + 1) / (total - warm + 1))
                rate = self.learning_rate * (share if self.schedule == "linear" else 1)
                yield order[start : start + self.batch_size], rate
