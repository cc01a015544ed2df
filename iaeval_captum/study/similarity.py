"""Stability and plausibility on texts: each distinct text is embedded and parsed once."""

import json
from collections.abc import Callable, Sequence
from itertools import chain
from os import PathLike
from typing import Any

import numpy as np
import torch

from iaeval_captum.measures.plausibility import plausibility_by_example
from iaeval_captum.measures.stability import similar_pairs
from iaeval_captum.models.embedding import Embedder
from iaeval_captum.runtime.cache import Cache, CacheLike, Shelf, key_of
from iaeval_captum.runtime.progress import progress
from iaeval_captum.text.examples import Text
from iaeval_captum.text.parsers import Parser, Tree, load_parser
from iaeval_captum.text.parsers.base import symbol

_CHUNK = 2048
_MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def default_encoder(language: str) -> str:
    return "sentence-transformers/all-MiniLM-L6-v2" if language == "en" else _MULTILINGUAL


class _Memo:
    """A function of many texts that gives bytes for each, and never does one twice."""

    def __init__(
        self, function: Callable[[list[str]], list[bytes]], shelf: Shelf, title: str, show: bool
    ) -> None:
        self._function, self._shelf, self._title, self._show = function, shelf, title, show
        self._known: dict[bytes, bytes] = {}

    def __call__(self, texts: Sequence[str]) -> list[bytes]:
        keys = {text: key_of(text) for text in texts}
        self._known |= self._shelf.get([key for key in keys.values() if key not in self._known])
        new = sorted((t for t in keys if keys[t] not in self._known), key=lambda t: (len(t), t))
        with progress(self._title, len(new), self._show and len(new) > _CHUNK // 8) as advance:
            for start in range(0, len(new), _CHUNK):
                chunk = new[start : start + _CHUNK]
                values = dict(zip(map(keys.__getitem__, chunk), self._function(chunk), strict=True))
                self._shelf.put(values)
                self._known |= values
                advance(len(chunk))
        return [self._known[keys[text]] for text in texts]


class Similarity:
    """Compares examples. The two texts of a pair are embedded as one and parsed apart."""

    def __init__(
        self, embedder: Embedder, parser: Parser | None, show: bool = False, cache: CacheLike = None
    ) -> None:
        self.embedder, self.parser = embedder, parser
        store = Cache.of(cache)
        self._embed = _Memo(
            self._vectors, store.shelf("embeddings", embedder.identity), "Embedding", show
        )
        known = parser.identity() if parser and store.folder else None
        shelf = store.shelf("parses", known) if known else Shelf(None)
        self._parse = _Memo(self._parses, shelf, "Parsing", show)

    @classmethod
    def load(
        cls,
        language: str,
        encoder: Any,
        parser: Any,
        device: torch.device,
        show: bool = False,
        cache: CacheLike = None,
    ) -> "Similarity":
        """From names or objects. With no `encoder`, the language's; with no `parser`, no trees."""
        if isinstance(parser, str | PathLike):
            parser = load_parser(parser, language, str(device))
        encoder = default_encoder(language) if encoder is None else encoder
        return cls(Embedder(encoder, device), parser, show, cache)

    def _vectors(self, texts: list[str]) -> list[bytes]:
        return [vector.tobytes() for vector in self.embedder(texts).astype("<f4")]

    def _parses(self, texts: list[str]) -> list[bytes]:
        trees = self.parser.parse(texts) if self.parser else []
        return [json.dumps(tree).encode() for tree in trees]

    def embeddings(self, texts: Sequence[Text]) -> np.ndarray:
        vectors = self._embed([" ".join(text) for text in texts])
        return np.frombuffer(b"".join(vectors), "<f4").reshape(len(texts), -1)

    def trees(self, texts: Sequence[Text]) -> list[Tree]:
        parts = map(json.loads, self._parse(list(chain.from_iterable(texts))))
        return [tuple(symbol(*word) for _ in text for word in next(parts)) for text in texts]

    def pairs(self, tests: Sequence[Text], count: int) -> np.ndarray:
        return similar_pairs(self.embeddings(tests), count)

    def plausibility(
        self, tests: Sequence[Text], train: Sequence[Text], evidence: Sequence[np.ndarray]
    ) -> dict[str, np.ndarray]:
        """Each measure for each of `tests`, whose evidence is indices into `train`."""
        used = np.unique(np.concatenate(evidence))
        texts = [*(train[row] for row in used), *tests]
        return plausibility_by_example(
            self.embeddings(texts),
            self.trees(texts),
            np.arange(len(used), len(texts)),
            [np.searchsorted(used, rows) for rows in evidence],
        )
