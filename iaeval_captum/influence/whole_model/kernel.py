"""Scores from a ridge regression on the training examples' gradients, and TRAK."""

import math
import tempfile
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors.torch
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from iaeval_captum.errors import InputError, check_count
from iaeval_captum.influence.base import row_blocks
from iaeval_captum.influence.batches import unwrapped
from iaeval_captum.influence.last_layer.methods import divide
from iaeval_captum.influence.whole_model.base import Backpropagation, WholeModelInfluence
from iaeval_captum.influence.whole_model.examples import Examples
from iaeval_captum.influence.whole_model.index import RANK, GradientIndex, Sketcher
from iaeval_captum.influence.whole_model.objectives import PerExample, loss_of
from iaeval_captum.influence.whole_model.sketch import Sketch, adam_scales
from iaeval_captum.influence.whole_model.token_parts import token_parts
from iaeval_captum.influence.whole_model.weighting import (
    class_shares,
    effects,
    explained_function,
    minus,
    training_function,
)
from iaeval_captum.models.identity import fingerprint, identity
from iaeval_captum.models.inference import device_of
from iaeval_captum.models.tokens import to_device
from iaeval_captum.outputs import digest
from iaeval_captum.plugins import code_identity
from iaeval_captum.runtime.cache import Cache, CacheLike, is_intact, key_of, sealing
from iaeval_captum.runtime.workers import Resources

#: The version of what an index holds. Raising it makes every stored index be built again.
FORMAT = 1
#: The examples whose gradients give AdamW's scales: at most so many, with about so many tokens.
_SAMPLE, _SAMPLE_TOKENS = 256, 8192
#: Without a sketch, a vector has a number for each weight.
_MOST_UNSKETCHED = 2**23
#: Weights that cannot be batched, such as T5's position bias, are left out below this share of all.
_NEGLIGIBLE = 1e-4


def _in_pieces(examples: Examples) -> Iterator[Examples]:
    return (examples.take(slice(start, start + 1024)) for start in range(0, len(examples), 1024))


def _stored(path: Path, compute: Any, device: torch.device) -> dict[str, Tensor]:
    if not is_intact(path):
        tensors = {name: value.cpu().contiguous() for name, value in compute().items()}
        with sealing(path) as draft:
            draft.write_bytes(safetensors.torch.save(tensors))
        return {name: value.to(device) for name, value in tensors.items()}
    return {name: own.to(device) for name, own in safetensors.torch.load(path.read_bytes()).items()}


