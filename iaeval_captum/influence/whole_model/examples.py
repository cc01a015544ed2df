"""A dataset as separate examples, which can be batched in any way and sent to workers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from iaeval_captum.errors import InputError
from iaeval_captum.influence import batches
from iaeval_captum.influence.batches import LABEL_KEYS, Batch, Signature, is_table, read_batches
from iaeval_captum.models.inference import batch_budget, check_tokens, device_of
from iaeval_captum.models.loading import base_of
from iaeval_captum.models.tasks import IGNORED, Task, task_by_labels
from iaeval_captum.models.tasks.tagging import PerToken
from iaeval_captum.models.tokens import Tokens, by_length, to_device
from iaeval_captum.runtime.cache import key_of

# A batch's logits, and their gradient, take at most about this many numbers each.
_MOST_LOGITS = 2**25
_BY_TOKEN = ("input_ids", "token_type_ids", "position_ids")


@dataclass
class Examples:
    """With a `task`, each item is an unpadded dict of arrays. Without, it is a batch of one.

    For messages, `role` is training or test, and `rows` has each one's place in the user's data.
    """

    items: list[Any]
    task: Task | None
    role: str
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.items)

    def take(self, rows: Sequence[int] | np.ndarray | slice) -> "Examples":
        places = np.arange(len(self))[rows]
        return replace(self, items=[self.items[row] for row in places], rows=self.rows[places])

    @cached_property
    def keys(self) -> np.ndarray:
        """A hash of each example's content."""
        parts = (item.items() if self.task else enumerate(_leaves(item)) for item in self.items)
        hashes = (key_of(*(_bytes(name, value) for name, value in own)) for own in parts)
        return np.frombuffer(b"".join(hashes), "S16")

    @cached_property
    def digest(self) -> str:
        return key_of(self.keys.tobytes()).hex()

    @cached_property
    def lengths(self) -> np.ndarray:
        """How many tokens each example has; 1 where that is unknown."""
        if self.task is None:
            return np.ones(len(self), int)
        return np.array([item["input_ids"].size for item in self.items])

    @cached_property
    def distinct(self) -> tuple["Examples", np.ndarray]:
        """Each different example once, and the place among them of each of these.

        Their order follows from their content alone, longest first.
        """
        _, firsts, copies = np.unique(self.keys, return_index=True, return_inverse=True)
        order = np.argsort(-self.lengths[firsts], kind="stable")
        chosen = self.take(firsts[order])
        chosen.keys = self.keys[firsts[order]]
        return chosen, np.argsort(order)[copies]

    @cached_property
    def choices(self) -> np.ndarray | None:
        """Each example's label, where that is one whole number, such as a class."""
        if self.task is None:
            labels = [np.array(item.labels[0].tolist()) for item in self.items]
        else:
            labels = [item["labels"] for item in self.items]
        is_choice = not labels[0].ndim and labels[0].dtype.kind in "iu"
        return np.array(labels) if is_choice else None

    def runs_alone(self, model: Any) -> bool:
        """A decoder with no pad token cannot find where each text of a batch ends."""
        is_pooled = self.task is not None and not isinstance(self.task, PerToken)
        return is_pooled and model.config.pad_token_id is None

    def batches(self, model: Any, most: int | None) -> Iterator[np.ndarray]:
        """Rows that can run together, `most` at a time: of similar length, or of equal shape."""
        if self.task is None:
            alike: dict[str, list[int]] = {}
            for row, item in enumerate(self.items):
                shapes = [getattr(leaf, "shape", leaf) for leaf in _leaves(item)]
                alike.setdefault(repr(shapes), []).append(row)
            for group in alike.values():
                yield from np.split(np.array(group), range(most or 64, len(group), most or 64))
            return
        config, lengths = model.config, self.lengths
        budget = batch_budget(device_of(model))
        if self.task.explains == "log-likelihood":
            budget = min(budget, _MOST_LOGITS * budget // 2048 // config.vocab_size)
        if config.is_encoder_decoder:
            lengths = np.maximum(lengths, [item["labels"].size for item in self.items])
        most = 1 if self.runs_alone(model) else most
        same_length = getattr(config, "summary_type", None) == "last"  # XLNet reads the last column
        for rows in by_length(lengths, budget, same_length):
            yield from np.split(rows, range(most or 256, len(rows), most or 256))

    def run(self, model: Any) -> tuple[Tensor, Tensor]:
        """The model's outputs for all the examples as one batch, and their labels."""
        device = device_of(model)
        if self.task is not None:
            batch = self.task.collate(self.items, model.config.pad_token_id)
            batch = {key: to_device(value, device) for key, value in batch.items()}
            return self.task.logits(model, batch), batch["labels"]
        args, kwargs, labels = _joined([(own.args, own.kwargs, own.labels) for own in self.items])
        outputs = Batch(args, kwargs, labels).run(model)
        # A model that ends in squeeze() drops the axis of a batch of one.
        return outputs if outputs.shape[:1] == (len(self),) else outputs[None], to_device(
            labels, device
        )


def _bytes(name: Any, value: Any) -> bytes:
    if isinstance(value, Tensor):
        value = value.detach().to_dense().cpu().double().numpy()
    if isinstance(value, np.ndarray):
        return f"{name}{value.shape}".encode() + value.astype(np.float64).tobytes()
    return repr((name, value)).encode()


def _leaves(value: Any) -> list[Any]:
    if isinstance(value, Batch):
        value = value.args, value.kwargs, value.labels
    if isinstance(value, Mapping | tuple | list):
        parts = value.values() if isinstance(value, Mapping) else value
        return [leaf for part in parts for leaf in _leaves(part)]
    return [value]


def _row(value: Any, row: int, count: int) -> Any:
    """One example's share of a batch's argument, as a batch of one."""
    if isinstance(value, Mapping):
        return {key: _row(part, row, count) for key, part in value.items()}
    if isinstance(value, Tensor):
        return value[row : row + 1] if value.shape[:1] == (count,) else _Shared(value)
    if isinstance(value, tuple | list) and len(value) == count and isinstance(value[0], str):
        return [value[row]]
    if isinstance(value, tuple | list):
        return tuple(_row(part, row, count) for part in value)
    return _Shared(value)


@dataclass(frozen=True)
class _Shared:
    """An argument that has no row for each example."""

    value: Any

    def __repr__(self) -> str:
        return key_of(_bytes("", self.value)).hex()


def _joined(rows: list[Any]) -> Any:
    """The reverse of `_row`."""
    first = rows[0]
    if isinstance(first, Mapping):
        return {key: _joined([row[key] for row in rows]) for key in first}
    if isinstance(first, tuple):
        return tuple(_joined(list(parts)) for parts in zip(*rows, strict=True))
    if isinstance(first, list):
        return [row[0] for row in rows]
    return torch.cat(rows) if isinstance(first, Tensor) else first.value


def _unpadded(row: dict[str, Any], task: Task) -> dict[str, np.ndarray]:
    item = {key: np.asarray(value) for key, value in sorted(row.items()) if value is not None}
    if task.data == "completion" and "labels" not in item:  # plain text predicts itself
        item["labels"] = item["input_ids"]
    if task.data == "class" and "labels" in item and item["labels"].size == 1:
        item["labels"] = item["labels"].reshape(())
    if item["input_ids"].ndim == 1 and "attention_mask" in item:
        real = item.pop("attention_mask") != 0
        for key in (*_BY_TOKEN, *["labels"] * (task.data in ("tags", "completion"))):
            if key in item and item[key].shape == real.shape:
                item[key] = item[key][real]
    if task.data == "translation" and "labels" in item and "decoder_input_ids" not in item:
        item["labels"] = item["labels"][: len(np.trim_zeros(item["labels"] - IGNORED, "b"))]
    return item


def _dicts(data: Any, model: nn.Module) -> Iterator[dict[str, Any]]:
    """The model's inputs and `labels`, for each example."""
    names = Signature.of(model).names
    if is_table(data) and getattr(data, "format", {}).get("type", "custom") != "custom":
        shown = data.format["columns"]
        keys = {key: key for key in shown if key in names and key not in LABEL_KEYS}
        if label := next((key for key in LABEL_KEYS if key in shown), None):
            keys["labels"] = label
        if "input_ids" in keys:  # whole columns are far quicker to read than rows
            for part in data.select_columns(list(keys.values())).with_format(None).iter(4096):
                for values in zip(*(part[key] for key in keys.values()), strict=True):
                    yield dict(zip(keys, values, strict=True))
            return
    yield from batches.read_examples(data, model)


def _check(examples: Examples, task: Task, model: Any) -> None:
    items, role = examples.items, examples.role
    config = model.config
    classes = {"class": config.num_labels, "tags": config.num_labels}
    limit = config.vocab_size if task.explains == "log-likelihood" else classes.get(task.data)
    for row, item in enumerate(items):
        if "labels" not in item:
            raise InputError(f"The {role} example {row} has no labels. Add a 'labels' entry.")
        labels = item["labels"]
        if labels.dtype.kind not in "biuf":
            raise InputError(f"Labels must be numbers, not {str(labels)[:60]}.")
        if limit and (task.data != "class" or not labels.ndim):
            item["labels"] = whole = labels.astype(np.int64)
            wrong = (whole != labels) | (whole >= limit) | (whole < 0)
            if (wrong := wrong & (whole != IGNORED) if labels.ndim else wrong).any():
                raise InputError(
                    f"The label of {role} example {row} is {labels[wrong].flat[0]}, but the "
                    f"model's classes are 0 to {limit - 1}."
                )
    if items[0]["input_ids"].ndim == 1:
        offsets = np.cumsum([0, *examples.lengths])
        tokens = Tokens(np.concatenate([item["input_ids"] for item in items]), None, offsets)
        check_tokens(base_of(model), tokens, lambda row: f"The {role} example {row}")


def read_examples(data: Any, model: nn.Module, task: Task | None, role: str) -> Examples:
    """From a dataset, a loader or one batch. Bad examples are refused before the model runs."""
    items: list[Any] = []
    if task is not None:
        items = [_unpadded(row, task) for row in _dicts(data, model)]
    else:
        for batch in read_batches(data, model, 256):
            if batch.labels is None:
                raise InputError(f"The {role} examples have no labels. Add a 'labels' entry.")
            count = len(labels := torch.atleast_1d(batch.labels))
            whole = batch.args, batch.kwargs, labels
            items += [Batch(*_row(whole, row, count)) for row in range(count)]
    if not items:
        raise InputError(f"There are no {role} examples.")
    if task is not None:
        task = task_by_labels(model, task, items[0].get("labels"))
    examples = Examples(items, task, role, np.arange(len(items)))
    if task is not None:
        _check(examples, task, model)
    return examples
