"""What the methods over all weights share: fresh examples, and batches of their gradients."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor, nn
from torch.utils.data import Subset

from iaeval_captum.errors import InputError
from iaeval_captum.influence.base import Influence
from iaeval_captum.influence.batches import unwrapped
from iaeval_captum.influence.whole_model.examples import Examples, read_examples
from iaeval_captum.influence.whole_model.gradients import Factors, Gradients, trainable_weights
from iaeval_captum.influence.whole_model.linearised import linearised
from iaeval_captum.influence.whole_model.objectives import Objective, PerExample
from iaeval_captum.influence.whole_model.vocabulary import (
    can_skip,
    fixed,
    of_labels,
    vocabulary_head,
)
from iaeval_captum.models.identity import state_hash
from iaeval_captum.models.inference import halving
from iaeval_captum.models.products import frozen_products
from iaeval_captum.models.tasks import Task, find_task, task_of, wrapped_task


@dataclass(frozen=True)
class GradientBatch:
    """Some `rows` of the examples. Each one's gradient is `sizes` times that of its `factors`."""

    rows: np.ndarray
    factors: list[Factors]
    sizes: Tensor
    #: The numbers that were differentiated.
    values: Tensor


class Backpropagation:
    """Runs examples through a model and back. The model must be in evaluation mode.

    With `is_precise`, the gradient at the logits is taken in float64. Weights that cannot be
    batched are left out if they are less than the share `negligible` of all.
    """

    def __init__(
        self,
        model: nn.Module,
        layers: Any,
        batch_size: int | None,
        *,
        is_linearised: bool = False,
        is_precise: bool = False,
        negligible: float = 0.0,
    ) -> None:
        self.model, self._layers = model, layers
        self._batch_size, self._is_linearised = batch_size, is_linearised
        self._is_precise, self._negligible = is_precise, negligible
        self._head = vocabulary_head(model) if is_linearised and not layers else None
        self._skips_head = False
        self.shapes = self._gradients().shapes
        self.tied = self._gradients().tied()
        self._irregular: list[str] | None = None

    def _gradients(self) -> Gradients:
        return Gradients(self.model, trainable_weights(self.model, self._layers), self._head)

    def _run(self, objective: Objective, is_frozen: bool = False) -> Tensor:
        """With `is_frozen`, autograd will not be asked for any weight's gradient."""
        with (
            frozen_products(self.model) if is_frozen else nullcontext(),
            linearised(self.model) if self._is_linearised else nullcontext(),
            fixed(self._head, self._skips_head),
        ):
            logits, labels = objective.examples.run(self.model)
        if self._head and self._skips_head:
            logits = of_labels(logits, self._head, objective.examples.task, labels)
        return objective(logits, labels)

    def prepare(self, examples: Examples, function: PerExample) -> None:
        """Find, on a few short examples, the weights that cannot be batched."""
        if self._irregular is None:
            shortest = examples.take(np.lexsort((examples.keys, examples.lengths))[:3])
            rows = next(shortest.batches(self.model, None))
            # A lone row is doubled, because it cannot show whether examples are kept apart.
            probe, gradients = shortest.take(np.resize(rows, max(2, len(rows)))), self._gradients()
            if probe.runs_alone(self.model):
                probe = probe.take([0])
            if self._head and not self._is_precise:  # a caller's own loss needs all the logits
                self._skips_head = can_skip(self.model, self._head, probe.take([0]))
            gradients.check(
                partial(self._run, Objective(function, probe, self._is_precise)), len(probe)
            )
            self._irregular = gradients.irregular

    def batches(self, examples: Examples, function: PerExample) -> Iterator[GradientBatch]:
        """The gradients of `function` for all the examples, in no fixed order."""
        self.prepare(examples, function)
        gradients = self._gradients()
        gradients.irregular = self._irregular or []
        sizes = {name: height * width for name, (height, width) in self.shapes.items()}
        if sum(map(sizes.__getitem__, gradients.irregular)) < self._negligible * sum(
            sizes.values()
        ):
            for name in gradients.irregular:
                del gradients.weights[name]
            gradients.irregular = []

        def run(rows: np.ndarray) -> GradientBatch:
            objective = Objective(function, examples.take(rows), self._is_precise)
            work = partial(self._run, objective, is_frozen=not gradients.irregular)
            factors = list(gradients.factors(work, len(rows)))
            return GradientBatch(rows, factors, objective.sizes, objective.values)

        for rows in examples.batches(self.model, 1 if gradients.irregular else self._batch_size):
            yield from (batch for _, batch in halving(run, rows))


def check_finite(values: Tensor, role: str, rows: np.ndarray | None = None) -> None:
    """`values` has a row for each example, or for each of `rows`."""
    broken = ~values.isfinite().reshape(len(values), -1).all(1)
    if broken.any():
        row = int(broken.nonzero()[0])
        raise InputError(
            f"The model gives NaN or infinity for {role} example "
            f"{row if rows is None else rows[row]}."
        )


class WholeModelInfluence(Influence):
    """A method that reads its training set as separate examples."""

    _read: tuple[Any, Examples] | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.loss_fn is None and self._task() is None and (inner := wrapped_task(self.model)):
            self.loss_fn, self.test_loss_fn = inner.losses, self.test_loss_fn or inner.losses

    def _task(self) -> Task | None:
        """`None` for a model of no known task, which runs on its batches as they are."""
        return find_task(self.model) if self.task is None else task_of(self.model, self.task)

    def _training(self) -> Examples:
        """The training examples, read again whenever they have changed."""
        task, data = self._task(), self.dataset
        known = task and task.identity()
        if self._read is None or self._read[0] != (state_hash(data), known):
            if isinstance(data, list):  # of examples, as Captum takes it; not one batch
                data = Subset(data, range(len(data)))  # type: ignore[arg-type]
            examples = read_examples(data, unwrapped(self.model), task, "training")
            self._read = (state_hash(self.dataset), known), examples  # reading changes a stream
        return self._read[1]

    def _examples(self, inputs: Any) -> Examples:
        if inputs is None or inputs is self.dataset:
            return self._training()
        return read_examples(inputs, unwrapped(self.model), self._task(), "test")

    def self_influence(self, *args: Any, **kwargs: Any) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} has no self influence.")

    def compute_intermediate_quantities(self, inputs: Any, aggregate: bool = False) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} has no vector for an example.")
