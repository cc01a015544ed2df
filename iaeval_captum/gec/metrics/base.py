"""What a GEC metric is, and the wrapper that checks its scores."""

import inspect
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from iaeval_captum.errors import InputError
from iaeval_captum.outputs import digest
from iaeval_captum.plugins import code_identity
from iaeval_captum.plugins.discovery import registry

References = Sequence[Sequence[str]]


class Metric(Protocol):
    """One number a hypothesis, whatever else is in the call. Higher is better.

    Optional attributes:
        signature: a dict of the models and settings that determine the scores.
        uses_source: False if the score does not depend on the source.
        needs_references: whether to ask for references; by default, if `score` requires them.
        truncated(sources, hypotheses): for each hypothesis, whether its end goes unread.
        identity(): a string that changes with the weights and options, to have scores cached.
        move_to(device): move the metric's models. With it go `device`, the only one to use or
            `None`, and `size`, the number of weights.
    """

    def score(self, sources: Sequence[str], hypotheses: Sequence[str], /) -> Any: ...


class ReferenceMetric(Protocol):
    """A `Metric` that also takes one list of reference corrections for each hypothesis."""

    def score(
        self, sources: Sequence[str], hypotheses: Sequence[str], references: References, /
    ) -> Any: ...


MetricLike = Metric | ReferenceMetric | Callable[..., Any]


class Scorer:
    """A metric object or function behind one interface that returns only usable scores."""

    def __init__(self, metric: MetricLike, name: str | None = None) -> None:
        if isinstance(metric, Scorer):
            name = name or metric.name
            metric = metric.metric
        score = getattr(metric, "score", metric)
        if isinstance(metric, type) or not callable(score):
            raise InputError(
                "A metric is a function (sources, hypotheses) -> scores, or an instance with such "
                f"a `score` method, not {metric!r}."
            )
        self.metric: MetricLike = metric
        self.name: str = name or getattr(metric, "__name__", type(metric).__name__)
        self.uses_source = bool(getattr(metric, "uses_source", True))
        self._score = score
        self._references = _references_parameter(score, self.name)
        required = self._references and self._references.default is inspect.Parameter.empty
        self.needs_references = bool(getattr(metric, "needs_references", required))

    @property
    def signature(self) -> dict[str, Any]:
        """The metric's name, with the models and settings that determine its scores."""
        return {"name": self.name, **getattr(self.metric, "signature", {})}

    def identity(self) -> str | None:
        """What cached scores are kept under, or `None` if they are not to be kept."""
        kind = type(self.metric)
        # An inherited `identity` knows nothing of what the subclass does.
        method = vars(kind).get("identity")
        own = method(self.metric) if inspect.isfunction(method) else None
        if own is None:
            return None
        if not isinstance(own, str) or not own:
            raise InputError(f"identity() of {self.name} must give a string or None, not {own!r}.")
        return digest(kind.__module__, kind.__qualname__, own, *_code_behind(kind))

    def truncated(self, sources: Sequence[str], hypotheses: Sequence[str]) -> list[bool]:
        """For each hypothesis, whether the metric would stop reading before its end."""
        check = getattr(self.metric, "truncated", None)
        if check is None or not len(hypotheses):
            return [False] * len(hypotheses)
        return [bool(cut) for cut in check(list(sources), list(hypotheses))]

    def __call__(
        self,
        sources: Sequence[str],
        hypotheses: Sequence[str],
        references: References | None = None,
    ) -> np.ndarray:
        """One finite float64 for each hypothesis."""
        _check_count("sources", sources, hypotheses)
        if references is None and self.needs_references:
            raise InputError(f"The metric {self.name} needs references, and none were given.")
        if not len(hypotheses):
            return np.empty(0)
        # Copies, so that a metric that sorts or empties its arguments harms nobody.
        texts = list(sources), list(hypotheses)
        if references is None or self._references is None:
            return self._checked(self._score(*texts), hypotheses)
        rows = self._reference_rows(references, hypotheses)
        if self._references.kind is inspect.Parameter.KEYWORD_ONLY:
            return self._checked(self._score(*texts, references=rows), hypotheses)
        return self._checked(self._score(*texts, rows), hypotheses)

    def _reference_rows(self, references: References, hypotheses: Sequence[str]) -> list[list[str]]:
        _check_count("lists of references", references, hypotheses)
        for row, text in zip(references, hypotheses, strict=True):
            if isinstance(row, str) or not len(row):
                raise InputError(
                    f"The metric {self.name} needs a list of one or more references for each "
                    f"text, but {text!r} has {row!r}."
                )
        return [list(row) for row in references]

    def _checked(self, result: Any, hypotheses: Sequence[str]) -> np.ndarray:
        result = _plain(result)
        if not isinstance(result, list | tuple) or len(result) != len(hypotheses):
            is_list = isinstance(result, list | tuple)
            found = f"{len(result)} scores" if is_list else f"one {type(result).__name__}"
            raise InputError(
                f"The metric {self.name} returned {found} for {len(hypotheses)} texts, the first "
                f"being {hypotheses[0]!r}. It must return a list with one number for each."
            )
        scores = [_plain(value) for value in result]
        for value, text in zip(scores, hypotheses, strict=True):
            if not isinstance(value, int | float) or not -np.inf < value < np.inf:
                raise InputError(
                    f"The metric {self.name} returned {value!r} for {text!r}. "
                    "A score must be a finite number."
                )
        return np.array(scores, np.float64)


def _code_behind(kind: type) -> list[str]:
    """The code of a class and its bases, and the releases of the plugins that hold them.

    This package's own release is part of every cache key already.
    """
    ours = "iaeval_captum", *sys.stdlib_module_names
    classes = [base for base in kind.__mro__ if _package(base) not in ours]
    if not classes:
        return []
    packages = set(map(_package, classes))
    plugins = (entry for entry in registry().entries if _package(entry.factory) in packages)
    return [*map(code_identity, classes), *sorted({entry.origin for entry in plugins})]


def _package(code: Any) -> str:
    """The top-level package of a class, a function, or an address such as `module:name`."""
    name = code if isinstance(code, str) else getattr(code, "__module__", "")
    return re.split("[.:]", name)[0]


def _plain(value: Any) -> Any:
    """Arrays, tensors and their scalars as Python's own lists and numbers."""
    return value.tolist() if hasattr(value, "tolist") else value


def _check_count(what: str, items: Sequence[Any], hypotheses: Sequence[str]) -> None:
    if isinstance(items, str) or isinstance(hypotheses, str):
        raise InputError(f"The {what} and the hypotheses must be lists, not single strings.")
    if len(items) != len(hypotheses):
        raise InputError(f"There are {len(items)} {what} for {len(hypotheses)} hypotheses.")


def _references_parameter(score: Callable[..., Any], name: str) -> inspect.Parameter | None:
    """The parameter that takes references: a required third one, or one of that name."""
    signature = inspect.signature(score)
    try:
        signature.bind_partial(None, None)
    except TypeError:
        raise InputError(
            f"The metric {name} must take (sources, hypotheses), not {signature}."
        ) from None
    for place, parameter in enumerate(signature.parameters.values()):
        if parameter.kind is parameter.KEYWORD_ONLY and parameter.name == "references":
            return parameter
        is_third = place == 2 and parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
        if is_third and (parameter.name == "references" or parameter.default is parameter.empty):
            return parameter
    return None
