"""Reading datasets, loaders and single batches, always in dataset order."""

import inspect
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, groupby, islice
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils import data as torch_data

from iaeval_captum.errors import InputError
from iaeval_captum.models.loading import base_of
from iaeval_captum.models.tokens import to_device
from iaeval_captum.runtime.cache import Cache, CacheLike

LABEL_KEYS = ("labels", "label")


def unwrapped(model: nn.Module) -> nn.Module:
    return model.module if isinstance(model, nn.DataParallel) else model


def is_transformers_class(model: nn.Module) -> bool:
    """Whether the model, or a PEFT model's base, is no subclass or wrapper of the user's."""
    return type(base_of(model)).__module__.startswith("transformers.models.")


def _parameters(model: nn.Module) -> list[str]:
    parameters = inspect.signature(model.forward).parameters.values()
    return [p.name for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]


def _is_text(value: Any) -> bool:
    while isinstance(value, list | tuple) and value:
        value = value[0]
    return isinstance(value, str | None)


@dataclass(frozen=True)
class Signature:
    """The named parameters of a `forward`, and whether it may want other keywords too."""

    names: list[str]
    is_open: bool

    @classmethod
    def of(cls, model: nn.Module) -> "Signature":
        parameters = inspect.signature(base_of(model).forward).parameters.values()
        return cls(
            _parameters(base_of(model)),
            not is_transformers_class(model) and any(p.kind == p.VAR_KEYWORD for p in parameters),
        )

    def keywords(self, inputs: Mapping[str, Any]) -> list[str]:
        """The keys to pass by name. With none, the model takes the dict itself."""
        keys = [key for key in inputs if key not in LABEL_KEYS]
        named = [key for key in keys if key in self.names]
        if self.is_open and (named or not self.names):
            return [key for key in keys if key in named or not _is_text(inputs[key])]
        return named


class TrainingSet:
    """A model's training examples, with the cache and the task that its methods share."""

    def __init__(
        self, model: nn.Module, dataset: Any, cache: CacheLike = None, task: Any = None
    ) -> None:
        if isinstance(dataset, torch_data.DataLoader):
            in_dataset_order(dataset)
        self.model = model
        self.dataset = dataset
        self.cache = Cache.of(cache)
        self.task = task


@dataclass(frozen=True)
class Batch:
    """The arguments of one forward pass, and the labels if there are any."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    labels: Tensor | None

    def run(self, model: nn.Module) -> Tensor:
        """The model's logits, with the arguments on its device and in its precision."""
        weights = list(model.parameters())
        precisions = [weight.dtype for weight in weights if weight.is_floating_point()]

        def move(value: Any) -> Any:
            if isinstance(value, Tensor):
                is_foreign = value.is_floating_point() and value.dtype not in precisions
                return to_device(
                    value.to(precisions[0]) if is_foreign else value, weights[0].device
                )
            if type(value) in (tuple, list):
                return type(value)(map(move, value))
            if isinstance(value, Mapping):
                return {key: move(item) for key, item in value.items()}
            return value

        result = model(*move(self.args), **move(self.kwargs))
        if isinstance(result, Mapping):
            result = result.get("logits")
        elif isinstance(result, tuple | list):
            result = result[0]
        if not isinstance(result, Tensor):
            raise InputError("The model must return a tensor, or an output that has logits.")
        return result

    def __len__(self) -> int:
        """Into how many rows the batch can be cut: 1, unless all its parts have the same rows."""
        parts = [*self.args, *self.kwargs.values(), *([] if self.labels is None else [self.labels])]
        heights = {len(part) if getattr(part, "ndim", 0) else 1 for part in parts}
        return max(heights) if len(heights) == 1 else 1

    def __getitem__(self, rows: slice) -> "Batch":
        return Batch(
            tuple(value[rows] for value in self.args),
            {key: value[rows] for key, value in self.kwargs.items()},
            None if self.labels is None else self.labels[rows],
        )

    def named(self, model: nn.Module) -> dict[str, Any]:
        """Every argument, by the name of the parameter that takes it."""
        names = _parameters(model) or _parameters(base_of(model))
        return dict(zip(names, self.args, strict=False)) | self.kwargs

    def inputs(self) -> list[Any]:
        """Every argument, with the entries of a dict one by one."""
        groups = (arg.values() if isinstance(arg, Mapping) else [arg] for arg in self.args)
        return [*chain.from_iterable(groups), *self.kwargs.values()]


