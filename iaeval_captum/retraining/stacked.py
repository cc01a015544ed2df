"""Fine-tuning through the packed pass, several models at once."""

import copy
from contextlib import closing
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from iaeval_captum.models import packed
from iaeval_captum.models.anatomy import Anatomy, anatomy_of
from iaeval_captum.models.inference import batch_budget
from iaeval_captum.models.tokens import Tokens
from iaeval_captum.retraining.dropout import Dropout
from iaeval_captum.retraining.optimiser import AdamW
from iaeval_captum.retraining.recipe import Recipe
from iaeval_captum.retraining.stack import as_stacked, dense_layers, stacked_anatomy
from iaeval_captum.retraining.tables import Tables
from iaeval_captum.runtime.progress import Advance


def _parts(model: Any) -> Anatomy:
    anatomy = anatomy_of(model)
    assert anatomy is not None
    return anatomy


class StackedEngine:
    """Trains a stack of copies of `model`, which it never changes, in memory that it reuses."""

    def __init__(self, model: Any, recipe: Recipe) -> None:
        self._model, self._anatomy, self._recipe = model, _parts(model), recipe
        self._tables = Tables(self._anatomy)
        layers = dense_layers(self._anatomy)
        self._start = [part.contiguous() for layer in layers for part in as_stacked(layer)]
        self._device = self._start[0].device
        self.release()

    def release(self) -> None:
        """Give back the stack's memory."""
        self._memory: list[list[Tensor]] = []
        self._weights: list[Tensor] = []
        self._stack = self._anatomy

    def _reset(self, models: int) -> list[list[Tensor]]:
        """The starting weights, and AdamW's two zeroed moments."""
        if not self._memory or len(self._memory[0][0]) < models:
            self.release()
            self._memory = [[w.new_empty(models, *w.shape) for w in self._start] for _ in range(3)]
        weights, means, squares = ([part[:models] for part in kind] for kind in self._memory)
        for weight, start in zip(weights, self._start, strict=True):
            weight.copy_(start)
        torch._foreach_zero_([*means, *squares])
        return [[weight.detach().requires_grad_() for weight in weights], means, squares]

    def _logits(
        self, table: Tensor, places: np.ndarray, offsets: np.ndarray, drop: Dropout | None
    ) -> Tensor:
        layout = packed.Layout(offsets, table, len(self._weights[0]))
        rows = torch.from_numpy(places[layout.sources]).to(self._device)
        with self._recipe.autocast(self._device):
            return packed.forward(self._stack, F.embedding(rows, table).sum(1), layout, drop)[
                1
            ].float()

    def train(self, tokens: Tokens, labels: np.ndarray, advance: Advance) -> None:
        """One model for each row of `labels`. `tokens` holds each model's examples in turn."""
        models, size = labels.shape
        self._weights, means, squares = self._reset(models)
        self._stack = stacked_anatomy(self._anatomy, self._weights)
        table, places = self._tables.start(tokens, models)
        optimiser = AdamW(
            [table, *self._weights],
            [torch.zeros_like(table), *means],
            [torch.zeros_like(table), *squares],
            self._recipe.weight_decay,
        )
        drop = Dropout(self._recipe.seed, models)
        with closing(optimiser):
            for rows, rate in self._recipe.steps(size):
                where, offsets = tokens.locate((size * np.arange(models)[:, None] + rows).ravel())
                targets = torch.from_numpy(labels[:, rows].ravel()).to(self._device)
                logits = self._logits(table, places[where], offsets, drop)
                optimiser.step(F.cross_entropy(logits, targets, reduction="sum") / len(rows), rate)
                self._tables.decay *= 1 - rate * self._recipe.weight_decay
                advance(1)

    @torch.no_grad()
    def predict(self, tokens: Tokens, rows: np.ndarray) -> np.ndarray:
        """Each model's probabilities for its own `rows` of `tokens`: (models, rows, classes)."""
        models = len(rows)
        result = self._start[0].new_empty(*rows.shape, self._anatomy.last.out_features)
        longest = tokens.take(np.take_along_axis(rows, tokens.lengths[rows].argmax(0)[None], 0)[0])
        for columns in longest.by_length(max(1, batch_budget(self._device) // models)):
            batch = tokens.take(rows[:, columns].ravel())
            logits = self._logits(*self._tables.read(batch, models), batch.offsets, None)
            result[:, columns] = logits.view(models, len(columns), -1)
        return result.softmax(-1).cpu().numpy()

    @torch.no_grad()
    def export(self) -> Any:
        """The first model of the stack."""
        model = copy.deepcopy(self._model)
        anatomy = _parts(model)
        targets = [part for layer in dense_layers(anatomy) for part in as_stacked(layer)]
        for target, weight in zip(targets, self._weights, strict=True):
            target.copy_(weight[0])
        for table, values in zip(anatomy.tables, self._tables.whole(), strict=True):
            table.weight.copy_(values)
        return model.eval()
