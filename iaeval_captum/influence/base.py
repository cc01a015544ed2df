"""The interface of Captum's `TracInCP`, which every influence method has."""

from abc import abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any

import torch
from captum.influence import TracInCPBase
from captum.influence._utils.common import KMostInfluentialResults
from torch import Tensor, nn
from torch.utils.data import DataLoader

from iaeval_captum.errors import InputError, check_count
from iaeval_captum.influence.batches import TrainingSet, in_dataset_order
from iaeval_captum.influence.checkpoints import (
    LoadFunction,
    apply_checkpoint,
    check_paths,
    find_checkpoints,
    keeping_weights,
    load_checkpoint,
)
from iaeval_captum.influence.precise import LossFunction as LossFunction
from iaeval_captum.measures.ranking import top_k
from iaeval_captum.models.inference import device_of, evaluating, float64
from iaeval_captum.runtime.cache import Cache

#: The most scores that exist at once while ranking or aggregating.
BLOCK_SCORES = 2**25


def row_blocks(tests: int, train: int) -> Iterator[slice]:
    """The test examples whose scores are computed at once."""
    height = max(1, BLOCK_SCORES // train)
    return (slice(start, start + height) for start in range(0, tests, height))


class Influence(TracInCPBase):
    """Scores of training examples for test examples. Subclasses give `_score_blocks`.

    The arguments are `TracInCP`'s, in its order, and `task`.

    Args:
        train_dataset: A dataset, a loader, or a `FeatureStore` to share with other methods.
        checkpoints: Files, folders, or a folder of them. `None` means the current weights.
        checkpoints_load_func: `(model, checkpoint) -> learning rate`. A result that is not a
            number counts as 1.
        layers: The names of the layers whose gradients count.
        loss_fn: `(outputs, labels) -> loss`, with any reduction. By default, the model's own.
        batch_size: The most examples in a forward pass. A batch that a GPU cannot hold is halved.
        test_loss_fn: The loss of test examples, if it is not `loss_fn`.
        sample_wise_grads_per_batch: Has no effect.
        task: The model's `Task`. By default it follows from the model's class.
    """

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
    ) -> None:
        if batch_size is not None:
            check_count("batch_size", batch_size)
        if not isinstance(train_dataset, TrainingSet):
            train_dataset = TrainingSet(model, train_dataset)
        elif train_dataset.model is not model:
            raise InputError("This FeatureStore was made for another model.")
        self.model = model
        #: The training examples, also where they came in a `FeatureStore`.
        self.dataset: Any = train_dataset.dataset
        #: That store's cache, or else one that keeps nothing.
        self.cache: Cache = train_dataset.cache
        self.task = train_dataset.task if task is None else task
        self.checkpoints = checkpoints
        self.checkpoints_load_func = checkpoints_load_func
        self.layers = layers
        self.loss_fn = loss_fn
        self.test_loss_fn = loss_fn if test_loss_fn is None else test_loss_fn
        self.batch_size = batch_size

    @property
    def checkpoints(self) -> list[Any]:
        return self._checkpoints

    @checkpoints.setter
    def checkpoints(self, checkpoints: Any) -> None:
        self._checkpoints = find_checkpoints(checkpoints)

    @property
    def train_dataloader(self) -> DataLoader:
        if isinstance(self.dataset, DataLoader):
            return in_dataset_order(self.dataset)
        return DataLoader(self.dataset, self.batch_size or 1)

    @abstractmethod
    def _score_blocks(self, inputs: Any, show_progress: bool) -> Iterable[Tensor]:
        """The score matrix, (test, train), a few test examples at a time: see `row_blocks`."""

    @abstractmethod
    def self_influence(
        self,
        inputs: Any = None,
        show_progress: bool = False,
        outer_loop_by_checkpoints: bool = False,
    ) -> Tensor:
        """Each example's score for itself; by default, for the training set."""

    @abstractmethod
    def compute_intermediate_quantities(self, inputs: Any, aggregate: bool = False) -> Tensor:
        """One vector an example, such that influence is the dot product of two vectors."""

    def _each_checkpoint(self) -> Generator[tuple[Any, float], None, None]:
        """Load each checkpoint in turn, and give it with its learning rate.

        Meanwhile dropout, gradients and autocast are off. Closing the iterator restores the model.
        """
        if self.checkpoints_load_func is load_checkpoint:
            check_paths(self.checkpoints)
        with (
            evaluating(self.model),
            keeping_weights(self.model, self.checkpoints),
            torch.autocast(device_of(self.model).type, enabled=False),
        ):
            for checkpoint in self.checkpoints:
                rate = apply_checkpoint(self.model, checkpoint, self.checkpoints_load_func)
                if checkpoint is not None:
                    self.model.eval()  # a load function may have changed the mode
                yield checkpoint, rate

    def _blocks(
        self, inputs: Any, show_progress: bool, aggregate: bool
    ) -> Generator[Tensor, None, None]:
        if inputs is None:
            raise InputError("influence() needs inputs. For self influence, call self_influence().")
        blocks = self._score_blocks(inputs, show_progress)
        if not aggregate:
            yield from blocks
            return
        total: Any = 0
        for block in blocks:
            total += float64(block).sum(0, keepdim=True)
        yield total.to(block)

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
        with closing(self._blocks(inputs, show_progress, aggregate)) as blocks:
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