def is_table(data: Any) -> bool:
    """Whether `data` is a `datasets.Dataset`, without importing that library."""
    return hasattr(data, "column_names") and hasattr(data, "select_columns")


def in_dataset_order(loader: torch_data.DataLoader) -> torch_data.DataLoader:
    """A loader whose rows are its dataset's, in order and complete."""
    if isinstance(loader.dataset, torch_data.IterableDataset):
        sampler = None
    else:
        sampler = getattr(loader.batch_sampler, "sampler", loader.batch_sampler) or loader.sampler
    plain_batches = type(loader.batch_sampler) in (torch_data.BatchSampler, type(None))
    in_order = sampler is None or type(sampler) is torch_data.SequentialSampler
    complete = not getattr(loader.batch_sampler, "drop_last", False)
    if plain_batches and in_order and complete and loader.in_order:
        return loader
    shuffled = type(sampler) is torch_data.RandomSampler and loader.batch_sampler is not None
    if not plain_batches or not (in_order or shuffled):
        kind = type(sampler if plain_batches else loader.batch_sampler).__name__
        raise InputError(
            f"A loader with a {kind} gives no indices into its dataset. Pass the dataset, a "
            "torch.utils.data.Subset of it, or a loader with no sampler."
        )
    return torch_data.DataLoader(
        loader.dataset,
        getattr(loader.batch_sampler, "batch_size", None),
        collate_fn=loader.collate_fn,
        num_workers=loader.num_workers,
        worker_init_fn=loader.worker_init_fn,
    )


def _as_tensor(value: Any) -> Any:
    """Lists of numbers, as tokenizers and `datasets` give them, become tensors."""
    first = value
    while isinstance(first, list) and first:
        first = first[0]
    is_array = isinstance(value, np.ndarray) and value.dtype.kind in "biuf"
    return torch.tensor(value) if is_array or isinstance(first, int | float) else value


def _convert(row: Any, signature: Signature, index: int) -> Any:
    """One example of a dataset, in a form that `default_collate` stacks by row."""
    if isinstance(row, Mapping):
        keys = signature.keywords(row)
        keys = [*keys, *(key for key in LABEL_KEYS if key in row)] if keys else list(row)
        for key in keys:
            if row[key] is None:
                raise InputError(f"Example {index} has no value for {key!r}.")
        return {key: _as_tensor(row[key]) for key in keys}
    if isinstance(row, tuple | list):
        return [_convert(x, signature, index) if isinstance(x, Mapping) else x for x in row]
    return row


def _shapes(row: Any) -> Any:
    if isinstance(row, Mapping | list):
        return [_shapes(item) for item in (row.values() if isinstance(row, Mapping) else row)]
    return getattr(row, "shape", None)


def _stacked(rows: Iterable[Any], signature: Signature, size: int) -> Iterator[Any]:
    converted = (_convert(row, signature, index) for index, row in enumerate(rows))
    for _, alike in groupby(converted, _shapes):
        while part := list(islice(alike, size)):
            yield torch_data.default_collate(part)


def _loose_rows(data: Any) -> list[Any] | None:
    """The examples of `[dataset[0], dataset[1]]`, of `dataset[0]` or of a ragged `dataset[:2]`."""
    if isinstance(data, list) and all(isinstance(row, Mapping) for row in data):
        return data
    if isinstance(data, tuple | list) and len(data) == 2 and isinstance(data[0], Mapping):
        data = data[0] if data[1] is None else {**data[0], "labels": data[1]}
    if not isinstance(data, Mapping) or "input_ids" not in data:
        return None
    ids = data["input_ids"]
    if len(ids) == 0:
        return []
    if not hasattr(ids[0], "__len__") or getattr(ids[0], "ndim", 1) == 0:
        return [data]
    if isinstance(ids, Tensor) or len(set(map(len, ids))) == 1:
        return None
    for key, column in data.items():
        if not hasattr(column, "__len__") or len(column) != len(ids):
            raise InputError(f"{key!r} needs one value for each of the {len(ids)} examples.")
    return [{key: column[row] for key, column in data.items()} for row in range(len(ids))]


