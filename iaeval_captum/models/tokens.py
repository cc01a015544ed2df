"""Tokenised texts, stored end to end with no padding."""

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import torch

from iaeval_captum.runtime.cache import key_of
from iaeval_captum.text.examples import Text

# A tokenizer's own output is tens of times larger than its input, so it gets a piece at a time.
_MOST_TEXTS, _MOST_CHARACTERS = 4096, 2**18
_WORD_BREAK = re.compile("[ \n\u3002\uff0c]")  # with the Chinese full stop and comma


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
        return first_places(map(self.key, range(len(self))))

    def by_length(self, budget: int, same_length: bool = False) -> Iterator[np.ndarray]:
        """Batches of rows of about `budget` tokens, longest examples first."""
        return by_length(self.lengths, budget, same_length)

    def padded(
        self, pad_id: int | None, device: torch.device, left: bool = False
    ) -> dict[str, torch.Tensor]:
        """The keyword arguments of a Hugging Face model, padded on the right unless `left`."""
        mask = np.arange(self.lengths.max()) < self.lengths[:, None]
        mask = mask[:, ::-1] if left else mask

        def spread(values: np.ndarray | int, fill: int) -> torch.Tensor:
            table = np.full(mask.shape, fill, np.int64)
            table[mask] = values
            return to_device(table, device)

        inputs = {"input_ids": spread(self.ids, pad_id or 0), "attention_mask": spread(1, 0)}
        if self.types is not None:
            inputs["token_type_ids"] = spread(self.types, 0)
        return inputs


def _offsets(lengths: Any) -> np.ndarray:
    counts = lengths if isinstance(lengths, np.ndarray) else np.fromiter(lengths, np.int64)
    return np.concatenate([[0], np.cumsum(counts)])


def to_device(values: np.ndarray | torch.Tensor, device: torch.device) -> torch.Tensor:
    """A tensor on `device`. The copy does not wait for the work that a GPU still has to do."""
    tensor = torch.as_tensor(values)
    if device.type == "cuda" and tensor.is_cpu:
        return tensor.contiguous().pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def first_places(keys: Iterable[Hashable]) -> np.ndarray:
    """For each key, the place where it first occurs."""
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(key, place) for place, key in enumerate(keys)], int)


def by_length(lengths: np.ndarray, budget: int, same_length: bool = False) -> Iterator[np.ndarray]:
    """Batches of rows of about `budget` tokens, longest examples first."""
    order = np.argsort(-lengths, kind="stable")
    lengths = lengths[order]
    start = 0
    while start < len(order):
        stop = start + max(1, budget // max(1, lengths[start]))
        if same_length:
            stop = start + (lengths[start:stop] == lengths[start]).sum()
        yield order[start:stop]
        start = stop


def _count(tokenizer: Any, text: str) -> int:
    return len(tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])


def _kept_words(tokenizer: Any, text: str, wanted: int) -> tuple[str, int]:
    """Whole words from the end of `text` that truncation keeps, and their number of tokens.

    They have at least `wanted` tokens, unless they are all of the text.
    """
    step = -1 if tokenizer.truncation_side == "left" else 1
    ordered, size = text[::step], 6 * wanted
    while True:
        found = _WORD_BREAK.search(ordered, size)
        part = ordered[: found.start()][::step] if found else text
        count = _count(tokenizer, part)
        if count >= wanted or not found:
            return part, count
        size *= 2


def _shortened(tokenizer: Any, parts: Text, max_length: int) -> Text:
    """A text or pair that gives the same `max_length` tokens, without most of what is cut."""
    wanted = max_length + 16  # the tokens beside a cut may differ from those of the whole text
    kept, counts = map(list, zip(*(_kept_words(tokenizer, p, wanted) for p in parts), strict=True))
    if len(parts) == 2:
        # Truncation gives an odd token to the longer text of a pair, so that must stay longer.
        is_cut = [len(short) < len(part) for short, part in zip(kept, parts, strict=True)]
        if all(is_cut):
            longer = int(_count(tokenizer, parts[1]) >= _count(tokenizer, parts[0]))
        else:
            longer = int(is_cut[1])
        if counts[longer] <= counts[1 - longer]:
            kept[longer] = _kept_words(tokenizer, parts[longer], counts[1 - longer] + 1)[0]
    return tuple(kept)


def _pieces(tokenizer: Any, texts: Sequence[Text], max_length: int) -> Iterator[list[Text]]:
    piece: list[Text] = []
    size, long = 0, 32 * (max_length + 16)
    for parts in texts:
        length = len(parts[0]) + (len(parts[1]) if len(parts) > 1 else 0)
        if length > long:
            parts = _shortened(tokenizer, parts, max_length)
            length = sum(map(len, parts))
        piece.append(parts)
        size += length
        if len(piece) == _MOST_TEXTS or size >= _MOST_CHARACTERS:
            yield piece
            piece, size = [], 0
    if piece:
        yield piece


def tokenize(tokenizer: Any, texts: Sequence[Text], max_length: int) -> Tokens:
    """Tokenise single texts or pairs, cut to `max_length` tokens."""
    parts = []
    for piece in _pieces(tokenizer, texts, max_length):
        columns = map(list, zip(*piece, strict=True))
        encoded = tokenizer(
            *columns, truncation=True, max_length=max_length, return_attention_mask=False
        )
        parts.append(Tokens.from_rows(encoded["input_ids"], encoded.get("token_type_ids")))
    return Tokens.join(parts)


def were_cut(
    tokenizer: Any, texts: Sequence[Text], max_length: int, lengths: np.ndarray | None = None
) -> np.ndarray:
    """For each text, whether `tokenize` cuts it.

    Given the `lengths` that it gave, only the texts that fill the limit are read again.
    """
    cut = np.ones(len(texts), bool) if lengths is None else np.asarray(lengths) >= max_length
    if full := [texts[row] for row in np.flatnonzero(cut).tolist()]:
        cut[cut] = tokenize(tokenizer, full, max_length + 1).lengths > max_length
    return cut
