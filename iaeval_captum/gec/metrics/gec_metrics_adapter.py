"""The metrics of the `gec-metrics` package."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, fields
from importlib import import_module, metadata
from typing import Any

import numpy as np

from iaeval_captum.errors import InputError, check_count, loading, loading_extra
from iaeval_captum.gec.metrics.base import References
from iaeval_captum.gec.tokens import UNSPACED

# More characters of an unspaced script in a row than most words have.
_UNSEGMENTED = re.compile(f"[{UNSPACED}]{{6}}")


class GecMetric:
    """The sentence scores of the `gec-metrics` class `metric`, with `config` as its `Config`."""

    def __init__(self, metric: str, **config: Any) -> None:
        with loading_extra("gec-metrics", "gec-metrics"):
            self._library = import_module("gec_metrics.metrics")
        self.name = str(metric).lower()
        chosen = _usable_class(self._library.METRIC_ID2CLS, self.name)
        with loading(f"the metric {self.name} of gec-metrics"):
            self.metric = chosen(_config(chosen, self.name, config))
        self._unit_is_chosen = config.get("unit") is not None
        self.needs_references = not isinstance(
            self.metric, self._library.MetricBaseForReferenceFree
        )
        self.uses_source = not isinstance(self.metric, self._library.MetricBaseForSourceFree)
        self.signature = {
            "gec-metrics": metadata.version("gec-metrics"),
            "metric": self.name,
            **asdict(self.metric.config),
        }

    def identity(self) -> str | None:
        """Only these have no model, whose weights the signature would leave out."""
        counts_ngrams = self.name in ("gleu", "gleuofficial", "green")
        described = self.signature, self.metric.config, self._unit_is_chosen
        return repr(described) if counts_ngrams else None

    def score(
        self,
        sources: Sequence[str],
        hypotheses: Sequence[str],
        references: References | None = None,
    ) -> np.ndarray:
        self._check_unit(sources)
        references = references or [[]] * len(hypotheses)
        # The package takes a full table of references, so rows go in groups of equal count.
        groups = defaultdict(list)
        for row, text in enumerate(hypotheses):
            if text or not self._fails_on_empty_text():
                groups[len(references[row])].append(row)
        scores = np.zeros(len(hypotheses))
        for rows in groups.values():
            inputs = self._library.inputs_handler(
                self.metric,
                [sources[row] for row in rows],
                [hypotheses[row] for row in rows],
                [list(column) for column in zip(*(references[row] for row in rows), strict=True)],
            )
            with _leaving_no_trace(self.metric):
                scores[rows] = self.metric.score_sentence(**inputs)
        return scores

    def truncated(self, sources: Sequence[str], hypotheses: Sequence[str]) -> list[bool]:
        """BERTScore cuts a text at its model's length."""
        if self.name != "bertscore":
            return [False] * len(hypotheses)
        tokenizer = self.metric.scorer._tokenizer
        rows = tokenizer(list(hypotheses), verbose=False)["input_ids"]
        return [len(ids) > tokenizer.model_max_length for ids in rows]

    def _fails_on_empty_text(self) -> bool:
        """GLEU over characters divides by the length. Its limit at length 0 is 0."""
        return isinstance(self.metric, self._library.GLEU) and self.metric.config.unit == "char"

    def _check_unit(self, sources: Sequence[str]) -> None:
        if hasattr(self.metric.config, "unit") and not self._unit_is_chosen:
            for text in filter(_UNSEGMENTED.search, dict.fromkeys(sources)):
                raise InputError(
                    f"{self.name} counts words between spaces, and {text!r} is not split into "
                    "words. Set the option unit=char, or unit=word to go on."
                )


def _usable_class(classes: dict[str, Any], name: str) -> Any:
    if name in ("impara", "some"):
        raise InputError(
            f"Use the built-in metric {name}. That of gec-metrics cuts long texts silently."
        )
    if name.startswith("llm") and name in classes:
        raise InputError(f"{name} only compares systems: it has no sentence score to attribute.")
    if name not in classes:
        usable = (key for key in classes if key not in ("impara", "some") and key[:3] != "llm")
        raise InputError(f"gec-metrics has no metric {name!r}. Choose from {', '.join(usable)}.")
    return classes[name]


def _config(chosen: Any, name: str, options: dict[str, Any]) -> Any:
    known = [field.name for field in fields(chosen.Config)]
    for option in options:
        if option not in known:
            raise InputError(
                f"{name} has no option {option!r}. Its options are {', '.join(known)}."
            )
    given = {option: value for option, value in options.items() if value is not None}
    if "no_cuda" in known:
        given.setdefault("no_cuda", not import_module("torch").cuda.is_available())
    if given.get("unit", "word") not in ("word", "char"):
        raise InputError(f"unit must be word or char, not {given['unit']!r}.")
    if not given.get("no_weight", True):
        raise InputError(
            "Weighted gotoscorer finds a sentence's weights by its place in the corpus, so it "
            "cannot score variants of a sentence. Leave no_weight on."
        )
    check_count("n", given.get("n", 1))
    return chosen.Config(**given)


@contextmanager
def _leaving_no_trace(metric: Any) -> Iterator[None]:
    """Undo GLEU's reseeding of `random`, and empty the caches that keep every text ever scored."""
    state = random.getstate()
    try:
        yield
    finally:
        random.setstate(state)
        for name, cache in vars(metric).items():
            if name.startswith("cache_"):
                cache.clear()


def gleu(n: int = 4, unit: str | None = None) -> GecMetric:
    """Sentence-level GLEU, averaged over the references."""
    return GecMetric("gleu", n=n, unit=unit)


def green(n: int = 4, beta: float = 2.0, unit: str | None = None) -> GecMetric:
    """Sentence-level GREEN against the best reference."""
    return GecMetric("green", n=n, beta=beta, unit=unit)


def errant(beta: float = 0.5) -> GecMetric:
    """Sentence-level F-score of ERRANT's edits against the best reference."""
    return GecMetric("errant", beta=beta)