def _collated(data: Any, signature: Signature, size: int) -> Iterator[Any]:
    if isinstance(data, torch_data.DataLoader):
        # Starting a loader draws from the global generator, which belongs to the caller.
        with torch.random.fork_rng(devices=[]):
            batches = iter(in_dataset_order(data))
        yield from batches
    elif isinstance(data, Mapping) and is_table(data):
        raise InputError(f"Pass one split of this dataset: {', '.join(map(str, data))}.")
    elif (rows := _loose_rows(data)) is not None:
        yield from _stacked(rows, signature, size)
    elif isinstance(data, tuple | list | Mapping):
        yield data
    elif isinstance(data, Tensor | np.ndarray | str) or not hasattr(data, "__getitem__"):
        raise InputError(
            f"Expected a batch such as (inputs, labels), a dataset or a loader, not a "
            f"{type(data).__name__}."
        )
    else:
        loader = torch_data.DataLoader(data, size, collate_fn=list, generator=torch.Generator())
        yield from _stacked((row for rows in loader for row in rows), signature, size)


def _split(batch: Any, signature: Signature) -> Batch:
    if isinstance(batch, Mapping):
        labels = next((batch[key] for key in LABEL_KEYS if key in batch), None)
        args: tuple[Any, ...] = (batch,)
    elif isinstance(batch, tuple | list) and len(batch) > 1:
        args, labels = tuple(batch[:-1]), batch[-1]
    else:
        raise InputError("A batch is a dict, or a tuple or list whose last item is the labels.")
    try:
        labels = None if labels is None else torch.as_tensor(labels)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"Labels must be numbers, not {str(labels)[:60]}.") from error
    if len(args) > 1 or not isinstance(args[0], Mapping):
        return Batch(args, {}, labels)
    inputs = args[0]
    if keys := signature.keywords(inputs):
        return Batch((), {key: _column(key, inputs[key]) for key in keys}, labels)
    if "input_ids" in signature.names:
        raise InputError(f"The data has no input_ids, only {list(inputs)}. Tokenise it first.")
    return Batch(args, {}, labels)


def _column(key: str, value: Any) -> Any:
    if isinstance(value, list) and value and isinstance(value[0], Tensor):
        raise InputError(
            f"{key} is a list of tensors, as a DataLoader makes of plain lists. Pass the dataset "
            "itself, or give the loader a collator such as DataCollatorWithPadding."
        )
    try:
        return _as_tensor(value)
    except ValueError as error:
        raise InputError(f"The rows of {key} differ in length. Pad the batch.") from error


def read_batches(data: Any, model: nn.Module, size: int) -> Iterator[Batch]:
    """The batches of `data`. A dataset's examples are stacked only where their shapes agree."""
    signature = Signature.of(model)
    for batch in _collated(data, signature, size):
        yield _split(batch, signature)


def read_examples(data: Any, model: nn.Module) -> Iterator[dict[str, Any]]:
    """Each example of tokenised `data` as a dict of lists, in the form that a `Task` collates."""
    for batch in read_batches(data, model, 256):
        columns = batch.named(model) | ({} if batch.labels is None else {"labels": batch.labels})
        if len({len(column) for column in columns.values()}) > 1:
            raise InputError(f"{', '.join(columns)} must each have one row for each example.")
        for values in zip(*(column.tolist() for column in columns.values()), strict=True):
            yield dict(zip(columns, values, strict=True))


def join_labels(parts: list[Tensor | None]) -> Tensor | None:
    labels = [part for part in parts if part is not None]
    return torch.cat([torch.atleast_1d(part) for part in labels]) if labels else None
