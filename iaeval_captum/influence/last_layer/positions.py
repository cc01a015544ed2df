"""One vector an example, for models that predict at each position: taggers and generators."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from iaeval_captum.errors import InputError
from iaeval_captum.influence.batches import read_examples
from iaeval_captum.influence.last_layer.layer import check_is_last, hooked, linear_layers
from iaeval_captum.models.inference import (
    Allocate,
    batch_budget,
    check_tokens,
    device_of,
    float64,
    map_rows,
    widen,
)
from iaeval_captum.models.tasks import IGNORED, Example
from iaeval_captum.models.tasks.tagging import PerToken
from iaeval_captum.models.tokens import Tokens, by_length, first_places, to_device
from iaeval_captum.runtime.cache import key_of
from iaeval_captum.runtime.progress import Advance

#: The largest head whose gradient is kept for each example. That takes 0.5 MB.
MOST_PARAMETERS = 2**17


class Positions:
    """Some examples, and what the last layer makes of the positions that have a label.

    That is the mean of its inputs there or, with `gradients`, the gradient of the example's loss.
    """

    def __init__(
        self,
        model: Any,
        task: PerToken,
        data: Any,
        role: str,
        named: nn.Module | None,
        gradients: bool,
    ) -> None:
        self._model, self._task, self._gradients = model, task, gradients
        rows = enumerate(read_examples(data, model))
        self._examples = [self._labelled(row, f"{role} example {n}") for n, row in rows]
        if not self._examples:
            raise InputError(f"There are no {role} examples.")
        tokens = Tokens.from_rows([example["input_ids"] for example in self._examples])
        check_tokens(model, tokens, lambda row: f"The {role} example {row}")
        self._lengths = np.maximum(tokens.lengths, [len(row["labels"]) for row in self._examples])
        self._keys = [key_of(repr(sorted(example.items()))) for example in self._examples]

        calls: list[Any] = []
        with hooked(linear_layers(model), lambda module, *_: calls.append(module)):
            task.logits(model, self._batch([int(self._lengths.argmin())]))
        self._layer = calls[-1]
        check_is_last(model, named, self._layer)
        if gradients and self._layer.weight.numel() > MOST_PARAMETERS:
            raise InputError(
                f"This last layer has {self._layer.weight.numel():,} weights, too many to keep a "
                "gradient for each example. Use kernel or tracin."
            )

    def __len__(self) -> int:
        return len(self._examples)

    def digest(self) -> str:
        """A hash of all that determines the vectors, besides the model."""
        return key_of(self._task.identity(), str(self._gradients), *self._keys).hex()

    def _labelled(self, example: Example, name: str) -> Example:
        """With no labels, all tokens count. An encoder-decoder and a gradient need labels."""
        ids, is_aligned = example["input_ids"], not self._model.config.is_encoder_decoder
        if "labels" not in example:
            if self._gradients or not is_aligned:
                raise InputError(f"The {name} has no labels. Add a 'labels' entry.")
            mask = example.get("attention_mask", [1] * len(ids))
            return example | {"labels": [0 if is_real else IGNORED for is_real in mask]}
        labels = example["labels"]
        if not isinstance(labels, list) or (is_aligned and len(labels) != len(ids)):
            raise InputError(f"The {name} needs a label for each token, or {IGNORED} for none.")
        tags = range(self._model.config.num_labels)
        if self._gradients and (wrong := {*labels} - {IGNORED, *tags}):
            raise InputError(f"The {name} has the tag {min(wrong)}; tags end at {tags[-1]}.")
        return example

    def _batch(self, rows: Sequence[int] | np.ndarray) -> dict[str, Tensor]:
        examples = [self._examples[row] for row in rows]
        batch = self._task.collate(examples, getattr(self._model.config, "pad_token_id", None))
        return {key: to_device(value, device_of(self._model)) for key, value in batch.items()}

    def _run(self, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        batch, seen = self._batch(rows), []

        def keep(_: nn.Module, args: Any) -> Any:
            seen.append(args[0])
            # The mean needs no logits, which over a vocabulary are most of the work.
            return None if self._gradients else (args[0][:, :1],)

        with self._layer.register_forward_pre_hook(keep):
            logits = self._task.logits(self._model, batch)
        labels = self._task.aligned(batch["labels"])
        own = slice(-labels.shape[1], None)  # a tuned prompt comes before the example's tokens
        counted = (labels != IGNORED)[..., None]
        features = torch.where(counted, widen(seen[-1][:, own]), 0)
        shares = counted / counted.sum(1, keepdim=True).clamp(min=1).to(features)
        if not self._gradients:
            return (features * shares).sum(1), features.new_empty(len(rows), 0)
        if self._layer.bias is not None:
            features = F.pad(features, (0, 1), value=1.0)
        # `p - 1` rounds to zero for a confident tag, so it is rebuilt from the other tags.
        errors = float64(logits[:, own]).softmax(-1)
        tags = labels.clamp(min=0)[..., None].to(errors.device)
        errors.scatter_(-1, tags, 0.0)
        errors.scatter_(-1, tags, -errors.sum(-1, keepdim=True))
        gradients = ((errors * float64(shares)).mT @ float64(features)).flatten(1)
        # Without its power of two, even a tiny gradient fits in float32.
        powers = torch.frexp(gradients.abs().amax(1, keepdim=True)).exponent.clamp(min=-1000)
        return (gradients / 2 ** powers.double()).to(features.dtype), powers.float()

    def compute(self, advance: Advance, allocate: Allocate | None = None) -> list[Tensor]:
        """The vectors, and for gradients the power of two that each was divided by."""
        budget = batch_budget(device_of(self._model))
        return map_rows(
            first_places(self._keys),
            lambda rows: by_length(self._lengths[rows], budget),
            self._run,
            advance,
            allocate,
        )
