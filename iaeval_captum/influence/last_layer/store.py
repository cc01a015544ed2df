"""The last layer's view of the training set, computed once for all methods."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import Subset

from iaeval_captum.errors import InputError, check_count
from iaeval_captum.influence.batches import (
    Batch,
    TrainingSet,
    join_labels,
    read_batches,
    unwrapped,
)
from iaeval_captum.influence.duplicates import content_keys, merge_copies
from iaeval_captum.influence.last_layer.activations import Activations, checked_labels
from iaeval_captum.influence.last_layer.layer import LastLayer, check_is_last, named_layer, noise_of
from iaeval_captum.influence.last_layer.positions import Positions
from iaeval_captum.influence.unpadding import read_tokens
from iaeval_captum.models.anatomy import anatomy_of
from iaeval_captum.models.identity import (
    identity,
    is_unmodified,
    settings_hash,
    state_hash,
    weights_hash,
)
from iaeval_captum.models.inference import (
    Allocate,
    check_tokens,
    device_of,
    float64_device,
    halving,
    map_examples,
    run_packed,
)
from iaeval_captum.models.tasks import Task, find_task, task_by_labels, task_of, wrapped_task
from iaeval_captum.models.tasks.tagging import PerToken
from iaeval_captum.models.tokens import Tokens
from iaeval_captum.runtime.cache import CacheLike, is_intact, sealing
from iaeval_captum.runtime.progress import Advance, progress

_BLOCK = 2**20


@dataclass
class _Known:
    """What is known of the model while its weights and settings have these hashes."""

    hashes: tuple[str, str]
    task: Task | None
    is_unmodified: bool
    #: The training set's features and, under `True`, a tagger's gradients.
    views: dict[bool, Activations] = field(default_factory=dict)


class FeatureStore(TrainingSet):
    """A training set's last-layer features. Pass one as `train_dataset` to share it.

    Features are computed at the first query, and again whenever the model or the data has changed.

    Args:
        final_fc_layer: The last linear layer or its name. By default it is found.
        batch_size: The most examples in a forward pass, 64 by default. Loaders keep their own,
            and Hugging Face models are batched by length instead.
        cache: A folder that keeps a stock Hugging Face model's features, or `True` for the usual
            one. On the CPU they are then mapped from disk.
        task: The model's `Task`. By default it follows from the model's class.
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
        super().__init__(model, train_dataset, cache, task and task_of(model, task))
        self.layer = named_layer(model, final_fc_layer)
        self.batch_size = batch_size or 64
        self._known: dict[Any, _Known] = {}
        self._current: _Known | None = None
        self._data_hash = ""

    def find_task(self) -> Task | None:
        """The task that was given, or else the one that the model's configuration now names."""
        if self._current is not None:
            return self._current.task
        return self.task or find_task(self.model) or wrapped_task(self.model)

    @contextmanager
    def refreshed(self, checkpoint: Any) -> Iterator[_Known]:
        """Forget what no longer holds for the loaded `checkpoint`, once for the whole block."""
        if self._current is not None:
            yield self._current
            return
        if self._data_hash and state_hash(self.dataset) != self._data_hash:
            self._known, self._data_hash = {}, ""
        slot = checkpoint if isinstance(checkpoint, str) else id(checkpoint)
        hashes = weights_hash(self.model), settings_hash(self.model)
        if slot not in self._known or self._known[slot].hashes != hashes:
            self._known[slot] = _Known(
                hashes, self.find_task(), all(map(is_unmodified, self.model.modules()))
            )
        self._current = known = self._known[slot]
        count = len(known.views)
        try:
            yield known
        finally:
            self._current = None
            # What a dataset or a model notes down while it is being read is no change to it.
            if len(known.views) > count:
                self._data_hash = state_hash(self.dataset)
            if not known.is_unmodified:
                known.hashes = hashes[0], settings_hash(self.model)

    def training(
        self, checkpoint: Any, show_progress: bool = False, labelled: bool = False
    ) -> Activations:
        """The training set under the weights now in the model, which `checkpoint` put there."""
        with self.refreshed(checkpoint) as known:
            gradients = labelled and isinstance(known.task, PerToken)
            if gradients not in known.views:
                data = self.dataset
                if isinstance(data, list):  # of examples, as Captum takes it; not one batch
                    data = Subset(data, range(len(data)))  # type: ignore[arg-type]
                known.views[gradients] = self.extract(data, "training", show_progress, labelled)
            return known.views[gradients]

    def extract(
        self, data: Any, role: str, show_progress: bool = False, labelled: bool = False
    ) -> Activations:
        """Run the model, which must be in evaluation mode, over `data`.

        With `labelled`, training labels that can be read ahead are checked before the model runs,
        and a tagger gives its gradients in place of its mean features.
        """
        model, task = unwrapped(self.model), self.find_task()
        bar = partial(progress, f"Features of {role} examples", show=show_progress)
        if isinstance(task, PerToken):
            positions = Positions(model, task, data, role, self.layer, labelled)
            with bar(len(positions)) as advance:
                features, powers = self._cached(role, positions, positions.compute, advance)
            scales = 2 ** powers.double() if labelled else None
            result = Activations(features, powers[:, :0], None, False, scales=scales)
        elif task and type(task).logits is not Task.logits:
            raise InputError(f"This method cannot read a {task.name} model. Use kernel or tracin.")
        elif unpadded := read_tokens(data, model):
            tokens, labels = unpadded
            check_tokens(model, tokens, lambda row: f"The {role} example {row}")
            layer, run, is_packed = self._token_reader(model, tokens)
            own = _own_task(model, task, labels)
            if labelled and role == "training":
                checked_labels(labels, layer.out_features, role, own)
            with bar(len(tokens)) as advance:
                compute = partial(map_examples, model, tokens, run, is_packed)
                features, logits = self._cached(role, tokens, compute, advance)
            bias = layer.bias is not None
            result = Activations(features, logits, labels, bias, task=own, noise=noise_of(layer))
        else:
            with bar(None) as advance:
                result = self._from_batches(model, data, role, advance)
            result.task = None if result.tail else _own_task(model, task, result.labels)
        return _checked(result, role)

    def _cached(
        self, role: str, examples: Tokens | Positions, compute: Callable[..., Any], advance: Advance
    ) -> list[Tensor]:
        """What `compute(advance, allocate)` gives, from the cache where that applies."""
        known = role == "training" and self.cache.folder and identity(self.model)
        stem = self.cache.path("features", known, examples.digest()) if known else None
        results = _mapped(stem, compute, advance) if stem else compute(advance)
        return [result.to(float64_device(device_of(self.model))) for result in results]

    def _token_reader(
        self, model: nn.Module, tokens: Tokens
    ) -> tuple[Any, Callable[[Tokens], Any], bool]:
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
        return last.layer, lambda part: last.read(batch(part), check=False)[:2], False

    def _from_batches(
        self, model: nn.Module, data: Any, role: str, advance: Advance
    ) -> Activations:
        last: LastLayer | None = None
        parts, labels, keys = [], [], []

        def read(batch: Batch) -> list[Tensor]:
            nonlocal last
            last = last or LastLayer(model, batch, self.layer)
            # A first-token feature is a view that would keep every token's state alive.
            return [part.to(float64_device(part.device), copy=True) for part in last.read(batch)]

        for whole in read_batches(data, model, self.batch_size):
            labels.append(whole.labels)
            for batch, results in halving(read, whole):
                parts.append(results)
                keys += content_keys(batch.inputs(), len(results[0]))
                advance(len(results[0]))
        if last is None or not len(parts[0][0]):
            raise InputError(f"There are no {role} examples.")
        features, logits, outputs = (torch.cat(column) for column in zip(*parts, strict=True))
        if last.has_tail:
            last.check_tail(logits, outputs)
        noise, bias = noise_of(last.layer), last.layer.bias is not None
        merge_copies(keys, features, logits, noise)
        tail = last.tail if last.has_tail else None
        return Activations(
            features, logits, join_labels(labels), bias, tail, last.flat, noise=noise
        )


