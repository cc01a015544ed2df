"""TracIn over any layers: dot products of loss gradients, taken from their factors."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from iaeval_captum.errors import InputError
from iaeval_captum.influence.base import row_blocks
from iaeval_captum.influence.batches import unwrapped
from iaeval_captum.influence.last_layer.base import narrowed
from iaeval_captum.influence.last_layer.layer import linear_layers, named_layer
from iaeval_captum.influence.last_layer.methods import LastLayerTracIn
from iaeval_captum.influence.whole_model.base import (
    Backpropagation,
    GradientBatch,
    WholeModelInfluence,
    check_finite,
)
from iaeval_captum.influence.whole_model.examples import Examples
from iaeval_captum.influence.whole_model.gradients import Factors
from iaeval_captum.influence.whole_model.objectives import PerExample, loss_of
from iaeval_captum.models.inference import float64
from iaeval_captum.models.tasks import find_task
from iaeval_captum.models.tokens import to_device
from iaeval_captum.runtime.progress import progress

#: The most numbers held of test examples' gradients. More take another pass over the training set.
_MOST_HELD = 2**27
_MOST_PRODUCTS = 2**24


def _row_products(first: Tensor, second: Tensor, is_lookup: tuple[bool, bool]) -> Tensor:
    """Each token of `first` with each of `second`: (..., its tokens, the other's tokens)."""
    if all(is_lookup):
        return first[..., :, None] == second[..., None, :]
    if is_lookup[0]:
        return _row_products(second, first, (False, True)).mT
    if is_lookup[1]:
        return first.gather(-1, second[..., None, :].expand(*first.shape[:-1], -1))
    return first @ second.mT


def _token_products(first: Factors, second: Factors) -> Tensor:
    """The dot product of each token's share in `first` with each one's in `second`."""
    products = first.columns @ second.columns.mT
    if first.rows is None or second.rows is None:
        return products
    return products * _row_products(first.rows, second.rows, (first.is_lookup, second.is_lookup))


def _by_weight(factors: list[Factors]) -> dict[str, list[Factors]]:
    """A vector's tokens are summed, and a whole matrix becomes a vector. No product changes."""
    groups = defaultdict(list)
    for part in factors:
        if part.is_whole:
            part = Factors(part.weight, None, part.columns.reshape(1, 1, -1))
        elif part.rows is None:
            part = Factors(part.weight, None, part.dense(1))
        groups[part.weight].append(part)
    return groups


class _Queries:
    """Test examples' gradients. A weight's are multiplied out where that makes scoring cheaper."""

    def __init__(self, batches: list[GradientBatch], shapes: dict[str, tuple[int, int]]) -> None:
        self.rows = np.concatenate([batch.rows for batch in batches])
        self.sizes = torch.cat([batch.sizes for batch in batches])
        self._shapes = shapes
        self._dense: dict[str, Tensor] = {}
        self._tokens: dict[str, list[tuple[Factors, Tensor]]] = defaultdict(list)
        uses: dict[tuple[str, bool], list[tuple[Factors, int]]] = defaultdict(list)
        starts = np.cumsum([0, *(len(batch.rows) for batch in batches)]).tolist()
        for batch, start in zip(batches, starts, strict=False):
            for part in (part for own in _by_weight(batch.factors).values() for part in own):
                uses[part.weight, part.is_lookup].append((part, start))
        for (weight, _), parts in uses.items():
            (height, width), count = shapes[weight], len(self.rows)
            tokens = sum(part.columns.shape[0] * part.columns.shape[1] for part, _ in parts)
            # For each training token: its own outer product, and its share of the dot products.
            dense_cost = height * width * (1 + count * count / tokens)
            is_small = count * height * width <= 4 * tokens * (height + width)
            is_table = (weight, True) in uses
            if parts[0][0].rows is None or (
                not is_table and is_small and dense_cost < tokens * (height + width)
            ):
                self._dense[weight] = parts[0][0].columns.new_zeros(count, height * width)
                for part, start in parts:
                    own = self._dense[weight][start : start + len(part.columns)]
                    own += part.dense(height).flatten(1)
            else:
                self._tokens[weight].append(_laid_end_to_end(parts))

    def products(self, batch: GradientBatch) -> Tensor:
        """With the gradients of a batch of training examples, but for the sizes: (batch, tests)."""
        count, like = len(batch.rows), next(iter(batch.factors)).columns
        total = like.new_zeros(count, len(self.rows))
        for weight, parts in _by_weight(batch.factors).items():
            for part in parts:
                if weight in self._dense:
                    height, width = self._shapes[weight]
                    for rows in _pieces(count, height * width):
                        own = part.take(rows).dense(height).flatten(1)
                        total[rows].addmm_(own, self._dense[weight].T)
                for tests, owners in self._tokens.get(weight, ()):
                    for rows in _pieces(count, part.columns.shape[1] * len(owners)):
                        found = _token_products(part.take(rows).end_to_end(), tests)
                        by_example = found.view(len(total[rows]), -1, len(owners)).sum(1)
                        total[rows].index_add_(1, owners, by_example)
        return total


def _pieces(count: int, size: int) -> Iterator[slice]:
    step = max(1, _MOST_PRODUCTS // size)
    return (slice(start, start + step) for start in range(0, count, step))


def _laid_end_to_end(parts: list[tuple[Factors, int]]) -> tuple[Factors, Tensor]:
    """The tokens of several batches as one long example, and the test example that owns each."""
    flat = [part.end_to_end() for part, _ in parts]
    rows = torch.cat([part.rows for part in flat if part.rows is not None], dim=1)
    columns = torch.cat([part.columns for part in flat], dim=1)
    owners = np.concatenate(
        [np.arange(len(p.columns)).repeat(p.columns.shape[1]) + start for p, start in parts]
    )
    return Factors(flat[0].weight, rows, columns), to_device(owners, columns.device)


def _names_the_last_layer(model: nn.Module, layers: Any) -> bool:
    task = find_task(model)
    if layers and (task is None or task.data in ("class", "labels", "number")):
        with suppress(InputError):
            return named_layer(model, None, layers) is linear_layers(model)[-1]
    return False


class TracIn(WholeModelInfluence):
    """The dot product of loss gradients, as Captum's `TracInCP` gives it, with the same arguments.

    With `layers=None` every trainable weight counts. If `layers` or `final_fc_layer` names the last
    linear layer alone, the result is a `LastLayerTracIn`, which keeps its work for later queries.
    """

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        model = args[0] if args else kwargs.get("model")
        layers = args[4] if len(args) > 4 else kwargs.get("layers")
        if cls is TracIn and isinstance(model, nn.Module):
            is_last = _names_the_last_layer(model, layers)
            if is_last or kwargs.get("final_fc_layer") is not None:
                return LastLayerTracIn(*args, **kwargs)
        return super().__new__(cls)

    def __init__(self, *args: Any, final_fc_layer: Any = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._backpropagation()  # refuses unknown layers

    def _backpropagation(self) -> Backpropagation:
        return Backpropagation(unwrapped(self.model), self.layers, self.batch_size, is_precise=True)

    def _test_loss(self, tests: Examples) -> PerExample:
        loss, task = loss_of(tests.task, self.test_loss_fn), tests.task
        if task is None or task.data != "number" or self.test_loss_fn is not None:
            return loss

        def or_output(logits: Tensor, labels: Tensor) -> Tensor:
            """A label that is the prediction itself has no loss, and asks about the output."""
            gaps = (logits - labels.reshape(logits.shape)).nan_to_num().abs()
            is_own = (gaps <= 1e-5 * (1 + logits.abs())).all(1)
            return torch.where(is_own, -task.outputs(logits, labels), loss(logits, labels))

        return or_output

    def _queries(self, passes: Backpropagation, tests: Examples) -> Iterator[_Queries]:
        held: list[GradientBatch] = []
        for batch in passes.batches(tests, self._test_loss(tests)):
            held.append(batch)
            parts = (part for own in held for part in own.factors if part.rows is not None)
            if sum(part.size for part in parts) > _MOST_HELD:
                queries, held = _Queries(held, passes.shapes), []
                yield queries
        if held:
            queries, held = _Queries(held, passes.shapes), []
            yield queries

    def _score_blocks(self, inputs: Any, show_progress: bool) -> Iterator[Tensor]:
        tests, (train, copies) = self._examples(inputs), self._training().distinct
        passes, loss = self._backpropagation(), loss_of(train.task, self.loss_fn)
        for block in row_blocks(len(tests), len(copies)):
            some, scores = tests.take(block), None
            with closing(self._each_checkpoint()) as loaded:
                for _, rate in loaded:
                    passes.prepare(train, loss)
                    for queries in self._queries(passes, some):
                        found, like = self._scores(passes, queries, train, loss, show_progress)
                        scores = (
                            found.new_zeros(len(some), len(train)) if scores is None else scores
                        )
                        scores[queries.rows] += rate * found
            assert scores is not None
            if not scores.isfinite().all():
                # A broken test example spoils its whole row, and a training example its column.
                check_finite(scores.nan_to_num(torch.inf).abs().amin(1), "test", some.rows)
                check_finite(scores.T, "training", train.rows)
            yield narrowed(scores[:, copies], like, least=1e-36)

    @staticmethod
    def _scores(
        passes: Backpropagation, queries: _Queries, train: Examples, loss: PerExample, show: bool
    ) -> tuple[Tensor, Tensor]:
        """In float64, with a tensor in the model's own precision."""
        scores = queries.sizes.new_empty(len(train), len(queries.rows))
        with progress("Gradients of training examples", len(train), show) as advance:
            for batch in passes.batches(train, loss):
                products = queries.products(batch)
                rows = to_device(batch.rows, scores.device)
                scores[rows] = float64(products) * batch.sizes[:, None]
                advance(len(rows))
        return scores.T * queries.sizes[:, None], products

    def _by_checkpoint(self, inputs: Any, show_progress: bool = False) -> Iterator[Any]:
        """Each checkpoint's number and rate, with each batch of the inputs' loss gradients."""
        examples, passes = self._examples(inputs), self._backpropagation()
        total = len(examples) * len(self.checkpoints)
        with (
            closing(self._each_checkpoint()) as loaded,
            progress("Gradients", total, show_progress) as advance,
        ):
            for number, (_, rate) in enumerate(loaded):
                for batch in passes.batches(examples, loss_of(examples.task, self.loss_fn)):
                    yield len(examples), passes.shapes, number, rate, batch
                    advance(len(batch.rows))

    def self_influence(
        self,
        inputs: Any = None,
        show_progress: bool = False,
        outer_loop_by_checkpoints: bool = False,
    ) -> Tensor:
        """Each example's score for itself; by default, for the training set."""
        scores: Any = None
        for count, _, _, rate, batch in self._by_checkpoint(inputs, show_progress):
            groups = _by_weight(batch.factors).values()
            pairs = (_token_products(a, b) for own in groups for a in own for b in own)
            squares = torch.stack([products.sum((1, 2)) for products in pairs]).sum(0)
            scores = batch.sizes.new_zeros(count) if scores is None else scores
            scores[batch.rows] += rate * float64(squares) * batch.sizes.square()
        check_finite(scores, "training" if inputs is None else "test")
        return narrowed(scores, squares, least=1e-36)

    def compute_intermediate_quantities(self, inputs: Any, aggregate: bool = False) -> Tensor:
        """Each example's whole gradient at each checkpoint. With `aggregate`, their sum."""
        vectors: Any = None
        for count, shapes, number, rate, batch in self._by_checkpoint(inputs):
            ends = np.cumsum([0, *(height * width for height, width in shapes.values())]).tolist()
            starts = dict(zip(shapes, ends, strict=False))
            for part in batch.factors:
                if vectors is None:
                    height = 1 if aggregate else count
                    vectors = part.columns.new_zeros(height, len(self.checkpoints), ends[-1])
                sized = part.times(batch.sizes * rate**0.5)
                dense = (sized.end_to_end() if aggregate else sized).dense(shapes[part.weight][0])
                place = slice(starts[part.weight], starts[part.weight] + dense[0].numel())
                vectors[[0] if aggregate else batch.rows, number, place] += dense.flatten(1)
        check_finite(vectors, "test")
        return vectors.flatten(1)


TracIn.register(LastLayerTracIn)
