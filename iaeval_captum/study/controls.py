"""The controls: rankings of the training examples that need no model."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from iaeval_captum.measures.verdict import CHANCE, SAME_LABEL, WORD_OVERLAP
from iaeval_captum.models.tasks import IGNORED
from iaeval_captum.study.source import Source, draw
from iaeval_captum.text.examples import Text

_LABELLED = ("class", "labels", "number", "tags")
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
#: A word, or else one character: a punctuation mark, or part of a script that has no spaces.
_TERM = rf"[^\W{_UNSPACED}]+|\S"


class Controls:
    """`names` are those that suit the task. Only a run with faithfulness has `word_overlap`."""

    def __init__(self, source: Source, word_overlap: bool) -> None:
        self._source, self._kind = source, source.task.data
        has = {CHANCE: True, SAME_LABEL: self._kind in _LABELLED, WORD_OVERLAP: word_overlap}
        self.names = [name for name in has if has[name]]

    @cached_property
    def _tfidf(self) -> tuple[TfidfVectorizer, Any]:
        terms = TfidfVectorizer(token_pattern=_TERM)
        return terms, terms.fit_transform(
            f"{' '.join(text)} ." for text in self._source.train_texts
        )

    def _support(self, explained: Any) -> np.ndarray:
        """How far each training example's label alone favours the `explained` labels."""
        source = self._source
        if self._kind == "class":
            return source.train_labels == explained
        if self._kind == "tags":
            tags = set(explained) - {IGNORED}
            return np.array([sum(t in tags for t in own["tags"]) for own in source.train.records])
        if self._kind not in _LABELLED:
            return np.ones(len(source.train))
        is_explained = np.isfinite(explained) & np.not_equal(explained, IGNORED)
        column = source.train_labels.reshape(len(source.train), -1)[:, is_explained.argmax()]
        return (column - column.mean()) / (column.std() or 1)

    def scores(
        self, name: str, texts: Sequence[Text], labels: Sequence[Any], seed: int
    ) -> Iterator[np.ndarray]:
        """A row for each test text, whose explained `labels` are as its task encodes them."""
        if name == WORD_OVERLAP:
            terms, train = self._tfidf
            for own, label in zip(terms.transform(map(" ".join, texts)), labels, strict=True):
                cosines = train @ own.toarray()[0]
                yield np.where(self._support(label) > 0, cosines, -cosines)
            return
        rng = draw(name, seed)
        # Subsets even out other labels than classes only roughly: there, chance just breaks ties.
        weight = 1 if self._kind == "class" else 1e-12
        for label in labels:
            noise = rng.random(len(self._source.train))
            yield noise if name == CHANCE else weight * noise + self._support(label)
