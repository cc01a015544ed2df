"""Scores from an influence object that the user built, in the batch layout that it expects."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from captum.influence import SimilarityInfluence
from torch import Tensor

from iaeval_captum.errors import InputError
from iaeval_captum.influence.base import Influence
from iaeval_captum.influence.batches import in_dataset_order
from iaeval_captum.influence.checkpoints import keeping_weights
from iaeval_captum.models.inference import device_of, evaluating
from iaeval_captum.models.tasks import Example, Record
from iaeval_captum.models.trained import TrainedModel

Layout = Callable[[dict[str, Tensor]], Any]

_ADVICE = "Pass a function (texts, predicted_labels) -> scores, or a score matrix, instead."


def _layout(batch: Any, first: dict[str, Tensor], name: str) -> Layout:
    """How to arrange a tokenizer's columns like `batch`, whose first example is `first`."""
    if isinstance(batch, Mapping):
        known = {key: _layout(batch[key], first, name) for key in batch if key in first}
        return lambda columns: {key: part(columns) for key, part in known.items()}
    if isinstance(batch, tuple | list):
        parts = [_layout(item, first, name) for item in batch]
        return lambda columns: tuple(part(columns) for part in parts)
    if isinstance(batch, Tensor) and batch.ndim == 2:
        # The last token differs where one side was cut short.
        span = min(batch.shape[1], first["input_ids"].shape[1]) - 1
        for key, column in first.items():
            if batch[0, :span].tolist() == column[0, :span].tolist():
                return lambda columns: columns[key].to(batch.dtype)
    raise InputError(
        f"The first training example of the method {name!r} is not the tokenised first example "
        f"of the training data. {_ADVICE}"
    )


class CaptumScores:
    """Calls `influence` with dropout off, and leaves the object's model as it was."""

    def __init__(self, name: str, method: Any, trained: TrainedModel, record: Record) -> None:
        self._method, self._trained = method, trained
        self._is_similarity = isinstance(method, SimilarityInfluence)
        self._model = method.module if self._is_similarity else method.model
        self._layout: Layout | None = None
        first = trained.task.collate(trained.encode([record]), None)
        del first["labels"]
        if isinstance(method, Influence) and hasattr(self._model, "base_model"):
            return  # it reads a tokenised dataset
        if self._is_similarity:
            if len(method.layers) != 1:
                raise InputError(f"The method {name!r} must compare one layer. {_ADVICE}")
            batch = torch.utils.data.default_collate([method.influence_src_dataset[0]])
            self._layout = _layout(batch[0] if isinstance(batch, list) else batch, first, name)
            return
        loader = getattr(method, "train_dataloader", None)
        if loader is None:
            raise InputError(f"The method {name!r} has no train_dataloader. {_ADVICE}")
        ordered = in_dataset_order(loader)
        if ordered is not loader and not isinstance(method, Influence):
            raise InputError(f"The loader of the method {name!r} shuffles or drops examples.")
        batch = next(iter(ordered))
        if not isinstance(batch, tuple | list):
            raise InputError(f"The batches of the method {name!r} are not tuples. {_ADVICE}")
        self._layout = _layout(batch[:-1], first, name)

    def __call__(self, examples: Sequence[Example]) -> Any:
        trained = self._trained
        if self._layout is None:
            return self._method.influence(trained.dataset(examples))
        batch = trained.task.collate(examples, trained.tokenizer.pad_token_id)
        columns = {key: column.to(device_of(self._model)) for key, column in batch.items()}
        inputs = self._layout(columns)
        checkpoints = getattr(
            self._method, "checkpoints", [getattr(self._method, "checkpoint", None)]
        )
        with (
            evaluating(self._model),
            keeping_weights(self._model, checkpoints),
            torch.enable_grad(),
        ):
            if self._is_similarity:
                return self._similarities(inputs)
            return self._method.influence((*inputs, columns["labels"]))

    def _similarities(self, inputs: Any) -> Tensor:
        # With one layer, Captum hands its metric the test activations inside a list, and fails.
        method, metric = copy.copy(self._method), self._method.similarity_metric
        method.similarity_metric = lambda a, b: metric(a[0] if isinstance(a, list) else a, b)
        found = method.influence(inputs, top_k=len(method.influence_src_dataset))
        ((indices, values),) = found.values()
        sign = 1 if self._method.similarity_direction == "max" else -1
        return torch.empty_like(values).scatter_(1, indices, sign * values)
