"""The settings of a fine-tune, and the steps that follow from them."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

import numpy as np
import torch

from iaeval_captum.errors import InputError, check_count
from iaeval_captum.models.loading import dtype_of


@contextmanager
def own_modes() -> Iterator[None]:
    """Gradients on and full precision, whichever modes the caller is in."""
    with (
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast("cpu", enabled=False),
        torch.autocast("cuda", enabled=False),
    ):
        yield


def _is_amount(value: object) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < math.inf


@dataclass(frozen=True)
class Recipe:
    """AdamW (betas 0.9 and 0.999, epsilon 1e-8) on the stock model's loss of each batch.

    Each epoch has a new shuffle, and keeps its last, shorter batch. The `constant` schedule keeps
    the learning rate. `linear` raises it over the share `warmup` of the steps, and then lowers it
    towards zero. `weight_decay` applies to every trained weight, biases and norms included. A
    `max_grad_norm` above 0 clips each step's gradient. The `bf16` precision rounds the inputs of
    matrix products, and keeps the weights and the optimiser's state in float32.
    """

    epochs: int = 5
    learning_rate: float = 5e-5
    batch_size: int = 16
    weight_decay: float = 0.01
    schedule: str = "constant"
    seed: int = 0
    precision: str = "float32"
    warmup: float = 0.06
    max_grad_norm: float = 0.0

    def __post_init__(self) -> None:
        check_count("epochs", self.epochs)
        check_count("batch_size", self.batch_size)
        check_count("seed", self.seed, least=0)
        if self.seed >= 2**64:
            raise InputError(f"seed must be below 2**64, not {self.seed}.")
        if not _is_amount(self.learning_rate) or self.learning_rate == 0:
            raise InputError(f"learning_rate must be a number above 0, not {self.learning_rate!r}.")
        for name in ("weight_decay", "max_grad_norm"):
            if not _is_amount(getattr(self, name)):
                raise InputError(f"{name} must be a number from 0, not {getattr(self, name)!r}.")
        if not _is_amount(self.warmup) or self.warmup > 1:
            raise InputError(f"warmup must be a share from 0 to 1, not {self.warmup!r}.")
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
        warm = max(1, math.ceil(self.warmup * total))
        step = 0
        for _ in range(self.epochs):
            order = rng.permutation(size)
            for start in range(0, size, self.batch_size):
                step += 1
                share = min(step / warm, (total - step + 1) / (total - warm + 1))
                rate = self.learning_rate * (share if self.schedule == "linear" else 1)
                yield order[start : start + self.batch_size], rate


def in_parts(rows: np.ndarray, parts: int) -> list[np.ndarray]:
    """A batch in at most so many parts, for a device that cannot hold all of it."""
    return np.array_split(rows, min(parts, len(rows)))
