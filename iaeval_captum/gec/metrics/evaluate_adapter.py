"""Hugging Face `evaluate` modules as sentence-level metrics."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import datasets
import evaluate
import numpy as np

from iaeval_captum.errors import InputError, loading
from iaeval_captum.gec.metrics.base import References

# evaluate does not record a metric's direction. These are its own text metrics where less is more.
_LOWER_IS_BETTER = ("cer", "character", "charcut", "perplexity", "ter", "wer")
_COLUMNS = ("sources", "predictions", "references")


class EvaluateMetric:
    """One result of an `evaluate` module, for each sentence.

    `path` is a local script or its folder, a loaded module, or a Hub name. `key` picks the result.
    Other options go to the module's `compute`.
    """

    def __init__(
        self,
        path: str | PathLike[str] | evaluate.EvaluationModule,
        key: str | None = None,
        higher_is_better: bool | None = None,
        config_name: str | None = None,
        trust_remote_code: bool = False,
        **options: Any,
    ) -> None:
        if not isinstance(higher_is_better, bool | None):
            raise InputError(f"higher_is_better must be true or false, not {higher_is_better!r}.")
        if isinstance(path, evaluate.EvaluationModule):
            self.module, path = path, path.name
        else:
            self.module = _load(str(path), config_name, trust_remote_code)
        self.name, self.key, self.options = self.module.name, key, options
        self._is_assumed_higher = False
        if higher_is_better is None:
            higher_is_better = self.name.replace("_", "") not in _LOWER_IS_BETTER
            self._is_assumed_higher = higher_is_better
        self.sign = 1 if higher_is_better else -1
        self.features = _features(self.module)
        self.uses_source = "sources" in self.features
        self.needs_references = "references" in self.features
        self.signature = {
            "path": str(path),
            "key": key,
            "higher_is_better": higher_is_better,
            "config_name": self.module.config_name,
            **options,
        }

    def score(
        self,
        sources: Sequence[str],
        hypotheses: Sequence[str],
        references: References | None = None,
    ) -> np.ndarray:
        if self._is_assumed_higher and self.needs_references:
            self._check_direction()
        rows = list(zip(sources, hypotheses, references or [()] * len(sources), strict=True))
        if not isinstance(self.features.get("references"), datasets.Value):
            return self._scores(rows)
        # The module takes one reference, so each text gets its score against the best.
        starts = np.cumsum([0, *(len(options) for _, _, options in rows)])[:-1]
        singles = [(source, text, one) for source, text, options in rows for one in options]
        return np.maximum.reduceat(self._scores(singles), starts)

    def _check_direction(self) -> None:
        """An error rate that is taken for a score would turn every value's sign."""
        right, wrong = "She goes to school every day .", "Nothing here matches"
        reference = right if isinstance(self.features["references"], datasets.Value) else [right]
        good, bad = self._scores([(wrong, text, reference) for text in (right, wrong)])
        if good < bad:
            raise InputError(
                f"The metric {self.name} gives a copy of the reference {good:g} and an unrelated "
                f"text {bad:g}. If less is better, set higher_is_better=false, and else =true."
            )
        self._is_assumed_higher = False

    def _scores(self, rows: Sequence[tuple[Any, ...]]) -> np.ndarray:
        """A module that gives a list scores a batch. One that gives a total needs a call a row."""
        first = self._compute(rows[:1])
        if np.ndim(first) == 0:
            values = [first, *(self._compute([row]) for row in rows[1:])]
        else:
            values = [*first, *(self._compute(rows[1:]) if rows[1:] else [])]
        scores = np.array(values)
        if scores.shape != (len(rows),) or scores.dtype.kind not in "biuf":
            raise InputError(
                f"The metric {self.name} does not give one number a sentence: for "
                f"{rows[0][1]!r} it gave {first!r}. Choose another result with key=NAME."
            )
        return self.sign * scores.astype(np.float64)

    def _compute(self, rows: Sequence[tuple[Any, ...]]) -> Any:
        columns = zip(_COLUMNS, zip(*rows, strict=True), strict=True)
        inputs = {name: list(column) for name, column in columns if name in self.features}
        try:
            result = self.module.compute(**inputs, **self.options)
        except Exception as error:
            raise InputError(
                f"The metric {self.name} failed on {len(rows)} text(s), the first being "
                f"{rows[0][1]!r}: {type(error).__name__}: {error}"
            ) from error
        if not isinstance(result, Mapping):
            return result
        if self.key is None and len(result) == 1:
            return next(iter(result.values()))
        if self.key not in result:
            raise InputError(
                f"The metric {self.name} gives {', '.join(result)}. Choose one with key=NAME."
            )
        return result[self.key]


def _load(path: str, config_name: str | None, trust_remote_code: bool) -> Any:
    script = Path(path).expanduser().absolute()
    if script.is_dir():
        script /= f"{script.name}.py"
    is_local = script.suffix == ".py" and script.is_file()
    if not is_local and trust_remote_code is not True:
        raise InputError(
            f"There is no evaluate script at {script}. To download {path} from the Hub and run "
            "its code, add trust_remote_code=true."
        )
    with loading(f"the evaluate module {path}"):
        # In memory, because processes that share the default cache file clash.
        return evaluate.load(str(script) if is_local else path, config_name, keep_in_memory=True)


def _is_text(feature: Any) -> bool:
    return isinstance(feature, datasets.Value) and feature.dtype == "string"


def _features(module: Any) -> Any:
    """The module's input format, with a list of references if it offers that."""
    offered = module.features if isinstance(module.features, list) else [module.features]
    usable = [
        features
        for features in offered
        if features.keys() <= set(_COLUMNS) and _is_text(features.get("predictions"))
    ]
    if not usable:
        raise InputError(
            f"The metric {module.name} must take texts as predictions, and at most sources and "
            f"references besides. It takes {offered[0]}."
        )
    return min(usable, key=lambda features: isinstance(features.get("references"), datasets.Value))
