"""The keywords of all the modules, since `evaluate.combine` hands each the others' too."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from iaeval_captum.errors import InputError

COLUMNS = ("predictions", "references", "scores", "texts", "evidence", "sources", "outputs")

_RETRAINING = (
    *("train_texts", "train_labels", "base", "model", "tokenizer"),
    *("epochs", "learning_rate", "batch_size", "max_length", "seed", "seeds"),
    *("precision", "device", "workers", "scheduler", "cache", "show_progress"),
)
_OF_EVIDENCE_MODELS = ("epochs", "learning_rate", "batch_size", "seeds")
_LIKENESS = ("train_texts", "top_k", "language", "encoder", "device", "cache", "show_progress")
OPTIONS = {
    "sufficiency": (*_RETRAINING, "sufficiency_k"),
    "completeness": (*_RETRAINING, "completeness_k", "pieces"),
    "stability": (*_LIKENESS, "pairs", "spearman_sample", "seed"),
    "plausibility": (*_LIKENESS, "parser"),
    "faithfulness": (
        *(name for name in _RETRAINING if name not in _OF_EVIDENCE_MODELS),
        *("subsets", "repeats", "full_epochs", "full_learning_rate", "full_batch_size"),
    ),
    "edit_shapley": (
        *("metric", "metric_options", "extractor", "method", "budget", "seed"),
        *("whole", "keep_spacing"),
        *("cache", "workers", "scheduler", "show_progress"),
    ),
}


def options_of(module: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `given` that `module` uses. A keyword that no module has is refused."""
    known = set(COLUMNS).union(*OPTIONS.values())
    for key in given:
        if key not in known:
            guess = "".join(f" Is it {near}?" for near in get_close_matches(key, known, 1, 0.5))
            raise InputError(
                f"{module} has no keyword {key!r}.{guess} Its options are "
                f"{', '.join(OPTIONS[module])}."
            )
    return {key: given[key] for key in OPTIONS[module] if given.get(key) is not None}