#: From training examples' lengths, sizes and values to what multiplies their vectors.
_Weigh = Callable[[Tensor, Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class _Fit:
    """One checkpoint's index and ridge solve. A score is `solved(test) · vector × weight`."""

    index: GradientIndex
    #: The main directions of the training vectors, and the share of each that the solve removes.
    directions: Tensor
    shrinkage: Tensor
    weigh: _Weigh
    #: Those of the examples in the index.
    weights: Tensor

    def solved(self, vectors: Tensor) -> Tensor:
        return vectors - (vectors @ self.directions * self.shrinkage) @ self.directions.T

    def as_training(self, examples: Examples) -> Tensor:
        vectors, *others = self.index.sketcher(examples)
        return vectors * self.weigh(vectors.norm(dim=1), *others)[:, None]


class KernelInfluence(WholeModelInfluence):
    """About how far the explained number falls if a training example is removed.

    Each example is the direction of its gradient over all trainable weights, scaled as AdamW would.
    A ridge solve then shares out the credit among examples that teach the same. The first query
    builds an index of the training set, which serves all later ones.

    It takes `TracInCP`'s arguments, `task`, and those below by keyword. Several `checkpoints`, of
    one run or of separately trained models, are an ensemble: their scores are averaged, and a
    classifier's examples count more where the models find them hard.

    Args:
        dimension: The length of an example's vector: 8,192, or 32,768 for a model that writes text.
            `None` means no sketch, for small models.
        ridge: What is added to the diagonal of the training examples' cosines: 20, or 1 for a model
            that writes text, whose examples are far less alike.
        seed: Chooses the sketch.
        cache: A folder that keeps the index, or `True` for the usual one. By default, that of a
            `FeatureStore`, or else a temporary folder that lasts as long as this object.
        workers: Local processes that build the index. By default one for each GPU.
        scheduler: A Dask scheduler's address, or a `distributed.Client`, to use instead.
    """

    #: Whether gradients are linearised, scaled and normalised.
    _is_tuned = True

    def __init__(
        self,
        *args: Any,
        dimension: int | Literal["auto"] | None = "auto",
        ridge: float | Literal["auto"] = "auto",
        seed: int = 0,
        cache: CacheLike = None,
        workers: int | None = None,
        scheduler: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        writes = getattr(self._task(), "explains", None) == "log-likelihood"
        self.dimension = (32768 if writes else 8192) if dimension == "auto" else dimension
        self.ridge = (1.0 if writes else 20.0) if ridge == "auto" else ridge
        self.seed = seed
        self.cache = self.cache if cache is None else Cache.of(cache)
        # On a CPU, this process's threads already use every core.
        is_alone = workers is None and device_of(self.model).type != "cuda"
        self._resources = Resources(None, 1 if is_alone else workers, scheduler)
        self._fits: dict[int, tuple[Any, _Fit]] = {}
        self._passes()

    def _passes(self) -> Backpropagation:
        check_count("seed", self.seed, least=0)
        if not isinstance(self.ridge, Real) or not 0 < self.ridge < math.inf:
            raise InputError(f"ridge must be above 0, not {self.ridge!r}.")
        model = unwrapped(self.model)
        passes = Backpropagation(
            model,
            self.layers,
            self.batch_size,
            is_linearised=self._is_tuned,
            is_precise=self.loss_fn is not None or self.test_loss_fn is not None,
            negligible=_NEGLIGIBLE,
        )
        size = sum(height * width for height, width in passes.shapes.values())
        if self.dimension is not None:
            check_count("dimension", self.dimension)
        elif size > _MOST_UNSKETCHED:
            raise InputError(
                f"dimension=None takes up to {_MOST_UNSKETCHED:,} weights, and the model has "
                f"{size:,}. Give a dimension, or fewer layers."
            )
        return passes

    @cached_property
    def _scratch(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="iaeval-index-", ignore_cleanup_errors=True)

    def _training_function(self, train: Examples) -> PerExample:
        return training_function(train, self.loss_fn)

    def _asking(self, fit: _Fit, tests: Examples, sketch: Any = Sketcher.__call__) -> Tensor:
        """The solved gradients of the explained number, or of minus the caller's loss."""
        function, is_loss = explained_function(tests, self.test_loss_fn)
        found = sketch(replace(fit.index.sketcher, function=function), tests)
        # A loss's gradient vanishes for a sure prediction, so it counts by its direction.
        return fit.solved(found.vectors if is_loss else found.vectors * found.sizes[:, None])

    def _shares(self, tests: Examples) -> Tensor | None:
        if not self._is_tuned or self._training().choices is None:
            return None
        return class_shares(unwrapped(self.model), tests, self.batch_size)

    def _fit(self, number: int, show_progress: bool) -> _Fit:
        """For the weights that are now in the model. A stale fit is never used."""
        (train, copies), model = self._training().distinct, unwrapped(self.model)
        # Each checkpoint has a sketch of its own, so that their noise averages out.
        passes, seed = self._passes(), self.seed + number
        settings = [
            *(FORMAT, self._is_tuned, self.dimension, seed, list(passes.shapes), train.digest),
            train.task and train.task.identity(),
            self.loss_fn and code_identity(self.loss_fn),
        ]
        counts = np.bincount(copies)
        counted = key_of(counts.tobytes()).hex()
        state = digest(settings, fingerprint(model), counted, self.ridge, len(self.checkpoints))
        if self._fits.get(number, ("",))[0] == state:
            fit = self._fits[number][1]
            fit.index.complete(self._resources, show_progress)
            return fit
        self._fits.pop(number, None)
        known = self.cache.folder and identity(model)
        folder = self.cache.path("gradients", settings, known) if known else None
        folder = folder or Path(self._scratch.name) / digest(settings, fingerprint(model))
        device, function = device_of(model), self._training_function(train)
        passes.prepare(train, function)
        scales = self._scales(folder, passes, train, function) if self._is_tuned else None
        sketch = Sketch(passes.shapes, scales, passes.tied, self.dimension, seed)
        index = GradientIndex(folder, train, Sketcher(passes, sketch, function))
        index.complete(self._resources, show_progress)
        name = f"solve-{counted}.safetensors"
        found = _stored(folder / name, partial(self._spectrum, index, counts, device), device)
        shrinkage = found["values"] / (found["values"] + self.ridge)
        lengths, sizes, values = found["summary"]
        weigh = self._weigher(train, lengths, values)
        fit = _Fit(index, found["directions"], shrinkage, weigh, weigh(lengths, sizes, values))
        self._fits[number] = state, fit
        return fit

    def _scales(
        self, folder: Path, passes: Backpropagation, train: Examples, function: PerExample
    ) -> dict[str, Tensor]:
        def scales() -> dict[str, Tensor]:
            order = np.argsort(train.keys)[:_SAMPLE]  # hashes give a random order
            count = np.searchsorted(np.cumsum(train.lengths[order]), _SAMPLE_TOKENS)
            batches = passes.batches(train.take(order[: max(32, int(count))]), function)
            return adam_scales((batch.factors for batch in batches), passes.shapes)

        return _stored(folder / "scales.safetensors", scales, torch.device("cpu"))

    def _rank(self, examples: int) -> int:
        return examples if self.dimension is None else RANK

    def _spectrum(
        self, index: GradientIndex, counts: np.ndarray, device: torch.device
    ) -> dict[str, Tensor]:
        summary = index.summary(device)
        copies = torch.from_numpy(counts).to(summary)
        squares = summary[0].square() if self._is_tuned else summary[0].square().mean()
        root = index.covariance_root(divide(copies, squares), self._rank(len(counts)))
        values, vectors = torch.linalg.eigh((root.T @ root).cpu().double())
        directions = root @ divide(vectors, values.clamp(min=0).sqrt()).to(root)
        return {"directions": directions, "values": values.to(root), "summary": summary}

    def _weigher(self, train: Examples, lengths: Tensor, values: Tensor) -> _Weigh:
        """Give each vector length 1, and put scores in the units of the explained number."""
        is_ensemble, scale = len(self.checkpoints) > 1, lengths.mean() * self.ridge
        effect = effects(unwrapped(self.model), train, self.loss_fn, values, is_ensemble)
        return lambda lengths, sizes, values: divide(effect(sizes, values), lengths * scale)

    def _each_fit(self, show_progress: bool = False) -> Generator[_Fit, None, None]:
        with closing(self._each_checkpoint()) as loaded:
            for number, _ in enumerate(loaded):
                yield self._fit(number, show_progress)

    def _score_blocks(self, inputs: Any, show_progress: bool) -> Iterator[Tensor]:
        tests, (train, copies) = self._examples(inputs), self._training().distinct
        with closing(self._each_fit(show_progress)) as fits:
            queries = [(fit, self._asking(fit, tests), self._shares(tests)) for fit in fits]
        for block in row_blocks(len(tests), len(copies)):
            total: Any = 0
            for fit, asked, shares in queries:
                scores = fit.index.products(asked[block]).mul_(fit.weights / len(queries))
                total += scores if shares is None else scores.mul_(shares[block][:, train.choices])
            yield total[:, to_device(copies, total.device)]

    def self_influence(
        self,
        inputs: Any = None,
        show_progress: bool = False,
        outer_loop_by_checkpoints: bool = False,
    ) -> Tensor:
        """Each example's score for itself; by default, for the training set."""
        examples = self._examples(inputs)
        total: Any = 0
        with closing(self._each_fit(show_progress)) as fits:
            for fit in fits:
                products = (
                    self._asking(fit, own) * fit.as_training(own) for own in _in_pieces(examples)
                )
                total += torch.cat([part.sum(1) for part in products])
        return total / len(self.checkpoints)

    def compute_intermediate_quantities(
        self, inputs: Any, aggregate: bool = False, test: bool | None = None
    ) -> Tensor:
        """One vector an example, such that a score is a test vector times a training vector.

        By default the training set, or a loader over it, gets training vectors, and other inputs
        get test vectors. With `aggregate`, one row: the sum over `inputs`. With more than two
        classes, a vector has a block of `dimension` numbers for each.
        """
        examples = self._examples(inputs)
        if test is None:
            given, own = (
                data.dataset if isinstance(data, DataLoader) else data
                for data in (inputs, self.dataset)
            )
            test = given is not own

        def vectors(fit: _Fit, own: Examples) -> Tensor:
            found = self._asking(fit, own) if test else fit.as_training(own)
            if (shares := self._shares(own)) is None:
                return found.sum(0, keepdim=True) if aggregate else found
            if not test:
                shares = torch.eye(shares.shape[1]).to(shares)[own.choices]
            blocks = (shares.T @ found)[None] if aggregate else shares[..., None] * found[:, None]
            return blocks.flatten(1)

        with closing(self._each_fit()) as fits:
            parts = [torch.cat([vectors(fit, own) for own in _in_pieces(examples)]) for fit in fits]
        joined = torch.cat(parts, dim=1) / len(parts) ** 0.5
        return joined.sum(0, keepdim=True) if aggregate else joined

    def token_scores(self, test_example: Any, train_index: int | Sequence[int]) -> Any:
        """Each token's part of one score: `(in the training text, in the test text)`.

        Each has a number for each of `input_ids` and, for an encoder-decoder, then for each of
        `labels`. Each sums to the score. Several indices give a list of such pairs.
        """
        test, train = self._examples(test_example), self._training()
        if len(test) != 1 or test.task is None:
            raise InputError("token_scores takes one tokenised test example, for a known task.")
        indices = np.atleast_1d(train_index).tolist()
        for index in indices:
            if not isinstance(index, int) or not 0 <= index < len(train):
                raise InputError(f"train_index must be from 0 to {len(train) - 1}, not {index}.")
        totals: list[Any] = [(0, 0)] * len(indices)
        with closing(self._each_fit()) as fits:
            for fit in fits:
                asked = self._asking(fit, test, token_parts) / len(self.checkpoints)
                shares = self._shares(test)
                for place, index in enumerate(indices):
                    taught, *others = token_parts(fit.index.sketcher, own := train.take([index]))
                    taught *= fit.weigh(taught.sum(0).norm(), *others)
                    taught *= 1 if shares is None else shares[0, own.choices]
                    first, second = totals[place]
                    totals[place] = first + taught @ asked.sum(0), second + asked @ taught.sum(0)
        return totals[0] if isinstance(train_index, Integral) else totals


class Trak(KernelInfluence):
    """TRAK (Park et al. 2023): plain projected gradients, a full solve, and the weight `1 - p`.

    It takes the arguments of `KernelInfluence`. Its scores have no units.
    """

    _is_tuned = False

    def __init__(
        self, *args: Any, dimension: int = 1024, ridge: float = 0.1, **kwargs: Any
    ) -> None:
        super().__init__(*args, dimension=dimension, ridge=ridge, **kwargs)

    def _rank(self, examples: int) -> int:
        return examples

    def _training_function(self, train: Examples) -> PerExample:
        return partial(minus, loss_of(train.task, self.loss_fn))

    def _weigher(self, train: Examples, lengths: Tensor, values: Tensor) -> _Weigh:
        scale = lengths.square().mean() * self.ridge
        return lambda lengths, sizes, values: sizes / scale
