"""Retrieval baselines, which look at words and labels but not at the trained model."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from iaeval_captum.errors import InputError
from iaeval_captum.influence.base import row_blocks
from iaeval_captum.influence.whole_model.base import WholeModelInfluence
from iaeval_captum.influence.whole_model.examples import Examples
from iaeval_captum.models.embedding import Embedder
from iaeval_captum.models.inference import device_of
from iaeval_captum.models.loading import load_tokenizer

#: From test examples to their similarity with each training example.
_Similarity = Callable[[Examples], np.ndarray]


def _token_ids(examples: Examples) -> list[list[int]]:
    """With the completion's, where that goes to a decoder of its own."""
    if examples.task is None:
        raise InputError(
            "Retrieval baselines need tokenised examples, for a model of a known task."
        )
    keys = ["input_ids", *["labels"] * (examples.task.data == "translation")]
    joined = (np.concatenate([item[key].ravel() for key in keys]) for item in examples.items)
    return [ids[ids >= 0].tolist() for ids in joined]


class _Retrieval(WholeModelInfluence):
    """With `signed`, examples of the other classes count against, and as much in all as for."""

    def __init__(self, *args: Any, signed: bool = True, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.signed = signed
        self._index: tuple[Examples, _Similarity] | None = None

    @abstractmethod
    def _indexed(self, train: Examples) -> _Similarity: ...

    def _score_blocks(self, inputs: Any, show_progress: bool) -> Iterator[Tensor]:
        tests, train = self._examples(inputs), self._training()
        if self._index is None or self._index[0] is not train:
            self._index = train, self._indexed(train)
        known, asked = train.choices, tests.choices
        is_signed = self.signed and train.task is not None and train.task.data == "class"
        for block in row_blocks(len(tests), len(train)):
            scores = self._index[1](tests.take(block))
            if is_signed and known is not None and asked is not None:
                others = max(1, len(np.unique(known)) - 1)
                scores *= np.where(asked[block, None] == known, 1, -1 / others)
            yield torch.from_numpy(scores)


class Bm25(_Retrieval):
    """BM25 over the model's tokens, through bm25s."""

    def _indexed(self, train: Examples) -> _Similarity:
        import bm25s

        def words(examples: Examples) -> list[list[str]]:
            return [list(map(str, ids)) for ids in _token_ids(examples)]

        index = bm25s.BM25()
        index.index(words(train), show_progress=False)
        return lambda tests: np.stack([index.get_scores(query) for query in words(tests)])


class EmbeddingSimilarity(_Retrieval):
    """The cosine between sentence embeddings, through sentence-transformers.

    Args:
        encoder: A sentence-transformers model, or its name or folder.
        tokenizer: Turns the examples back into text. By default the one saved with the model.
    """

    def __init__(
        self,
        *args: Any,
        encoder: Any = "sentence-transformers/all-MiniLM-L6-v2",
        tokenizer: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self._embed = Embedder(encoder, device_of(self.model))
        self._tokenizer = load_tokenizer(self.model) if tokenizer is None else tokenizer

    def _indexed(self, train: Examples) -> _Similarity:
        def vectors(examples: Examples) -> np.ndarray:
            ids = _token_ids(examples)
            return self._embed(self._tokenizer.batch_decode(ids, skip_special_tokens=True))

        known = vectors(train)
        return lambda tests: vectors(tests) @ known.T
