"""A registered influence method's scores for a full model."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from iaeval_captum import plugins
from iaeval_captum.errors import InputError
from iaeval_captum.influence.last_layer.base import BLOCK_SCORES, LastLayerInfluence
from iaeval_captum.measures.arrays import numbers
from iaeval_captum.models.inference import evaluating
from iaeval_captum.study.full_model import FullModel
from iaeval_captum.text.examples import Text

_AXES = ("test examples", "training examples")
_MOST_TESTS = 256


def blocks(tests: int, train: int) -> Iterator[slice]:
    """The test examples that are scored at once."""
    height = max(1, min(_MOST_TESTS, BLOCK_SCORES // train))
    return (slice(start, start + height) for start in range(0, tests, height))


def checked_scores(scores: Any, name: str, tests: int, train: int) -> np.ndarray:
    matrix = numbers(scores, f"the scores of {name!r}", _AXES)
    if matrix.shape != (tests, train):
        raise InputError(
            f"The scores of {name!r} have shape {matrix.shape}, but there are "
            f"{tests:,} {_AXES[0]} and {train:,} {_AXES[1]}."
        )
    return matrix


class Registered:
    """The method that `spec` names, as `NAME` or `NAME:KEY=VALUE`. Messages call it `name`."""

    def __init__(self, spec: str, name: str) -> None:
        self._kind, self._options = plugins.parse_spec(spec)
        self.name = name
        plugins.check("influence_method", self._kind, self._options)

    def build(self, full: FullModel, show: bool) -> Any:
        method = plugins.influence_method(self._kind, full.model, full.store, **self._options)
        if isinstance(method, LastLayerInfluence):
            with evaluating(full.model):  # the one long step, which later methods share
                full.store.training(None, show)
        return method

    def explain(
        self, full: FullModel, texts: Sequence[Text], labels: np.ndarray, show: bool
    ) -> Iterator[np.ndarray]:
        """A row of scores for each text, whose predicted classes are `labels`."""
        method, train = self.build(full, show), len(full.train.texts)
        for block in blocks(len(texts), train):
            scores = method.influence(full.dataset(texts[block], labels[block]))
            yield from checked_scores(scores, self.name, len(texts[block]), train)

    def self_influence(self, full: FullModel, show: bool) -> np.ndarray | None:
        """Each training example's score for itself, if the method has one."""
        try:
            scores = getattr(self.build(full, show), "self_influence", lambda: None)()
        except NotImplementedError:
            return None
        name = f"the self influence of {self.name!r}"
        return None if scores is None else numbers(scores, name, _AXES[1:])
