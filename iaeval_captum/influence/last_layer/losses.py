"""Each example's loss gradient with respect to the logits, in float64."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from iaeval_captum.errors import InputError
from iaeval_captum.influence.last_layer.activations import Activations
from iaeval_captum.influence.precise import LossFunction, Precise

# A logit gap at which a loss has all but saturated, and float64 still tells `p` from 1.
_CONFIDENT = 20.0


def is_cross_entropy(loss_fn: LossFunction | None) -> bool:
    if type(loss_fn) is nn.CrossEntropyLoss:
        return loss_fn.weight is None and loss_fn.label_smoothing == 0 and loss_fn.ignore_index < 0
    return loss_fn is None or loss_fn is F.cross_entropy


def is_binary(loss_fn: LossFunction | None, examples: Activations, role: str) -> bool:
    """Whether a lone logit decides between two classes: then label 1 never pulls it down."""
    ones = torch.ones_like(examples.checked_labels(role))
    loss = Loss(loss_fn, replace(examples, labels=ones), role)
    confident = torch.full_like(examples.logits, _CONFIDENT, dtype=torch.float64)
    return bool((loss.gradient(confident) <= 0).all())


def _own_loss(examples: Activations, role: str) -> LossFunction:
    """The loss that the model was trained with."""
    task = examples.task
    if task is None:
        return F.cross_entropy
    if role == "test" and task.data == "number":
        logits, noise = examples.logits.double(), examples.noise
        labels = examples.checked_labels(role).reshape(logits.shape)
        if (labels.isnan() | torch.isclose(labels, logits, noise, noise)).all():
            # Labelled with its own predictions, a regressor has no loss. Explain the output.
            return lambda logits, labels: -task.outputs(logits, labels)
    return task.losses


class Loss:
    """The sum of the examples' losses as a function of their logits, whatever the reduction."""

    def __init__(self, loss_fn: LossFunction | None, examples: Activations, role: str) -> None:
        classes = examples.logits.shape[1]
        self._loss_fn = _own_loss(examples, role) if loss_fn is None else loss_fn
        if is_cross_entropy(self._loss_fn) and classes == 1:
            raise InputError(
                "Cross-entropy needs two logits or more. For one logit, pass loss_fn, such as "
                "torch.nn.BCEWithLogitsLoss()."
            )
        if loss_fn is not None:  # the caller's loss decides what a label may be
            examples = replace(examples, task=None)
        self._labels = examples.checked_labels(role)
        self._tail, self._flat = examples.tail, examples.flat
        self._logits = examples.logits.double()
        self._mild = self._logits.tanh() / 4  # logits at which no usual loss is flat
        outputs = self._outputs(self._mild)
        if classes == 1 and outputs.shape != self._labels.shape:
            self._refuse_broadcasting(outputs)
        # Two rows at least, because `squeeze()` changes the meaning of one.
        once, twice = (
            self._total(torch.cat([outputs] * copies), torch.cat([self._labels] * copies))
            for copies in (2, 4)
        )
        is_mean = (twice - once).abs() < (twice - 2 * once).abs()
        self._scale = len(outputs) if is_mean else 1

    def _refuse_broadcasting(self, outputs: Tensor) -> None:
        """A column minus a flat list pairs every output with every label."""
        low, high = int(self._labels.argmin()), int(self._labels.argmax())
        pair = outputs.new_tensor([0.25, 0.75]).reshape(2, *outputs.shape[1:])
        labels = self._labels[[low, high]]
        mixed, first, second = (
            self._total(pair[rows], labels[rows]) for rows in ([0, 1], [0, 0], [1, 1])
        )
        if not torch.isclose(2 * mixed, first + second, rtol=1e-9, equal_nan=True):
            raise InputError(
                f"loss_fn mixes examples: it gets outputs of shape {tuple(outputs.shape)} and "
                f"labels of shape {tuple(self._labels.shape)}. Give them the same shape."
            )

    def _outputs(self, logits: Tensor) -> Tensor:
        """What the model would return, in its own shape."""
        outputs = logits if self._tail is None else self._tail(logits)
        return outputs[:, 0] if self._flat else outputs

    def _total(self, outputs: Tensor, labels: Tensor) -> Tensor:
        with Precise():
            return self._loss_fn(outputs, labels).sum()

    def __call__(self, logits: Tensor) -> Tensor:
        return self._total(self._outputs(logits), self._labels) * self._scale

    def directions(self) -> Tensor:
        """Each example's gradient at its own logits, up to a positive factor.

        A loss on softmax probabilities has a gradient that sums to zero over the classes. Its
        top class's entry, `p - 1`, is lost to rounding, so it is rebuilt from the others. Where
        the whole gradient is lost, a smaller gap gives the same direction.
        """
        logits = self._logits
        if logits.shape[1] == 1:
            errors = self.gradient(logits)
            lost = (errors == 0) & (self._labels.reshape(-1, 1).abs() <= 1)
            return torch.where(lost, self.gradient(logits.clamp(-_CONFIDENT, _CONFIDENT)), errors)
        if not self.ignores_shifts():
            return self.gradient(logits)
        top = logits.topk(2, dim=1)
        winners = top.indices[:, :1]
        softer = logits.scatter(
            1, winners, top.values[:, :1].minimum(top.values[:, 1:] + _CONFIDENT)
        )
        errors, spare = (self.gradient(at).scatter(1, winners, 0.0) for at in (logits, softer))
        errors = torch.where(errors.abs().amax(1, keepdim=True) < 1e-280, spare, errors)
        return self._rebuilt(errors)

    def errors(self) -> Tensor:
        """Each example's gradient at its own logits, at its true size."""
        errors = self.gradient(self._logits)
        return self._rebuilt(errors) if self.ignores_shifts() else errors

    def curvatures(self) -> Tensor:
        """Each example's Hessian at its own logits, (examples, classes, classes)."""
        with torch.enable_grad():
            logits = self._logits.detach().requires_grad_()
            (errors,) = torch.autograd.grad(self(logits), logits, create_graph=True)
            # Adding zero keeps the graph of a loss whose gradient is constant.
            totals = (errors + 0 * logits).sum(0)
            rows = [torch.autograd.grad(total, logits, retain_graph=True)[0] for total in totals]
        return torch.stack(rows, dim=1)

    def ignores_shifts(self) -> bool:
        """Whether adding one number to all logits changes nothing, as under a softmax."""
        mild = self.gradient(self._mild)
        return mild.shape[1] > 1 and bool(mild.sum(1).abs().max() <= 1e-9 * mild.abs().max())

    def _rebuilt(self, errors: Tensor) -> Tensor:
        winners = self._logits.topk(2, dim=1).indices[:, :1]
        others = errors.scatter(1, winners, 0.0)
        return others.scatter(1, winners, -others.sum(1, keepdim=True))

    def gradient(self, logits: Tensor) -> Tensor:
        errors = value_and_gradient(self, logits)[1]
        broken = ~errors.isfinite().all(1)
        if broken.any():
            row = int(broken.nonzero()[0])
            raise InputError(f"The loss has no finite gradient at example {row}.")
        return errors


def value_and_gradient(loss: Callable[[Tensor], Tensor], logits: Tensor) -> tuple[Tensor, Tensor]:
    with torch.enable_grad():
        logits = logits.detach().requires_grad_()
        value = loss(logits)
        return value.detach(), torch.autograd.grad(value, logits)[0]
