"""Metrics and extractors from what users pass: a name with options, or the thing itself."""

from collections.abc import Mapping
from typing import Any

from iaeval_captum import plugins
from iaeval_captum.errors import InputError, check_count
from iaeval_captum.gec.extractors import Extractor
from iaeval_captum.gec.metrics.base import MetricLike, Scorer
from iaeval_captum.runtime.cache import Cache, CacheLike

DEFAULT_EXTRACTOR = "levenshtein"


def check_metric(metric: str | MetricLike, options: Mapping[str, Any] | None = None) -> None:
    """Refuse a metric that cannot work, without loading its model."""
    if isinstance(metric, str):
        plugins.check("gec_metric", *_spec(metric, options))
    elif options:
        raise InputError("Options go with a metric's registered name, not with a metric object.")
    else:
        Scorer(metric)


def check_resources(cache: CacheLike, workers: int | None, scheduler: Any) -> None:
    """Refuse a cache, workers or a scheduler that cannot work, before a model loads."""
    Cache.of(cache)
    if workers is not None:
        check_count("--workers", workers)
    if scheduler is not None:
        from iaeval_captum.runtime.workers import Resources

        Resources(scheduler=scheduler).cluster_workers()


def scorer_of(
    metric: str | MetricLike, has_references: bool, options: Mapping[str, Any] | None = None
) -> Scorer:
    if isinstance(metric, str):
        name, options = _spec(metric, options)
        scorer = Scorer(plugins.gec_metric(name, **options), name)
    else:
        scorer = Scorer(metric)
    if scorer.needs_references and not has_references:
        raise InputError(f"The metric {scorer.name} needs references. Give them with --reference.")
    return scorer


def plugin_of(kind: str, given: object) -> str | None:
    """The identity of the package and code behind a registered name."""
    return plugins.identity(kind, plugins.parse_spec(given)[0]) if isinstance(given, str) else None


def extractor_of(extractor: str | Extractor | None) -> Extractor:
    if extractor is None or isinstance(extractor, str):
        name, options = plugins.parse_spec(DEFAULT_EXTRACTOR if extractor is None else extractor)
        return plugins.edit_extractor(name, **options)
    if not (hasattr(extractor, "extract") and hasattr(extractor, "name")):
        raise InputError(
            "An extractor is a registered name, or an object with a `name` and an `extract` "
            f"method, not {extractor!r}."
        )
    return extractor


def _spec(spec: str, options: Mapping[str, Any] | None) -> tuple[str, dict[str, Any]]:
    name, written = plugins.parse_spec(spec)
    if twice := written.keys() & (options or {}).keys():
        raise InputError(f"The option {min(twice)} of {name} is set twice.")
    return name, {**written, **(options or {})}
