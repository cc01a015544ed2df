"""The last layer's view of the training set, computed once for all methods."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import Subset

from iaeval_captum.errors import InputError, check_count
from iaeval_captum.influence.batches import Batch, TrainingSet, join_labels, read_batches
from iaeval_captum.influence.duplicates import content_keys, first_twins, merge_copies
from iaeval_captum.influence.last_layer.labels import checked_labels
from iaeval_captum.influence.last_layer.layer import LastLayer, check_is_last, named_layer
from iaeval_captum.influence.last_layer.mapped import mapped
from iaeval_captum.influence.signature import unwrapped
from iaeval_captum.influence.unpadding import read_tokens
from iaeval_captum.models.anatomy import anatomy_of
from iaeval_captum.models.identity import fingerprint, identity
from iaeval_captum.models.inference import device_of, map_examples, run_packed
from iaeval_captum.models.readable import check_tokens
from iaeval_captum.models.tokens import Tokens
from iaeval_captum.runtime.cache import CacheLike
from iaeval_captum.runtime.progress import Advance, progress


@dataclass(eq=False)
class Activations:
    """What one set of weights makes of some examples, in float32 or better."""

    features: Tensor
    logits: Tensor
    labels: Tensor | None
    bias: bool
    #: From logits to the model's output, where the two differ.
    tail: Callable[[Tensor], Tensor] | None = field(default=None, repr=False)
    #: Whether the model returns its one logit as (examples,) rather than (examples, 1).
    flat: bool = False

    def __len__(self) -> int:
        return len(self.features)

    @cached_property
    def norms(self) -> Tensor:
        """The length of each feature vector, without the bias's 1."""
        return torch.linalg.vector_norm(self.features, dim=1)

    @cached_property
    def twins(self) -> np.ndarray:
        return first_twins(self.features)


class FeatureStore(TrainingSet):
    """A training set's last-layer features. Pass one as `train_dataset` to share it.

    Features are computed at the first query, and again only when the weights have changed. The
    dataset must not change in the meantime.

    Args:
        final_fc_layer: The last linear layer or its name. By default it is found.
        batch_size: The most examples in a forward pass, 64 by default. Loaders keep their own,
            and Hugging Face models are batched by length instead.
        cache: A folder that keeps a stock Hugging Face model's features, or `True` for the usual
            one. On the CPU they are then mapped from disk.
    """

    def __init__(
        self,
        model: nn.Module,
        train_dataset: Any,
        final_fc_layer: str | nn.Module | None = None,
        batch_size: int | None = None,
        cache: CacheLike = None,
        task: Any = None,
    ) -> None:
        if batch_size is not None:
            check_count("batch_size", batch_size)
        super().__init__(model, train_dataset, cache, task)
        self.layer = named_layer(model, final_fc_layer)
        self.batch_size = batch_size or 64
        self._known: dict[Any, tuple[str, Activations]] = {}

    def training(
        self, checkpoint: Any, show_progress: bool = False, labelled: bool = False
    ) -> Activations:
        """The training set under the weights now in the model, which `checkpoint` put there."""
        slot = checkpoint if isinstance(checkpoint, str) else id(checkpoint)
        weights = fingerprint(self.model)
        if self._known.get(slot, ("",))[0] != weights:
            self._known.pop(slot, None)
            data = self.dataset
            if isinstance(data, list):  # of examples, as Captum takes it; not one batch
                data = Subset(data, range(len(data)))  # type: ignore[arg-type]
            self._known[slot] = weights, self.extract(data, "training", show_progress, labelled)
        return self._known[slot][1]

    def extract(
        self, data: Any, role: str, show_progress: bool = False, labelled: bool = False
    ) -> Activations:
        """Run the model, which must be in evaluation mode, over `data`.

        With `labelled`, labels that can be read ahead are checked before the model runs.
        """
        model = unwrapped(self.model)
        unpadded = read_tokens(data, model)
        total = None if unpadded is None else len(unpadded[0])
        with progress(f"Features of {role} examples", total, show_progress) as advance:
            if unpadded is None:
                result = self._from_batches(model, data, role, advance)
            else:
                tokens, labels = unpadded
                check_tokens(model, tokens, lambda row: f"The {role} example {row}")
                layer, run, is_packed = self._token_reader(model, tokens)
                if labelled:
                    checked_labels(labels, layer.out_features, role)
                compute = partial(map_examples, model, tokens, run, is_packed, advance)
                stem = self._place(model, tokens) if role == "training" else None
                features, logits = (
                    mapped(stem, device_of(model), compute, advance) if stem else compute()
                )
                result = Activations(features, logits, labels, layer.bias is not None)
        if result.labels is not None:
            if len(result.labels) != len(result):
                raise InputError(
                    f"There are {len(result)} {role} examples but {len(result.labels)} labels."
                )
            result.labels = result.labels.to(result.logits.device)
        broken = ~(result.norms.isfinite() & result.logits.isfinite().all(1))
        if broken.any():
            row = int(broken.nonzero()[0])
            raise InputError(f"The model gives NaN or infinity for {role} example {row}.")
        return result

    def _place(self, model: nn.Module, tokens: Tokens) -> Path | None:
        known = self.cache.folder and identity(model)
        return self.cache.path("features", known, tokens.digest()) if known else None

    def _token_reader(
        self, model: nn.Module, tokens: Tokens
    ) -> tuple[nn.Linear, Callable[[Tokens], Any], bool]:
        """The last layer, a function that gives its input and output, and whether that packs."""
        anatomy = anatomy_of(model)
        if anatomy is not None:
            check_is_last(model, self.layer, anatomy.last)
            return anatomy.last, partial(run_packed, anatomy), True

        def batch(part: Tokens) -> Batch:
            return Batch((), part.padded(None, torch.device("cpu")), None)

        last = LastLayer(model, batch(tokens.take(np.array([0]))), self.layer)
        if last.has_tail:
            raise InputError(f"{type(model).__name__} does not return its last layer's logits.")
        return last.layer, lambda part: last.read(batch(part))[:2], False

    def _from_batches(
        self, model: nn.Module, data: Any, role: str, advance: Advance
    ) -> Activations:
        last, parts, labels, keys = None, [], [], []
        for batch in read_batches(data, model, self.batch_size):
            last = last or LastLayer(model, batch, self.layer)
            # A first-token feature is a view that would keep every token's state alive.
            parts.append([part.clone() for part in last.read(batch)])
            labels.append(batch.labels)
            keys += content_keys(batch.inputs(), len(parts[-1][0]))
            advance(len(parts[-1][0]))
        if last is None or not len(parts[0][0]):
            raise InputError(f"There are no {role} examples.")
        features, logits, outputs = (torch.cat(column) for column in zip(*parts, strict=True))
        if last.has_tail:
            last.check_tail(logits, outputs)
        merge_copies(keys, features, logits, last.noise)
        tail = last.tail if last.has_tail else None
        bias = last.layer.bias is not None
        return Activations(features, logits, join_labels(labels), bias, tail, last.flat)
