"""`TracInCP`'s interface for methods that score through the last layer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import reduce
from typing import Any
from weakref import WeakKeyDictionary

import torch
from captum.influence import TracInCPBase
from torch import Tensor, nn
from torch.utils.data import DataLoader

from iaeval_captum.errors import InputError, check_count
from iaeval_captum.influence._captum import KMostInfluentialResults
from iaeval_captum.influence.batches import in_dataset_order
from iaeval_captum.influence.checkpoints import (
    LoadFunction,
    apply_checkpoint,
    check_paths,
    find_checkpoints,
    keeping_weights,
    load_checkpoint,
)
from iaeval_captum.influence.duplicates import Rows, first_twins
from iaeval_captum.influence.last_layer.layer import named_layer
from iaeval_captum.influence.last_layer.losses import LossFunction
from iaeval_captum.influence.last_layer.store import Activations, FeatureStore
from iaeval_captum.measures.ranking import top_k
from iaeval_captum.models.inference import device_of, evaluating

#: The most scores that exist at once while ranking or aggregating.
BLOCK_SCORES = 2**25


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


class LastLayerInfluence(TracInCPBase):
    """A score of the form `(a_t · a_i) (f̃_t · f̃_i)`. Subclasses give the coefficients `a`.

    The arguments are `TracInCP`'s, in its order.

    Args:
        train_dataset: A dataset, a loader, or a `FeatureStore` to share with other methods.
        checkpoints: Files, folders, or a folder of them. `None` means the current weights.
        layers: If given, it must name the last linear layer and no other.
        loss_fn: Cross-entropy by default. Any reduction works.
        sample_wise_grads_per_batch: Has no effect, because no gradient of a weight is built.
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
        final_fc_layer: str | nn.Module | None = None,
    ) -> None:
        layer = named_layer(model, final_fc_layer, layers)
        if not isinstance(train_dataset, FeatureStore):
            train_dataset = FeatureStore(model, train_dataset, layer, batch_size)
        elif train_dataset.model is not model:
            raise InputError("This FeatureStore was made for another model.")
        elif layer not in (None, train_dataset.layer):
            raise InputError("With a FeatureStore, give final_fc_layer to the store.")
        self.model = model
        self.store: FeatureStore = train_dataset
        self.checkpoints = checkpoints
        self.checkpoints_load_func = checkpoints_load_func
        self.loss_fn = loss_fn
        self.test_loss_fn = loss_fn if test_loss_fn is None else test_loss_fn
        self.batch_size = batch_size
        self._prepared: WeakKeyDictionary[Activations, tuple[Any, Rows]] = WeakKeyDictionary()

    @property
    def checkpoints(self) -> list[Any]:
        return self._checkpoints

    @checkpoints.setter
    def checkpoints(self, checkpoints: Any) -> None:
        self._checkpoints = find_checkpoints(checkpoints)

    @property
    def train_dataloader(self) -> DataLoader:
        data = self.store.dataset
        if isinstance(data, DataLoader):
            return in_dataset_order(data)
        return DataLoader(data, self.batch_size or 1)

    @abstractmethod
    def _train_coefficients(self, examples: Activations, checkpoint: Any) -> Tensor:
        """`a` for examples that act as training examples, (examples, any width)."""

    @abstractmethod
    def _test_coefficients(self, examples: Activations) -> Tensor:
        """`a` for examples whose prediction is explained."""

    def _settings(self) -> Any:
        """All that `_train_coefficients` depends on, besides the activations."""
        return self.loss_fn

    def _each_checkpoint(self) -> Generator[tuple[Any, float], None, None]:
        """Load each checkpoint in turn. Closing the iterator restores the model."""
        if self.checkpoints_load_func is load_checkpoint:
            check_paths(self.checkpoints)
        with (
            evaluating(self.model),
            keeping_weights(self.model, self.checkpoints),
            torch.autocast(device_of(self.model).type, enabled=False),
        ):
            for checkpoint in self.checkpoints:
                rate = apply_checkpoint(self.model, checkpoint, self.checkpoints_load_func)
                self.model.eval()  # a load function may have changed the mode
                yield checkpoint, rate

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

    def _blocks(self, inputs: Any, show_progress: bool, aggregate: bool) -> Iterator[Tensor]:
        """The score matrix, a few test examples at a time."""
        if inputs is None:
            raise InputError("influence() needs inputs. For self influence, call self_influence().")
        with closing(self._each_checkpoint()) as loaded:
            terms = [self._term(inputs, *checkpoint, show_progress) for checkpoint in loaded]
        height = max(1, BLOCK_SCORES // len(terms[0].coefficients.matrix))
        blocks = (
            reduce(Tensor.add_, (term.scores(slice(start, start + height)) for term in terms))
            for start in range(0, len(terms[0].test_features), height)
        )
        if not aggregate:
            return blocks
        total: Any = 0
        for block in blocks:
            total += block.sum(0, keepdim=True, dtype=torch.float64)
        return iter([total.to(block.dtype)])

    def _influence(
        self, inputs: Any, show_progress: bool = False, aggregate: bool = False
    ) -> Tensor:
        return torch.cat(list(self._blocks(inputs, show_progress, aggregate)))

    def _get_k_most_influential(
        self,
        inputs: Any,
        k: int = 5,
        proponents: bool = True,
        show_progress: bool = False,
        aggregate: bool = False,
    ) -> KMostInfluentialResults:
        check_count("k", k)
        blocks = self._blocks(inputs, show_progress, aggregate)
        parts = [top_k(block, k, proponents) for block in blocks]
        return KMostInfluentialResults(*map(torch.cat, zip(*parts, strict=True)))

    def influence(
        self,
        inputs: Any,
        k: int | None = None,
        proponents: bool = True,
        show_progress: bool = False,
        aggregate: bool = False,
    ) -> Tensor | KMostInfluentialResults:
        """Each training example's score for each of `inputs`: (test, train).

        With `k`, the indices and scores of the top `k` instead: proponents in descending order,
        or opponents in ascending order. With `aggregate`, one row: the sum over `inputs`.
        """
        if k is None:
            return self._influence(inputs, show_progress, aggregate)
        return self._get_k_most_influential(inputs, k, proponents, show_progress, aggregate)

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
