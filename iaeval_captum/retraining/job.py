"""Groups of fine-tunes as tasks for a worker, and what they cost."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from iaeval_captum.errors import InputError
from iaeval_captum.models.inference import batch_budget
from iaeval_captum.models.tasks import Task
from iaeval_captum.retraining.plain import PlainEngine
from iaeval_captum.retraining.recipe import Recipe, own_modes
from iaeval_captum.retraining.shortcuts import Shortcuts
from iaeval_captum.retraining.stack import Stack
from iaeval_captum.retraining.stacked import StackedEngine
from iaeval_captum.retraining.subsets import Group, Subset
from iaeval_captum.runtime.progress import Advance, ignore
from iaeval_captum.runtime.workers import payload

Weights = dict[str, np.ndarray]


class Runner:
    """Trains as many of a group's models at once as have fitted in memory so far.

    Where one model does not fit, its batches are split, and their gradients summed.
    """

    def __init__(self, engine: PlainEngine | StackedEngine, batch_size: int) -> None:
        self._engine, self._batch_size = engine, batch_size
        self._room, self._parts = 2**31 if isinstance(engine, StackedEngine) else 1, 1

    @own_modes()
    def __call__(self, group: Group, advance: Advance = ignore) -> np.ndarray:
        results: list[np.ndarray] = []
        while len(results) < len(group.rows):
            part = group.part(len(results), len(results) + self._room)
            try:
                self._engine.train(part, self._parts, advance)
                results += list(self._engine.predict(part, self._parts))
            except torch.OutOfMemoryError as error:
                self._make_room(part, error)
            if not np.isfinite(results).all():
                raise InputError("A fine-tune diverged. Lower the learning rate.")
        return np.stack(results)

    def _make_room(self, group: Group, error: Exception) -> None:
        if len(group.rows) > 1:
            self._room = len(group.rows) // 2
        elif self._parts < self._batch_size:
            self._room, self._parts = 1, 2 * self._parts
        else:
            raise InputError(
                "One fine-tune does not fit in the device's memory, even one example at a time. "
                "Lower --max-length, or train with LoRA."
            ) from error
        self._engine.release()

    def weights(self) -> Weights:
        """What training changed in the last model, if it trained alone."""
        changed = self._engine.export().items()
        return {
            name: np.array(values.detach().cpu().numpy(), order="C") for name, values in changed
        }


@dataclass(frozen=True)
class FineTunes:
    """The job: a base model, which stays as it is, and how it trains."""

    model: Any
    task: Task
    recipe: Recipe
    lora: bool
    stacked: bool
    shortcuts: Shortcuts | None

    @own_modes()
    def start(self, device: torch.device) -> Runner:
        start = self.model.to(device), self.task, self.recipe
        stack = Stack.of(self.model, self.task, self.lora) if self.stacked else None
        if stack is None:
            return Runner(PlainEngine(*start, self.shortcuts), self.recipe.batch_size)
        return Runner(StackedEngine(*start, stack), self.recipe.batch_size)


@dataclass
class Fit:
    """A fine-tune whose weights are wanted. It carries its own base, as each seed has another."""

    job: FineTunes | bytes
    group: Group

    def __reduce__(self) -> tuple[Any, ...]:
        return Fit, (
            self.job if isinstance(self.job, bytes) else payload.pack(self.job),
            self.group,
        )

    def run(self, device: torch.device, advance: Advance = ignore) -> Weights:
        job = self.job
        runner: Any = payload.start(job, device) if isinstance(job, bytes) else job.start(device)
        runner(self.group, advance)
        return runner.weights()


class Fits:
    """The job whose tasks are `Fit`s."""

    def start(self, device: torch.device) -> Callable[[Fit], Weights]:
        return lambda fit: fit.run(device)


class Costs:
    """Rough sizes of a fine-tune, for deciding how many run together and where."""

    def __init__(self, job: FineTunes, longest: int) -> None:
        self._config, self._recipe, self._longest = job.model.config, job.recipe, longest
        tables = {part.weight for part in job.model.modules() if isinstance(part, nn.Embedding)}
        dense = [weight for weight in job.model.parameters() if weight not in tables]
        self._all = sum(weight.numel() for weight in job.model.parameters())
        self._dense = sum(weight.numel() for weight in dense)
        self._trained = sum(weight.numel() for weight in dense if weight.requires_grad)

    def seconds(self, subset: Subset) -> float:
        """On one core."""
        steps = self._recipe.count_steps(len(subset.rows)) * (1e-3 + 2e-9 * self._trained)
        return steps + 6 * self._dense * subset.tokens * self._recipe.epochs / 6e10

    def _stack_bytes(self, subset: Subset) -> int:
        """One model's weights, optimiser state and, at worst, activations."""
        width, heads, layers = (
            getattr(self._config, name, 0)
            for name in ("hidden_size", "num_attention_heads", "num_hidden_layers")
        )
        tokens = min(len(subset.rows), self._recipe.batch_size) * self._longest
        return 4 * (3 * self._trained + layers * tokens * (24 * width + 3 * heads * self._longest))

    def worker_bytes(self, subset: Subset) -> int:
        """A worker holds the model as it was sent, as loaded and as the engine's start."""
        return 4 * 3 * self._all + self._stack_bytes(subset)

    def group_size(self, device: torch.device, subset: Subset) -> int:
        """How many models to train as one stack."""
        if device.type != "cuda":  # a stack pays while its weights and tokens stay in the cache
            tokens = subset.tokens * min(1, self._recipe.batch_size / len(subset.rows))
            return max(1, min(8, 4_000_000 // self._trained, int(batch_budget(device) / tokens)))
        unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        free = torch.cuda.mem_get_info(device)[0] + unused
        indexed = 2**23 // subset.tokens  # the host sorts all of a stack's tokens
        return max(1, min(128, indexed, int(0.8 * free) // self._stack_bytes(subset)))
