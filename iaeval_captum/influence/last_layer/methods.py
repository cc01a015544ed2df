"""The methods whose score is a product: FS, GS, TracIn and representer point selection."""

import math
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.data import DataLoader

from iaeval_captum.errors import InputError
from iaeval_captum.influence.last_layer.activations import Activations, checked_labels
from iaeval_captum.influence.last_layer.base import LastLayerInfluence
from iaeval_captum.influence.last_layer.losses import (
    Loss,
    is_binary,
    is_cross_entropy,
    value_and_gradient,
)
from iaeval_captum.influence.last_layer.refit import logits_of, refit
from iaeval_captum.influence.precise import LossFunction
from iaeval_captum.models.tasks import Task


def divide(values: Tensor | float, lengths: Tensor) -> Tensor:
    """A zero vector has no direction, so its cosine with anything is 0."""
    return torch.where(lengths > 0, values / lengths, 0)


def _errors(examples: Activations, loss_fn: LossFunction | None, role: str) -> Tensor:
    return Loss(loss_fn, examples, role).errors() if examples.scales is None else examples.scales


class FeatureSimilarity(LastLayerInfluence):
    """FS: the cosine between the last layer's inputs. It uses no loss.

    For a tagger or a generator, it takes their mean over the positions that have a label.
    """

    _per_token = ("tags", "completion", "translation", "record")
    _uses_bias = False
    _uses_training_labels = False

    def _train_coefficients(self, examples: Activations, checkpoint: Any) -> Tensor:
        return self._test_coefficients(examples)

    def _test_coefficients(self, examples: Activations) -> Tensor:
        return divide(1.0, examples.norms[:, None])


class GradientSimilarity(LastLayerInfluence):
    """GS: the cosine between the loss gradients of the last layer's weight and bias.

    For a confident model `p - 1` rounds to zero. That entry of the gradient is rebuilt from the
    other classes in float64, so the direction is right at any logit gap.
    """

    _per_token: tuple[str, ...] = ("tags",)

    def _train_coefficients(self, examples: Activations, checkpoint: Any) -> Tensor:
        return self._directions(examples, self.loss_fn, "training")

    def _test_coefficients(self, examples: Activations) -> Tensor:
        return self._directions(examples, self.test_loss_fn, "test")

    @staticmethod
    def _directions(examples: Activations, loss_fn: LossFunction | None, role: str) -> Tensor:
        if examples.scales is not None:
            return divide(1.0, examples.norms[:, None])
        errors = Loss(loss_fn, examples, role).directions()
        errors = divide(errors, errors.abs().amax(1, keepdim=True))  # or squares would underflow
        lengths = (examples.norms.double().square() + examples.bias).sqrt()[:, None]
        return divide(errors, errors.norm(dim=1, keepdim=True) * lengths)


class LastLayerTracIn(LastLayerInfluence):
    """The dot product of the loss gradients of the last layer's weight and bias."""

    _per_token: tuple[str, ...] = ("tags",)

    def _train_coefficients(self, examples: Activations, checkpoint: Any) -> Tensor:
        return _errors(examples, self.loss_fn, "training")

    def _test_coefficients(self, examples: Activations) -> Tensor:
        return _errors(examples, self.test_loss_fn, "test")


