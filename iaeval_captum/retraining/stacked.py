"""Fine-tuning through the packed pass, several models at once."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from iaeval_captum.models import packed
from iaeval_captum.models.inference import batch_budget, device_of
from iaeval_captum.models.tasks import IGNORED, Task
from iaeval_captum.models.tokens import Tokens, to_device
from iaeval_captum.models.transfers import Send, sent_ahead
from iaeval_captum.retraining.dropout import Dropout
from iaeval_captum.retraining.examples import Encoded, tokens_of
from iaeval_captum.retraining.optimiser import AdamW
from iaeval_captum.retraining.recipe import Recipe, in_parts
from iaeval_captum.retraining.stack import Stack, Tagger
from iaeval_captum.retraining.subsets import Group
from iaeval_captum.retraining.tables import Tables
from iaeval_captum.runtime.progress import Advance


@dataclass(frozen=True)
class _Batch:
    """Equally many examples for each model. A tagger's tokens count as examples of one token."""

    layout: packed.Layout
    #: Each token's places among the embedding rows.
    places: Tensor
    labels: Tensor
    #: The example that each of `labels` belongs to, by its place in the batch.
    owners: np.ndarray


class StackedEngine:
    """Trains a stack of copies of `model`, which it never changes, in memory that it reuses."""

    def __init__(self, model: Any, task: Task, recipe: Recipe, stack: Stack) -> None:
        self._task, self._recipe, self._stack, self._device = task, recipe, stack, device_of(model)
        self._names = {weight: name for name, weight in model.named_parameters()}
        self._tags = isinstance(stack.anatomy, Tagger)
        self._tables = Tables(stack.anatomy.tables)
        self._trains_tables = stack.anatomy.tables[0].weight.requires_grad
        self._start = [torch.atleast_2d(w.detach().t()).contiguous() for w in stack.trained]
        self.release()

    def release(self) -> None:
        """Give back the stack's memory."""
        self._memory: list[list[Tensor]] = []
        self._weights: list[Tensor] = []
        self._tables.release()

    def _reset(self, models: int) -> list[list[Tensor]]:
        """The starting weights, and AdamW's two zeroed moments."""
        if not self._memory or len(self._memory[0][0]) < models:
            self.release()
            self._memory = [[w.new_empty(models, *w.shape) for w in self._start] for _ in range(3)]
        state = [[part[:models] for part in kind] for kind in self._memory]
        for weight, start in zip(state[0], self._start, strict=True):
            weight.copy_(start)
        torch._foreach_zero_([*state[1], *state[2]])
        if models == 1:  # one model takes the ordinary layers, which have no axis for models
            shapes = [weight.shape[::-1] for weight in self._stack.trained]
            state = [list(map(Tensor.view, kind, shapes)) for kind in state]
        return [[weight.detach().requires_grad_() for weight in state[0]], *state[1:]]

    def _labels(self, examples: Sequence[Encoded]) -> np.ndarray:
        """One row for each example, or for each token."""
        labels = [example["labels"] for example in examples]
        if self._tags:
            return np.concatenate(labels).astype(np.int64)
        return np.array(labels, np.int64 if self._task.data == "class" else np.float32)

    def _embedding_rows(self, tokens: Tokens, models: int) -> tuple[list[np.ndarray], np.ndarray]:
        """What `Tables` takes, for `tokens` that hold each model's examples in turn."""
        owners = np.repeat(np.arange(len(tokens)) // (len(tokens) // models), tokens.lengths)
        return self._stack.anatomy.table_rows(tokens), owners

    def _batch(
        self, offsets: np.ndarray, places: np.ndarray, labels: np.ndarray, models: int, send: Send
    ) -> _Batch:
        layout = packed.Layout(offsets, self._start[0], models, send)
        owners = np.arange(len(offsets) - 1)
        if self._tags:
            owners = np.repeat(owners, np.diff(offsets))[layout.sources]
            labels = np.where(layout.is_token, labels[layout.sources], IGNORED)[:, None]
        return _Batch(layout, send(places[layout.sources]), send(labels), owners)

    def _logits(self, layers: Any, table: Tensor, batch: _Batch, drop: Dropout | None) -> Tensor:
        with self._recipe.autocast(self._device):
            embedded = F.embedding(batch.places, table).sum(1)
            if not self._tags:
                return packed.forward(layers, embedded, batch.layout, drop)[1].float()
            states = packed.encode(layers, embedded, batch.layout, drop)
            states = states if drop is None else drop(states, layers.last_drop)
            return layers.last(states).float()[:, None]

    def train(self, group: Group, parts: int, advance: Advance) -> None:
        """All the group's models, with each batch in at most so many `parts`."""
        models, size = group.rows.shape
        distinct, labels = tokens_of(group.examples), self._labels(group.examples)
        tokens, counts = distinct.take(group.rows.ravel()), np.ones(len(distinct))
        if self._tags:
            counts = np.add.reduceat(labels != IGNORED, distinct.offsets[:-1])
        labels = labels[
            distinct.locate(group.rows.ravel())[0] if self._tags else group.rows.ravel()
        ]
        counts = counts[group.rows]
        state = self._reset(models)
        self._weights = state[0]
        table, places = self._tables.start(*self._embedding_rows(tokens, models))
        optimiser = self._optimiser(state, table, models, parts)
        drop = Dropout(self._recipe.seed, models)
        layers = self._stack.on(self._weights, drop)

        def prepare(step: tuple[np.ndarray, float], send: Send) -> tuple[list[Any], float]:
            totals = counts[:, step[0]].sum(1, keepdims=True).clip(min=1)  # with removed examples
            ready, before = [], (0, 0)
            for piece in in_parts(step[0], parts):
                rows = (size * np.arange(models)[:, None] + piece).ravel()
                where, offsets = tokens.locate(rows)
                own = labels[where if self._tags else rows]
                batch = self._batch(offsets, places[where], own, models, send)
                shares = np.float32(group.kept[:, piece] / totals).ravel()[batch.owners]
                ready.append((batch, send(shares), (len(piece), *before)))
                before = before[0] + len(piece), before[1] + len(where)
            return ready, step[1]

        def loss(batch: _Batch, shares: Tensor, part: tuple[int, int, int]) -> Tensor:
            drop.start(*part)
            logits = self._logits(layers, table, batch, drop)
            return self._task.losses(logits, batch.labels) @ shares

        with closing(optimiser):
            for batches, rate in sent_ahead(self._recipe.steps(size), prepare, self._device):
                optimiser.step((loss(*batch) for batch in batches), rate)
                if self._trains_tables:
                    self._tables.decay *= 1 - rate * self._recipe.weight_decay
                advance(1)

    def _optimiser(
        self, state: list[list[Tensor]], table: Tensor, models: int, parts: int
    ) -> AdamW:
        owners = [torch.arange(models, device=self._device)] * len(state[0])
        if table.requires_grad_(self._trains_tables).requires_grad:
            more = table, torch.zeros_like(table), torch.zeros_like(table)
            state = [[own, *others] for own, others in zip(more, state, strict=True)]
            owners = [self._tables.owners(), *owners]
        weights, means, squares = state
        return AdamW(
            weights, means, squares, self._recipe, parts == 1, owners if models > 1 else None
        )

    @torch.no_grad()
    def predict(self, group: Group, parts: int) -> np.ndarray:
        """What the group asks of each trained model: (models, tests, values)."""
        rows, models = group.test_rows, len(group.test_rows)
        tokens, labels = tokens_of(group.tests), self._labels(group.tests)
        layers, send = self._stack.on(self._weights, None), partial(to_device, device=self._device)
        longest = tokens.take(np.take_along_axis(rows, tokens.lengths[rows].argmax(0)[None], 0)[0])
        order = list(longest.by_length(max(1, batch_budget(self._device) // models // parts)))
        results = []
        for columns in order:
            own = rows[:, columns].ravel()
            some, where = tokens.take(own), tokens.locate(own)[0] if self._tags else own
            table, places = self._tables.read(*self._embedding_rows(some, models))
            batch = self._batch(some.offsets, places, labels[where], models, send)
            logits = self._logits(layers, table, batch, None)
            if group.probabilities:
                values = logits.softmax(-1)
            else:
                values = self._task.outputs(logits, batch.labels)
                values = values.new_zeros(len(own)).index_add_(0, send(batch.owners), values)
            results.append(values.view(models, len(columns), -1))
        return torch.cat(results, 1).cpu().numpy()[:, np.argsort(np.concatenate(order))]

    def export(self) -> dict[str, Tensor]:
        """All that training has changed in a stack of one model, by name."""
        changed = dict(zip(self._stack.trained, map(torch.t, self._weights), strict=True))
        if self._trains_tables:
            tables = [table.weight for table in self._stack.anatomy.tables]
            changed.update(zip(tables, self._tables.whole(), strict=True))
        return {self._names[weight]: values for weight, values in changed.items()}
