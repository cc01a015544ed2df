"""The embedding rows that a stack of fine-tunes reads, without a copy of any whole table."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from iaeval_captum.models.tokens import to_device


class Tables:
    """Gives each (model, embedding row) pair one index, so a stack trains only the rows it reads.

    AdamW would just decay the other rows, so they are scaled by `decay` when read.
    """

    def __init__(self, tables: Sequence[nn.Embedding]) -> None:
        self._tables = [table.weight.detach() for table in tables]
        self._bounds = np.cumsum([0, *map(len, self._tables)])
        self._pad_rows = [
            bound + table.padding_idx
            for bound, table in zip(self._bounds, tables, strict=False)
            if table.padding_idx is not None
        ]
        self.release()

    def release(self) -> None:
        #: The sorted indices that are trained.
        self.indices = np.empty(0, np.int64)
        self._trained = self._tables[0][:0]
        self.decay = 1.0

    def _tensor(self, array: np.ndarray) -> Tensor:
        return to_device(array, self._tables[0].device)

    def _locate(
        self, rows: Sequence[np.ndarray], owners: np.ndarray | int
    ) -> tuple[np.ndarray, ...]:
        """The sorted indices that some tokens read, and each token's places among them."""
        indices = np.stack(rows, axis=1) + self._bounds[:-1]
        indices += np.reshape(owners, (-1, 1)) * self._bounds[-1]
        distinct, places = np.unique(indices, return_inverse=True)
        return distinct, places.reshape(indices.shape)

    def _pretrained(self, indices: np.ndarray) -> Tensor:
        own, places = np.unique(indices % self._bounds[-1], return_inverse=True)
        parts = np.split(own, np.searchsorted(own, self._bounds[1:-1]))
        values = [
            table.index_select(0, self._tensor(part - bound))
            for table, part, bound in zip(self._tables, parts, self._bounds, strict=False)
        ]
        return torch.cat(values).index_select(0, self._tensor(places))

    def _current(self, indices: np.ndarray) -> Tensor:
        values = self._pretrained(indices).mul_(self.decay)
        _, here, there = np.intersect1d(
            indices, self.indices, assume_unique=True, return_indices=True
        )
        return values.index_copy_(0, self._tensor(here), self._trained[self._tensor(there)])

    def start(
        self, rows: Sequence[np.ndarray], owners: np.ndarray | int = 0
    ) -> tuple[Tensor, np.ndarray]:
        """The rows to train in place, and each token's places among them.

        `rows` has the row that each token reads in each table, and `owners` each token's model.
        """
        self.indices, places = self._locate(rows, owners)
        self._trained, self.decay = self._pretrained(self.indices), 1.0
        table = self._trained.detach().requires_grad_()
        pads = np.flatnonzero(np.isin(self.indices % self._bounds[-1], self._pad_rows))
        if len(pads):  # as in nn.Embedding, they get no gradient
            frozen = self._tensor(pads)
            table.register_hook(lambda gradient: gradient.index_fill(0, frozen, 0))
        return table, places

    def owners(self) -> Tensor:
        """The model that each trained row belongs to."""
        return self._tensor(self.indices // self._bounds[-1])

    def read(
        self, rows: Sequence[np.ndarray], owners: np.ndarray | int = 0
    ) -> tuple[Tensor, np.ndarray]:
        """As `start`, for prediction after training."""
        indices, places = self._locate(rows, owners)
        return self._current(indices), places

    def whole(self) -> tuple[Tensor, ...]:
        """The first model's tables."""
        return self._current(np.arange(self._bounds[-1])).split(list(map(len, self._tables)))
