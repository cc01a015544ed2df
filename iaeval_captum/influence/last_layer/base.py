"""What the methods that score through the last layer share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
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
from iaeval_captum.influence.duplicates import Rows, first_copies
from iaeval_captum.influence.last_layer.activations import Activations
from iaeval_captum.influence.last_layer.layer import named_layer
from iaeval_captum.influence.last_layer.store import FeatureStore
from iaeval_captum.models.identity import fingerprint
from iaeval_captum.models.inference import halving
from iaeval_captum.models.tasks import task_of
from iaeval_captum.models.tasks.tagging import PerToken


def narrowed(values: Tensor, like: Tensor, least: float = 1e-15) -> Tensor:
    """`values` in the precision of `like`, or in float64 if some are under `least` but not 0.

    A confident prediction's gradient is so small that its products underflow in float32.
    """
    sizes = values.abs()
    return values.double() if ((sizes > 0) & (sizes < least)).any() else values.to(like)


def _added(total: Tensor, scores: Tensor) -> Tensor:
    return total.add_(scores) if total.dtype == scores.dtype else total + scores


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
            return self.coefficients.dot(self.test_coefficients[rows]).mul_(scores)


class LastLayerInfluence(Influence):
    """A score of the form `(a_t · a_i) (f̃_t · f̃_i)`. Subclasses give the coefficients `a`.

    It takes the arguments of `Influence`, and one more by keyword.

    Args:
        layers: If given, it must name the last linear layer and no other.
        final_fc_layer: The last linear layer or its name. By default it is found.
    """

    _uses_bias = True
    _uses_training_labels = True
    #: What it has a meaning for among models that predict at each position, as `Task.data`.
    _per_token: tuple[str, ...] = ()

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
        elif task is not None and train_dataset.model is model:
            shared, own = train_dataset.find_task(), task_of(model, task)
            if shared is None or shared.identity() != own.identity():
                raise InputError("With a FeatureStore, give the task to the store.")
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
        self._check_task()
        self._prepared: WeakKeyDictionary[Activations, tuple[Any, Rows]] = WeakKeyDictionary()

    def _check_task(self) -> None:
        task = self.store.find_task()
        if not isinstance(task, PerToken):
            return
        method = type(self).__name__
        if task.data not in self._per_token:
            raise InputError(
                f"{method} cannot score a {task.name} model, which predicts at each position. Use "
                "kernel or tracin."
            )
        is_own = self.test_loss_fn is None and type(task).losses is PerToken.losses
        if self._uses_training_labels and not is_own:
            raise InputError(f"{method} takes a tagger's stock loss only. Use tracin.")

    def _each_checkpoint(self) -> Generator[tuple[Any, float], None, None]:
        with closing(super()._each_checkpoint()) as loaded:
            for checkpoint, rate in loaded:
                with self.store.refreshed(checkpoint):
                    yield checkpoint, rate

    @abstractmethod
    def _train_coefficients(self, examples: Activations, checkpoint: Any) -> Tensor:
        """`a` for examples that act as training examples, (examples, any width)."""

    @abstractmethod
    def _test_coefficients(self, examples: Activations) -> Tensor:
        """`a` for examples whose prediction is explained."""

    def _settings(self) -> Any:
        """All that `_train_coefficients` depends on, besides the activations."""
        return self.loss_fn, isinstance(self.loss_fn, nn.Module) and fingerprint(self.loss_fn)

    def _activations(
        self, inputs: Any, checkpoint: Any, show_progress: bool = False
    ) -> Activations:
        if inputs is None or inputs is self.store.dataset:
            return self.store.training(checkpoint, show_progress, self._uses_training_labels)
        return self.store.extract(inputs, "test", show_progress, self._uses_training_labels)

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
        test_coefficients = narrowed(self._test_coefficients(test) * rate, test.features)
        train = self._activations(None, checkpoint, show_progress)
        if train not in self._prepared or self._prepared[train][0] != self._settings():
            matrix = narrowed(
                self._train_coefficients(train, checkpoint), train.features
            ).contiguous()
            self._prepared[train] = (
                self._settings(),
                Rows(matrix, first_copies(matrix, train.firsts)),
            )
        return _Product(
            test.features,
            self._prepared[train][1],
            test_coefficients,
            Rows(train.features, train.firsts),
            train.bias and self._uses_bias,
        )

    def _score_blocks(self, inputs: Any, show_progress: bool) -> Iterator[Tensor]:
        with closing(self._each_checkpoint()) as loaded:
            terms = [self._term(inputs, *checkpoint, show_progress) for checkpoint in loaded]

        def scores(rows: range) -> Tensor:
            return reduce(_added, (term.scores(slice(rows.start, rows.stop)) for term in terms))

        tests = range(len(terms[0].test_features))
        for rows in row_blocks(len(tests), len(terms[0].coefficients.matrix)):
            yield from (block for _, block in halving(scores, tests[rows]))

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
        return narrowed(rate * products * squares, squares, 1e-30)

    def _own_coefficients(self, examples: Activations, as_training: Tensor) -> Tensor:
        """The test side of self influence. As in `TracInCP`, it ignores `test_loss_fn`."""
        return as_training

    def compute_intermediate_quantities(
        self, inputs: Any, aggregate: bool = False, test: bool = False
    ) -> Tensor:
        """One vector an example, such that influence is the dot product of two vectors.

        They are scaled by the square root of the learning rate. `test` gives the vectors of test
        examples, which differ with a `test_loss_fn` or `relatif`. With `aggregate`, one row: the
        sum over `inputs`.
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
        coefficients = narrowed(coefficients, examples.features)
        rule, height = ("nc,nd->cd", 1) if aggregate else ("nc,nd->ncd", len(examples))
        parts = [
            torch.einsum(rule, coefficients, examples.features.to(coefficients)).reshape(height, -1)
        ]
        if examples.bias and self._uses_bias:
            parts.append(coefficients.sum(0, keepdim=True) if aggregate else coefficients)
        return torch.cat(parts, dim=1)