def _own_task(model: Any, task: Task | None, labels: Tensor | None) -> Task | None:
    """The task whose loss the model itself would apply, or `None` for cross-entropy."""
    task = task_by_labels(model, task, None if labels is None else labels[0])
    return None if task is None or type(task).losses is Task.losses else task


def _checked(result: Activations, role: str) -> Activations:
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


def _read(files: list[Path]) -> list[Tensor]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return [torch.from_numpy(np.load(file, mmap_mode="r")) for file in files]


def _mapped(
    stem: Path, compute: Callable[[Advance, Allocate], object], advance: Advance
) -> list[Tensor]:
    """Features and logits mapped from disk, so that they need not fit in memory.

    If the files at `stem` are missing or damaged, `compute` fills them.
    """
    files = [stem.with_suffix(f".{name}.npy") for name in ("features", "logits")]
    if all(map(is_intact, files)):
        with suppress(OSError):  # the cache may be cleared at any moment
            stored = _read(files)
            advance(len(stored[0]))
            return stored
    with ExitStack() as stack:
        drafts = iter([stack.enter_context(sealing(file)) for file in files])

        def allocate(like: Tensor, rows: int) -> Tensor:
            draft, dtype = next(drafts), like[:0].cpu().numpy().dtype
            array = np.lib.format.open_memmap(draft, "w+", dtype, (rows, *like.shape[1:]))
            # Writing the zeros claims the space. A full disk would crash a write to the map.
            with draft.open("rb+") as file:
                file.seek(array.offset)
                for start in range(0, array.nbytes, _BLOCK):
                    file.write(bytes(min(_BLOCK, array.nbytes - start)))
            return torch.from_numpy(array)

        compute(advance, allocate)
    return _read(files)
