"""The methods under test and the two controls, each as a source of rows of scores."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any
from uuid import uuid4

import numpy as np
import xxhash

from iaeval_captum.errors import InputError
from iaeval_captum.study.captum_objects import CaptumScores
from iaeval_captum.study.evidence import CONTROLS, draw
from iaeval_captum.study.full_model import FullModel
from iaeval_captum.study.scoring import Registered, blocks, checked_scores
from iaeval_captum.study.source import Source
from iaeval_captum.text.examples import Text

DEFAULT_METHODS = ("fs", "gs", "rps")


def control_scores(
    control: str, train_labels: np.ndarray, predicted: np.ndarray, seed: int
) -> Iterator[np.ndarray]:
    """A new random order for each test example. `same_label` puts the predicted class first."""
    rng = draw(control, seed)
    for label in predicted:
        noise = rng.random(len(train_labels))
        yield noise + (train_labels == label) if control == "same_label" else noise


class Method:
    """A registered name, an influence object, a function of texts and labels, or a matrix."""

    def __init__(self, name: str, given: Any, source: Source, full: FullModel | None) -> None:
        self.name, self._source = name, source
        #: Only a registered method can be built for any model.
        self.registered: Registered | None = None
        self._matrix: np.ndarray | None = None
        #: What determines the scores. An object's state is unknown, so it equals no other.
        self.identity = uuid4().hex
        if isinstance(given, str):
            self.registered, self.identity = Registered(given, name), given
        elif hasattr(given, "influence") or callable(given):
            if full is None:
                raise InputError(
                    f"The method {name!r} explains a model of yours, so pass that as model=."
                )
            self._function: Callable[[list[Text], np.ndarray], Any] = (
                CaptumScores(name, given, full, source.first_text)
                if hasattr(given, "influence")
                else lambda texts, labels: given([t if t[1:] else t[0] for t in texts], labels)
            )
        else:
            self._matrix = checked_scores(given, name, len(source.test.texts), source.train_total)
            self.identity = xxhash.xxh3_128_hexdigest(np.ascontiguousarray(self._matrix).data)

    def scores(
        self, full: FullModel, rows: np.ndarray, labels: np.ndarray, show: bool
    ) -> Iterator[np.ndarray]:
        """The scores for these rows of the test data, whose predicted classes are `labels`."""
        source = self._source
        texts = [source.test.texts[row] for row in rows]
        if self.registered is not None:
            yield from self.registered.explain(full, texts, labels, show)
            return
        for block in blocks(len(rows), source.train_total):
            if self._matrix is not None:
                yield from self._matrix[np.ix_(rows[block], source.train_rows)]
            else:
                scores = self._function(texts[block], labels[block].copy())
                matrix = checked_scores(scores, self.name, len(texts[block]), source.train_total)
                yield from matrix[:, source.train_rows]


def read_methods(methods: Any, source: Source, full: FullModel | None) -> list[Method]:
    """From registered names, or from a mapping of names of the user's choice to methods."""
    named = [methods] if isinstance(methods, str) else methods
    if isinstance(named, Sequence) and all(isinstance(name, str) for name in named):
        named = {name: name for name in named}
    if not isinstance(named, Mapping) or not named or not all(isinstance(n, str) for n in named):
        raise InputError(
            "methods must be a list of registered names, or a dict such as "
            "{'fs': 'fs', 'mine': scores}."
        )
    for name in CONTROLS:
        if name in named:
            raise InputError(f"{name!r} is a control, which every run includes.")
    return [Method(name, given, source, full) for name, given in named.items()]
