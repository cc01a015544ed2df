"""What the methods that score through the last layer share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import reduce
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from iaeval_captum.errors import InputError
from iaeval_captum.influence.base import BLOCK_SCORES as BLOCK_SCORES
from iaeval_captum.influence.base import Influence, LossFunction, row_blocks
from iaeval_captum.influence.checkpoints import LoadFunction, load_checkpoint
from iaeval_captum.influence.duplicates import Rows, first_twins
from iaeval_captum.influence.last_layer.layer import named_layer
from iaeval_captum.influence.last_layer.store import Activations, FeatureStore


@dataclass(frozen=True)
class Term(ABC):
    """One checkpoint's share of the scores. `coefficients` has a row for each training example."""

    test_features: Tensor
    coefficients: Rows

    @abstractmethod
    def scores(self, rows: slice) -> Tensor:
        """For these test examples."""


@dataclass(frozen=True)
class _Product(Term):
    test_coefficients: Tensor
    features: Rows
    bias: bool

    def scores(self, rows: slice) -> Tensor:
        with torch.autocast(self.test_features.device.type, enabled=False):
            scores = self.features.dot(self.test_features[rows])
            if self.bias:
                scores += 1
            return scores.mul_(self.coefficients.dot(self.test_coefficients[rows]))


class LastLayerInfluence(Influence):
    """A score of the form `(a_t · a_i) (f̃_t · f̃_i)`. Subclasses give the coefficients `a`.

    It takes the arguments of `Influence`, and one more by keyword.

    Args:
        layers: If given, it must name the last linear layer and no other.
        final_fc_layer: The last linear layer or its name. By default it is found.
    """

    _uses_bias = True
    _uses_training_labels = True

    def __init__(
        self,
        model: nn.Module,
        train_dataset: Any,
        checkpoints: Any = None,
        checkpoints_load_func: LoadFunction = load_checkpoint,
        layers: Sequence[str] | None = None,
        loss_fn: LossFunction | None = None,
        batch_size: int | None = None,
        test_loss_fn: LossFunction | None = None,
        sample_wise_grads_per_batch: bool = False,
        *,
        task: Any = None,
        final_fc_layer: str | nn.Module | None = None,
    ) -> None:
        layer = named_layer(model, final_fc_layer, layers)
        if not isinstance(train_dataset, FeatureStore):
            train_dataset = FeatureStore(model, train_dataset, layer, batch_size, task=task)
        super().__init__(
            model,
            train_dataset,
            checkpoints,
            checkpoints_load_func,
            layers,
            loss_fn,
            batch_size,
            test_loss_fn,
            task=task,
        )
        if layer not in (None, train_dataset.layer):
            raise InputError("With a FeatureStore, give final_fc_layer to the store.")
        self.store: FeatureStore = train_dataset
        self._prepared: WeakKeyDictionary[Activations, tuple[Any, Rows]] = WeakKeyDictionary()

    @abstractmethod
    def _train_coefficients(self, examples: Activations, checkpoint: Any) -> Tensor:
        """`a` for examples that act as training examples, (examples, any width)."""

    @abstractmethod
    def _test_coefficients(self, examples: Activations) -> Tensor:
        """`a` for examples whose prediction is explained."""

    def _settings(self) -> Any:
        """All that `_train_coefficients` depends on, besides the activations."""
        return self.loss_fn

    def _activations(
        self, inputs: Any, checkpoint: Any, show_progress: bool = False
    ) -> Activations:
        if inputs is None or inputs is self.store.dataset:
            return self.store.training(checkpoint, show_progress, self._uses_training_labels)
        return self.store.extract(inputs, "test", show_progress)

    def _by_checkpoint(
        self,
        inputs: Any,
        compute: Callable[[Activations, Any, float], Tensor],
        show_progress: bool = False,
    ) -> list[Tensor]:
        """What `compute` makes of the inputs' activations, each checkpoint and its rate."""
        with closing(self._each_checkpoint()) as loaded:
            return [
                compute(self._activations(inputs, checkpoint, show_progress), checkpoint, rate)
                for checkpoint, rate in loaded
            ]

    def _term(self, inputs: Any, checkpoint: Any, rate: float, show_progress: bool) -> Term:
        # The test side goes first, so that its faults show before the long pass.
        test = self._activations(inputs, checkpoint, show_progress)
        test_coefficients = (self._test_coefficients(test) * rate).to(test.features)
        train = self._activations(None, checkpoint, show_progress)
        if train not in self._prepared or self._prepared[train][0] != self._settings():
            matrix = self._train_coefficients(train, checkpoint).to(train.features).contiguous()
            self._prepared[train] = self._settings(), Rows(matrix, first_twins(matrix, train.twins))
        return _Product(
            test.features,
            self._prepared[train][1],
            test_coefficients,
            Rows(train.features, train.twins),
            train.bias and self._uses_bias,
        )

    def _score_blocks(self, inputs: Any, show_progress: bool) -> Iterator[Tensor]:
        with closing(self._each_checkpoint()) as loaded:
            terms = [self._term(inputs, *checkpoint, show_progress) for checkpoint in loaded]
        for rows in row_blocks(len(terms[0].test_features), len(terms[0].coefficients.matrix)):
            yield reduce(Tensor.add_, (term.scores(rows) for term in terms))

    def self_influence(
        self,
        inputs: Any = None,
        show_progress: bool = False,
        outer_loop_by_checkpoints: bool = False,
    ) -> Tensor:
        """Each example's score for itself; by default, for the training set.

        Checkpoints are always the outer loop, whatever `outer_loop_by_checkpoints` says.
        """
        return torch.stack(self._by_checkpoint(inputs, self._own_scores, show_progress)).sum(0)

    def _own_scores(self, examples: Activations, checkpoint: Any, rate: float) -> Tensor:
        coefficients = self._train_coefficients(examples, checkpoint)
        products = (coefficients * self._own_coefficients(examples, coefficients)).sum(1)
        squares = examples.norms.square() + (examples.bias and self._uses_bias)
        return (rate * products * squares).to(squares)

    def _own_coefficients(self, examples: Activations, as_training: Tensor) -> Tensor:
        """The test side of self influence. As in `TracInCP`, it ignores `test_loss_fn`."""
        return as_training

    def compute_intermediate_quantities(
        self, inputs: Any, aggregate: bool = False, test: bool = False
    ) -> Tensor:
        """One vector an example, such that influence is the dot product of two vectors.

        `test` gives the vectors of test examples, for when the two sides differ. With
        `aggregate`, one row: the sum over `inputs`.
        """

        def vectors(examples: Activations, checkpoint: Any, rate: float) -> Tensor:
            if test:
                coefficients = self._test_coefficients(examples)
            else:
                coefficients = self._train_coefficients(examples, checkpoint)
            return self._vectors(examples, checkpoint, coefficients * rate**0.5, aggregate)

        return torch.cat(self._by_checkpoint(inputs, vectors), dim=1)

    def _vectors(
        self, examples: Activations, checkpoint: Any, coefficients: Tensor, aggregate: bool
    ) -> Tensor:
        coefficients = coefficients.to(examples.features)
        rule, height = ("nc,nd->cd", 1) if aggregate else ("nc,nd->ncd", len(examples))
        parts = [torch.einsum(rule, coefficients, examples.features).reshape(height, -1)]
        if examples.bias and self._uses_bias:
            parts.append(coefficients.sum(0, keepdim=True) if aggregate else coefficients)
        return torch.cat(parts, dim=1)