class RepresenterPointSelection(LastLayerInfluence):
    """RPS: each training example's share of the refitted logit of the test label.

    It takes the arguments of the other methods, and two more by keyword. It needs a smooth loss,
    raises an error if the refit does not converge, and ignores `test_loss_fn`. The refit takes
    the plain mean of the examples' losses, so class weights that average far from 1 change the
    strength of `l2`. With one logit and a binary loss, it explains the logit for the positive
    label and its negative for the other; with a regression loss, the output.

    Args:
        l2: λ, the weight of the penalty `λ‖W‖²` in the refit.
        targets: What the last layer is refitted to: the `"model"`'s probabilities, or the
            `"labels"`. The default is `"model"`, unless the loss is not plain cross-entropy.
    """

    def __init__(
        self, *args: Any, l2: float = 0.003, targets: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.l2 = l2
        self.targets = targets or ("model" if self._has_cross_entropy() else "labels")
        self._fits: WeakKeyDictionary[Activations, tuple[Any, Tensor]] = WeakKeyDictionary()
        self._settings()

    def _has_cross_entropy(self) -> bool:
        task = self.store.find_task() if self.loss_fn is None else None
        return is_cross_entropy(self.loss_fn) and (task is None or type(task).losses is Task.losses)

    @property
    def _uses_training_labels(self) -> bool:  # type: ignore[override]
        return self.targets == "labels"

    def _settings(self) -> Any:
        if not 0 < self.l2 < math.inf:
            raise InputError(f"l2 must be above 0, not {self.l2}.")
        if self.targets not in ("model", "labels"):
            raise InputError(f"targets must be 'model' or 'labels', not {self.targets!r}.")
        if self.targets == "model" and not self._has_cross_entropy():
            raise InputError("targets='model' needs plain cross-entropy; use targets='labels'.")
        return super()._settings(), self.l2, self.targets

    def _loss(self, examples: Activations) -> Callable[[Tensor], Tensor]:
        has_own_loss = self.loss_fn is None and examples.task is not None
        if self.targets == "labels" or has_own_loss or examples.logits.shape[1] == 1:
            return Loss(self.loss_fn, examples, "training")
        # Classes go first, where softmax over a few of them is several times faster.
        targets = examples.logits.double().T.softmax(0)
        return lambda logits: -(targets * logits.T.log_softmax(0)).sum()

    def _fit(self, train: Activations) -> Tensor:
        if train not in self._fits or self._fits[train][0] != self._settings():
            self._fits[train] = self._settings(), refit(train, self._loss(train), self.l2)
        return self._fits[train][1]

    def _train_coefficients(self, examples: Activations, checkpoint: Any) -> Tensor:
        train = self._activations(None, checkpoint)
        logits = logits_of(examples, self._fit(train))
        return value_and_gradient(self._loss(examples), logits)[1] / (-2 * self.l2 * len(train))

    def _test_coefficients(self, examples: Activations) -> Tensor:
        classes = examples.logits.shape[1]
        task = examples.task if self.loss_fn is None else None
        labels = checked_labels(examples.labels, classes, "test", task).reshape(len(examples), -1)
        if task is not None and task.data in ("labels", "number"):
            logits = examples.logits.double()
            return value_and_gradient(lambda z: task.outputs(z, labels).sum(), logits)[1]
        if not labels.is_floating_point():
            return F.one_hot(labels[:, 0], classes).double()
        if classes > 1:
            return labels
        if is_binary(self.loss_fn, examples, "test"):  # the negative label is 0 or -1
            return (2 * labels - 1).clamp(min=-1)
        return torch.ones_like(labels)

    def _own_coefficients(self, examples: Activations, as_training: Tensor) -> Tensor:
        return self._test_coefficients(examples)

    def compute_intermediate_quantities(
        self, inputs: Any, aggregate: bool = False, test: bool | None = None
    ) -> Tensor:
        """As for the other methods, but the two sides always differ.

        By default the training set, or a loader over it, gets training vectors, and other
        inputs get test vectors.
        """
        if test is None:
            given, own = (
                data.dataset if isinstance(data, DataLoader) else data
                for data in (inputs, self.store.dataset)
            )
            test = given is not own
        return super().compute_intermediate_quantities(inputs, aggregate, test)

    def refitted_logits(self, inputs: Any) -> Tensor:
        """The refitted layer's logits, (examples, classes): what the scores add up to."""

        def logits(examples: Activations, checkpoint: Any, rate: float) -> Tensor:
            weights = self._fit(self._activations(None, checkpoint))
            return (rate * logits_of(examples, weights)).to(examples.logits)

        return torch.stack(self._by_checkpoint(inputs, logits)).sum(0)
