"""The embedding rows that a stack of fine-tunes reads, without a copy of any whole table."""

import numpy as np
import torch
from torch import Tensor

from iaeval_captum.models.anatomy import Anatomy
from iaeval_captum.models.tokens import Tokens


class Tables:
    """Numbers the rows of all tables in one run, and repeats that run for each model.

    Only the rows that a subset reads are trained. AdamW would just decay the others, so they are
    scaled by `decay` when read.
    """

    def __init__(self, anatomy: Anatomy) -> None:
        self._anatomy = anatomy
        self._tables = [table.weight.detach() for table in anatomy.tables]
        self._bounds = np.cumsum([0, *map(len, self._tables)])
        self._pad_rows = [
            bound + table.padding_idx
            for bound, table in zip(self._bounds, anatomy.tables, strict=False)
            if table.padding_idx is not None
        ]
        self._rows = np.empty(0, np.int64)
        self._trained = self._tables[0][:0]
        self.decay = 1.0

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._tables[0].device)

    def _locate(self, tokens: Tokens, models: int) -> tuple[np.ndarray, np.ndarray]:
        """The sorted rows that each model's share of `tokens` reads, and each token's places."""
        owners = np.repeat(np.arange(len(tokens)) // (len(tokens) // models), tokens.lengths)
        rows = np.stack(self._anatomy.table_rows(tokens), axis=1) + self._bounds[:-1]
        distinct, places = np.unique(rows + owners[:, None] * self._bounds[-1], return_inverse=True)
        return distinct, places.reshape(rows.shape)

    def _pretrained(self, rows: np.ndarray) -> Tensor:
        own, places = np.unique(rows % self._bounds[-1], return_inverse=True)
        parts = np.split(own, np.searchsorted(own, self._bounds[1:-1]))
        values = [
            table.index_select(0, self._tensor(part - bound))
            for table, part, bound in zip(self._tables, parts, self._bounds, strict=False)
        ]
        return torch.cat(values).index_select(0, self._tensor(places))

    def _current(self, rows: np.ndarray) -> Tensor:
        values = self._pretrained(rows).mul_(self.decay)
        _, here, there = np.intersect1d(rows, self._rows, assume_unique=True, return_indices=True)
        return values.index_copy_(0, self._tensor(here), self._trained[self._tensor(there)])

    def start(self, tokens: Tokens, models: int) -> tuple[Tensor, np.ndarray]:
        """The rows to train in place, and each token's places among them."""
        self._rows, places = self._locate(tokens, models)
        self._trained, self.decay = self._pretrained(self._rows), 1.0
        table = self._trained.detach().requires_grad_()
        frozen = self._tensor(
            np.flatnonzero(np.isin(self._rows % self._bounds[-1], self._pad_rows))
        )
        if len(frozen):  # a pad token inside a text
            table.register_hook(lambda gradient: gradient.index_fill(0, frozen, 0))
        return table, places

    def read(self, tokens: Tokens, models: int) -> tuple[Tensor, np.ndarray]:
        """The same for prediction, after training."""
        rows, places = self._locate(tokens, models)
        return self._current(rows), places

    def whole(self) -> tuple[Tensor, ...]:
        """The first model's tables."""
        return self._current(np.arange(self._bounds[-1])).split(list(map(len, self._tables)))
