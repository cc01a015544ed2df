"""Tokenised texts, stored end to end with no padding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import torch

from iaeval_captum.runtime.cache import key_of
from iaeval_captum.text.examples import Text


@dataclass(frozen=True)
class Tokens:
    """Example `i` is `ids[offsets[i]:offsets[i + 1]]`. `types` holds its segment ids, if any."""

    ids: np.ndarray
    types: np.ndarray | None
    offsets: np.ndarray

    @classmethod
    def from_rows(cls, ids: Sequence[Any], types: Sequence[Any] | None = None) -> "Tokens":
        def flat(rows: Sequence[Any]) -> np.ndarray:
            return np.fromiter(chain.from_iterable(rows), np.int32)

        return cls(flat(ids), None if types is None else flat(types), _offsets(map(len, ids)))

    @classmethod
    def join(cls, parts: Sequence["Tokens"]) -> "Tokens":
        types = [part.types for part in parts if part.types is not None]
        return cls(
            np.concatenate([part.ids for part in parts]),
            np.concatenate(types) if types else None,
            _offsets(np.concatenate([part.lengths for part in parts])),
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def positions(self) -> np.ndarray:
        """Each token's place in its own example."""
        return np.arange(len(self.ids)) - np.repeat(self.offsets[:-1], self.lengths)

    def locate(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where the tokens of `rows` lie in `ids`, and their offsets once gathered."""
        starts = self.offsets[rows]
        lengths = self.offsets[rows + 1] - starts
        offsets = _offsets(lengths)
        return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths), offsets

    def take(self, rows: np.ndarray) -> "Tokens":
        places, offsets = self.locate(rows)
        return Tokens(self.ids[places], None if self.types is None else self.types[places], offsets)

    def key(self, row: int) -> bytes:
        """The content of one example: equal for equal examples only."""
        span = slice(self.offsets[row], self.offsets[row + 1])
        return self.ids[span].tobytes() + (
            b"" if self.types is None else self.types[span].tobytes()
        )

    def digest(self) -> str:
        """A hash of all the examples, in order."""
        parts = (self.offsets, self.ids, self.ids[:0] if self.types is None else self.types)
        return key_of(*(part.astype("<i8").tobytes() for part in parts)).hex()

    def first_copies(self) -> np.ndarray:
        """For each example, the lowest index that has the same content."""
        seen: dict[bytes, int] = {}
        return np.array([seen.setdefault(self.key(row), row) for row in range(len(self))], int)

    def by_length(self, budget: int, same_length: bool = False) -> Iterator[np.ndarray]:
        """Batches of rows of about `budget` tokens, longest examples first."""
        order = np.argsort(-self.lengths, kind="stable")
        lengths = self.lengths[order]
        start = 0
        while start < len(order):
            stop = start + max(1, budget // max(1, lengths[start]))
            if same_length:
                stop = start + (lengths[start:stop] == lengths[start]).sum()
            yield order[start:stop]
            start = stop

    def padded(
        self, pad_id: int | None, device: torch.device, left: bool = False
    ) -> dict[str, torch.Tensor]:
        """The keyword arguments of a Hugging Face model, padded on the right unless `left`."""
        mask = np.arange(self.lengths.max()) < self.lengths[:, None]
        mask = mask[:, ::-1] if left else mask

        def spread(values: np.ndarray | int, fill: int) -> torch.Tensor:
            table = np.full(mask.shape, fill, np.int64)
            table[mask] = values
            return torch.from_numpy(table).to(device)

        inputs = {"input_ids": spread(self.ids, pad_id or 0), "attention_mask": spread(1, 0)}
        if self.types is not None:
            inputs["token_type_ids"] = spread(self.types, 0)
        return inputs


def _offsets(lengths: Any) -> np.ndarray:
    counts = lengths if isinstance(lengths, np.ndarray) else np.fromiter(lengths, np.int64)
    return np.concatenate([[0], np.cumsum(counts)])


def tokenize(tokenizer: Any, texts: Sequence[Text], max_length: int) -> Tokens:
    """Tokenise single texts or pairs, cut to `max_length` tokens."""
    parts = []
    # A tokenizer's own output is tens of times larger than the ids, so take it in pieces.
    for start in range(0, len(texts), 4096):
        columns = map(list, zip(*texts[start : start + 4096], strict=True))
        encoded = tokenizer(
            *columns, truncation=True, max_length=max_length, return_attention_mask=False
        )
        parts.append(Tokens.from_rows(encoded["input_ids"], encoded.get("token_type_ids")))
    return Tokens.join(parts)
