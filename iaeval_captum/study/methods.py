"""The methods under test, each as a source of rows of scores."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from uuid import uuid4

import numpy as np
import xxhash

from iaeval_captum import plugins
from iaeval_captum.errors import InputError
from iaeval_captum.explain.scoring import Registered, blocks, checked_scores
from iaeval_captum.measures.verdict import CONTROLS
from iaeval_captum.models.tasks import Example
from iaeval_captum.models.trained import TrainedModel
from iaeval_captum.study.captum_objects import CaptumScores
from iaeval_captum.study.source import Source

DEFAULT_METHODS = ("kernel", "fs", "gs", "rps")


class Method:
    """A registered name, an influence object, a function of texts and labels, or a matrix."""

    def __init__(self, name: str, given: Any, source: Source, trained: TrainedModel | None) -> None:
        self.name, self._source, self._given = name, source, given
        #: Only a registered method can be built for any model.
        self.registered: Registered | None = None
        #: What determines the scores. An object's state is unknown, so it equals no other.
        self.identity = uuid4().hex
        if isinstance(given, str):
            self.registered = Registered(given, name)
            code = plugins.identity("influence_method", plugins.parse_spec(given)[0])
            self.identity = f"{given} {code}"
        elif not hasattr(given, "influence") and not callable(given):
            self._given = checked_scores(given, name, len(source.test), source.train_total)
            self.identity = xxhash.xxh3_128_hexdigest(np.ascontiguousarray(self._given).data)
        elif trained is None:
            raise InputError(
                f"The method {name!r} explains a model of yours, so pass it as model=."
            )
        elif hasattr(given, "influence"):
            self._given = CaptumScores(name, given, trained, source.first)

    def _block(self, rows: np.ndarray, examples: Sequence[Example]) -> Any:
        source = self._source
        if isinstance(self._given, np.ndarray):
            return self._given[rows]
        if isinstance(self._given, CaptumScores):
            return self._given(examples)
        texts = [text if text[1:] else text[0] for text in map(source.test_texts.__getitem__, rows)]
        labels = [example["labels"] for example in examples]
        return self._given(texts, np.array(labels) if source.has_classes else labels)

    def scores(
        self, trained: TrainedModel, rows: np.ndarray, examples: Sequence[Example], show: bool
    ) -> Iterator[np.ndarray]:
        """The scores for these rows of the test data, encoded as `examples` to be explained."""
        if self.registered is not None:
            yield from self.registered.explain(trained, examples, show)
            return
        total = self._source.train_total
        for block in blocks(len(rows), total):
            scores = self._block(rows[block], examples[block])
            matrix = checked_scores(scores, self.name, len(rows[block]), total)
            yield from matrix[:, self._source.train_rows]


def read_methods(methods: Any, source: Source, trained: TrainedModel | None) -> list[Method]:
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
            raise InputError(f"{name!r} is a control, so give your method another name.")
    return [Method(name, given, source, trained) for name, given in named.items()]
