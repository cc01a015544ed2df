"""A whole job of edit-level attribution as one call."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from os import PathLike
from typing import Any
from uuid import uuid4

from iaeval_captum.errors import InputError
from iaeval_captum.gec.attribution import DEFAULT_BUDGET
from iaeval_captum.gec.attribution.attributor import Attributor
from iaeval_captum.gec.attribution.scores import scores_identity
from iaeval_captum.gec.attribution.settings import Settings
from iaeval_captum.gec.comparison import compare_systems
from iaeval_captum.gec.corpus import Corpus
from iaeval_captum.gec.metrics.base import MetricLike, Scorer
from iaeval_captum.gec.report.page import gec_html
from iaeval_captum.gec.report.spreadsheet import EDITS, edits_csv
from iaeval_captum.gec.resolve import check_metric, check_resources, plugin_of, scorer_of
from iaeval_captum.gec.results import measure, rows_of
from iaeval_captum.gec.saved import FORMAT, VERSION, signatures
from iaeval_captum.outputs import REPORT, claim_folder, digest, write_results, write_text
from iaeval_captum.runtime.cache import CacheLike
from iaeval_captum.version import __version__

Metric = str | MetricLike


def run_gec(
    corpus: Corpus,
    metrics: Metric | Sequence[Metric] | Mapping[str, Metric] = "ppl",
    method: str = "auto",
    budget: int = DEFAULT_BUDGET,
    seed: int = 0,
    *,
    interactions: bool = False,
    whole: bool = False,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    save: bool = True,
    cache: CacheLike = True,
    workers: int | None = None,
    scheduler: Any = None,
    show_progress: bool = True,
) -> dict[str, Any]:
    """Attribute and analyse a corpus under each metric.

    It writes `results.json`, `edits.csv` and `report.html`, and returns the results with their
    `folder`. The settings are those of `attribute_edits`, but the cache and workers are on.

    Args:
        corpus: From `read_corpus` or `from_texts`.
        metrics: One metric, several, or a dict from your own names to metrics.
        out: By default a folder under `iaeval-results`, named after the inputs.
        overwrite: Replace results in `out` that came from other inputs.
        save: False writes nothing.
    """
    settings = Settings(method, budget, seed, interactions, whole)
    named = _named(metrics)
    rows = rows_of(corpus, settings)
    check_resources(cache, workers, scheduler)
    # Every model loads now, so that the last cannot fail after the first has run for an hour.
    scorers = {
        name: Scorer(scorer_of(metric, bool(corpus.references)), name)
        for name, metric in named.items()
    }
    sentences = [row.saved() for row in rows]
    blocks = _plain(corpus.blocks())
    origins = {name: plugin_of("gec_metric", metric) for name, metric in named.items()}
    identities = {
        name: scores_identity(scorers[name], origins[name]) or origins[name] for name in named
    }
    # The results of an object with no identity never count as a repeat, since its code is unknown.
    described = [
        (
            name,
            identities[name] or uuid4().hex,
            origins[name] and named[name],
            _plain(scorer.signature),
        )
        for name, scorer in scorers.items()
    ]
    inputs = digest(
        __version__, _plain(asdict(settings)), described, corpus.extractor_code, sentences, blocks
    )
    folder = claim_folder(out, "gec", inputs, overwrite, [EDITS]) if save else None

    analyses = {}
    for name, scorer in scorers.items():
        with Attributor(
            scorer, show_progress, cache, workers, scheduler, origins[name]
        ) as attributor:
            values, analyses[name] = measure(attributor, rows, settings)
        analyses[name]["identity"] = identities[name]
        for sentence, own in zip(sentences, values, strict=True):
            sentence.setdefault("metrics", {})[name] = own
    results = {
        "format": FORMAT,
        "version": VERSION,
        "inputs": inputs,
        "title": corpus.title,
        "settings": _plain(asdict(settings))
        | {"keep_spacing": corpus.keeps_spacing, "iaeval_captum": __version__},
        "edits_from": corpus.edits_from,
        "labels_from": corpus.labels_from,
        "notes": corpus.notes,
        "systems": list(corpus.systems),
        "metrics": _plain(analyses),
        "sentences": sentences,
        "m2": blocks,
    }
    results["signatures"] = signatures(results)
    results["comparison"] = compare_systems(results)
    if folder is None:
        return results
    write_results(folder, results)
    write_text(folder / EDITS, edits_csv(results))
    write_text(folder / REPORT, gec_html(results))
    return results | {"folder": str(folder)}


def _named(metrics: Any) -> dict[str, Metric]:
    """Each metric, checked, by the name that results use."""
    if isinstance(metrics, Mapping):
        names, listed = list(metrics), list(metrics.values())
    else:
        listed = list(metrics) if isinstance(metrics, list | tuple) else [metrics]
        names = [metric if isinstance(metric, str) else Scorer(metric).name for metric in listed]
    if not listed:
        raise InputError("Give at least one metric.")
    if len(set(names)) < len(names):
        raise InputError(f"The metric {max(names, key=names.count)} is given twice.")
    for metric in listed:
        check_metric(metric)
    return dict(zip(names, listed, strict=True))


def _plain(value: Any) -> Any:
    """`value` as JSON holds it. Paths and the like in a plugin's signature become text."""
    return json.loads(json.dumps(value, default=str))
