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
from iaeval_captum.influence.last_layer.base import LastLayerInfluence
from iaeval_captum.influence.last_layer.labels import checked_labels
from iaeval_captum.influence.last_layer.losses import (
    Loss,
    LossFunction,
    is_binary,
    is_cross_entropy,
    value_and_gradient,
)
from iaeval_captum.influence.last_layer.refit import logits_of, refit
from iaeval_captum.influence.last_layer.store import Activations


def divide(values: Tensor | float, lengths: Tensor) -> Tensor:
    """A zero vector has no direction, so its cosine with anything is 0."""
    return torch.where(lengths > 0, values / lengths, 0)


class FeatureSimilarity(LastLayerInfluence):
    """FS: the cosine between the last layer's inputs. It uses neither labels nor a loss."""

    _uses_bias = False
    _uses_training_labels = False

    def _train_coefficients(self, examples: Activations, checkpoint: Any) -> Tensor:
        return self._test_coefficients(examples)

    def _test_coefficients(self, examples: Activations) -> Tensor:
        return divide(1.0, examples.norms[:, None])


class GradientSimilarity(LastLayerInfluence):
    """GS: the cosine between the loss gradients of the last layer's weight and bias."""

    def _train_coefficients(self, examples: Activations, checkpoint: Any) -> Tensor:
        return self._directions(examples, self.loss_fn, "training")

    def _test_coefficients(self, examples: Activations) -> Tensor:
        return self._directions(examples, self.test_loss_fn, "test")

    @staticmethod
    def _directions(examples: Activations, loss_fn: LossFunction | None, role: str) -> Tensor:
        errors = Loss(loss_fn, examples, role).directions()
        errors = divide(errors, errors.abs().amax(1, keepdim=True))  # or squares would underflow
        lengths = (examples.norms.double().square() + examples.bias).sqrt()[:, None]
        return divide(errors, errors.norm(dim=1, keepdim=True) * lengths)


class LastLayerTracIn(LastLayerInfluence):
    """The dot product of the loss gradients of the last layer's weight and bias."""

    def _train_coefficients(self, examples: Activations, checkpoint: Any) -> Tensor:
        return Loss(self.loss_fn, examples, "training").errors()

    def _test_coefficients(self, examples: Activations) -> Tensor:
        return Loss(self.test_loss_fn, examples, "test").errors()


TracIn = LastLayerTracIn


class RepresenterPointSelection(LastLayerInfluence):
    """RPS: each training example's share of the refitted logit of the test label.

    It takes the arguments of the other methods, and two more by keyword.

    Args:
        l2: λ, the weight of the penalty `λ‖W‖²` in the refit.
        targets: What the last layer is refitted to: the `"model"`'s probabilities, or the
            `"labels"`. The default is `"model"`, unless `loss_fn` is not plain cross-entropy.
    """

    def __init__(
        self, *args: Any, l2: float = 0.003, targets: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.l2 = l2
        self.targets = targets or ("model" if is_cross_entropy(self.loss_fn) else "labels")
        self._fits: WeakKeyDictionary[Activations, tuple[Any, Tensor]] = WeakKeyDictionary()
        self._settings()

    @property
    def _uses_training_labels(self) -> bool:  # type: ignore[override]
        return self.targets == "labels"

    def _settings(self) -> Any:
        if not 0 < self.l2 < math.inf:
            raise InputError(f"l2 must be above 0, not {self.l2}.")
        if self.targets not in ("model", "labels"):
            raise InputError(f"targets must be 'model' or 'labels', not {self.targets!r}.")
        if self.targets == "model" and not is_cross_entropy(self.loss_fn):
            raise InputError("targets='model' needs plain cross-entropy; use targets='labels'.")
        return self.loss_fn, self.l2, self.targets

    def _loss(self, examples: Activations) -> Callable[[Tensor], Tensor]:
        if self.targets == "labels" or examples.logits.shape[1] == 1:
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
        labels = checked_labels(examples.labels, classes, "test").reshape(len(examples), -1)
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
