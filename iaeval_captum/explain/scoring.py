"""An influence method's scores for a trained model."""

from collections.abc import Iterator, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from iaeval_captum import plugins
from iaeval_captum.errors import InputError, loading
from iaeval_captum.influence import FeatureStore
from iaeval_captum.influence.base import BLOCK_SCORES, Influence
from iaeval_captum.measures.arrays import numbers
from iaeval_captum.models.tasks import Record
from iaeval_captum.models.trained import TrainedModel

_AXES = ("test examples", "training examples")
_MOST_TESTS = 256

_stores: WeakKeyDictionary[TrainedModel, FeatureStore] = WeakKeyDictionary()


def feature_store(trained: TrainedModel) -> FeatureStore:
    """The training set with its cache and its features, which all methods share."""
    if trained not in _stores:
        _stores[trained] = FeatureStore(
            trained.model, trained.train_dataset, cache=trained.cache, task=trained.task
        )
    return _stores[trained]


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


def _progress(method: Any, show: bool) -> dict[str, bool]:
    """A plugin's method need not take `show_progress`."""
    return {"show_progress": show} if isinstance(method, Influence) else {}


class Registered:
    """The method that `spec` names, as `NAME` or `NAME:KEY=VALUE`, or a class such as `TracIn`.

    Messages call it `name`.
    """

    def __init__(self, spec: str | type, name: str | None = None) -> None:
        self._options: dict[str, Any] = {}
        self._kind = spec
        if isinstance(spec, str):
            self._kind, self._options = plugins.parse_spec(spec)
            plugins.check("influence_method", self._kind, self._options)
        elif not (isinstance(spec, type) and hasattr(spec, "influence")):
            raise InputError(
                "method must be a registered name, such as 'kernel', or an influence class, such "
                f"as TracIn, not a {type(spec).__name__}."
            )
        self.name = name or (spec if isinstance(spec, str) else spec.__name__)

    def takes(self, option: str) -> bool:
        """Whether the method has an option of this name."""
        if not isinstance(self._kind, str):
            return issubclass(self._kind, Influence) and option == "checkpoints"
        try:
            plugins.check("influence_method", self._kind, self._options | {option: None})
        except InputError:
            return False
        return True

    def build(self, trained: TrainedModel, show: bool = False, **options: Any) -> Any:
        arguments, options = (trained.model, feature_store(trained)), options | self._options
        if isinstance(self._kind, str):
            return plugins.influence_method(self._kind, *arguments, **options)
        with loading(f"the method {self.name}"):
            return self._kind(*arguments, **options)

    def explain(
        self, trained: TrainedModel, records: Sequence[Record], show: bool, method: Any = None
    ) -> Iterator[np.ndarray]:
        """A row of scores for each record's label, by the `method` that `build` gave or gives."""
        method = self.build(trained) if method is None else method
        for block in blocks(len(records), len(trained.train)):
            shown = _progress(method, show and not block.start)
            scores = method.influence(trained.dataset(records[block]), **shown)
            yield from checked_scores(scores, self.name, len(records[block]), len(trained.train))

    def self_influence(self, trained: TrainedModel, show: bool) -> np.ndarray | None:
        """Each training example's score for itself, if the method has one."""
        method = self.build(trained)
        try:
            scores = getattr(method, "self_influence", lambda: None)(**_progress(method, show))
        except NotImplementedError:
            return None
        name = f"the self influence of {self.name!r}"
        return None if scores is None else numbers(scores, name, _AXES[1:])
