"""The numbers whose gradients the methods take: losses, and the explained outputs."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn import functional as F

from iaeval_captum.errors import InputError
from iaeval_captum.influence.base import LossFunction
from iaeval_captum.influence.last_layer.losses import is_cross_entropy, value_and_gradient
from iaeval_captum.influence.precise import Precise
from iaeval_captum.influence.whole_model.examples import Examples
from iaeval_captum.models.inference import float64, widen
from iaeval_captum.models.tasks import Task
from iaeval_captum.models.tasks.base import log_odds

#: From a batch's logits and labels to one number for each example.
PerExample = Callable[[Tensor, Tensor], Tensor]


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    if logits.ndim < 2 or logits.shape[1] < 2:
        raise InputError(
            "Cross-entropy needs two logits or more. For one logit, pass loss_fn, such as "
            "torch.nn.BCEWithLogitsLoss()."
        )
    if logits.ndim > 2 or labels.numel() != len(labels):
        losses = F.cross_entropy(logits, labels, reduction="none")
        return losses.reshape(len(labels), -1).mean(1)
    # In this form, a confident prediction's gradient keeps the digits that `p - 1` loses.
    return -F.logsigmoid(log_odds(logits, labels.reshape(-1).long()))


def loss_of(task: Task | None, loss_fn: LossFunction | None) -> PerExample:
    """The caller's loss, whatever its reduction, or else the model's own."""
    is_plain = task is None or type(task).losses is Task.losses
    if is_plain and is_cross_entropy(loss_fn):
        return cross_entropy
    if loss_fn is None and task is not None:
        return task.losses

    def each(logits: Tensor, labels: Tensor) -> Tensor:
        assert loss_fn is not None
        with Precise():
            rows = zip(logits.split(1), labels.split(1), strict=True)
            return torch.stack([loss_fn(*row).sum() for row in rows])

    return each


@dataclass
class Objective:
    """`function` of a batch of `examples`, which keeps each gradient's size apart.

    Backpropagation starts from a gradient of length 1 at the logits, so that nothing underflows
    for a confident prediction. After a call, `sizes` holds the true lengths, and `values` the
    function's own.
    """

    function: PerExample
    examples: Examples
    is_precise: bool
    sizes: Tensor = field(init=False)
    values: Tensor = field(init=False)

    def __call__(self, logits: Tensor, labels: Tensor) -> Tensor:
        task, convert = self.examples.task, float64 if self.is_precise else widen
        if task is not None and task.explains == "log-likelihood":  # too many logits for float64
            self.sizes = convert(torch.ones(len(logits), device=logits.device))
            values = self.function(widen(logits), labels)
            self.values = values.detach()
            return values
        precise = convert(logits.detach())
        labels = labels.to(precise.device)
        labels = labels.to(precise.dtype) if labels.is_floating_point() else labels

        def total(at: Tensor) -> Tensor:
            values = self.function(at, labels)
            self.values = values.detach()
            return values.sum()

        slopes = value_and_gradient(total, precise)[1]
        slopes = slopes.reshape(len(logits), -1)
        largest = slopes.abs().amax(1, keepdim=True)
        slopes = slopes / largest.where(largest != 0, 1)  # or the squares would underflow
        lengths = slopes.norm(dim=1, keepdim=True)
        self.sizes = (largest * lengths)[:, 0]
        directions = (slopes / lengths.clamp(min=1)).to(widen(logits).dtype).to(logits.device)
        return (logits.reshape(len(logits), -1) * directions).sum(1)
