"""`attribute_edits`: which edits raised or lowered a sentence's score."""

import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

from iaeval_captum.errors import InputError, as_list
from iaeval_captum.gec.attribution import DEFAULT_BUDGET
from iaeval_captum.gec.attribution.attributor import Attributor
from iaeval_captum.gec.attribution.game import Game, groups_by
from iaeval_captum.gec.attribution.result import Attribution
from iaeval_captum.gec.attribution.settings import Settings
from iaeval_captum.gec.edits import Edit, Sentence, from_edits
from iaeval_captum.gec.extractors import Extractor, checked, stripped_pairs
from iaeval_captum.gec.metrics.base import MetricLike
from iaeval_captum.gec.places import at
from iaeval_captum.gec.resolve import (
    check_metric,
    check_resources,
    extractor_of,
    plugin_of,
    scorer_of,
)
from iaeval_captum.gec.spacing import respaced, style_of
from iaeval_captum.runtime.cache import CacheLike


def attribute_edits(
    sources: Iterable[str],
    corrections: Iterable[str] | None = None,
    metric: str | MetricLike = "ppl",
    method: str = "auto",
    budget: int = DEFAULT_BUDGET,
    seed: int = 0,
    *,
    references: Iterable[Iterable[str]] | None = None,
    edits: Iterable[Iterable[Edit | Sequence[Any]]] | None = None,
    extractor: str | Extractor | None = None,
    groups: Iterable[Iterable[Iterable[int]] | None] | Callable[[Edit], Hashable] | None = None,
    interactions: bool = False,
    whole: bool = False,
    keep_spacing: bool = False,
    metric_options: Mapping[str, Any] | None = None,
    cache: CacheLike = None,
    workers: int | None = 1,
    scheduler: Any = None,
    show_progress: bool = False,
) -> list[Attribution]:
    """Share each correction's change in score among its edits.

    Args:
        sources: The sentences before correction. Repeat them to compare several systems.
        corrections: One for each source. Optional with `edits`.
        metric: A registered name such as `"ppl:model=gpt2"`, a metric object, or a function
            `(sources, hypotheses) -> scores`. Higher is better.
        method: `auto` (exact within the budget, else sampled), `shapley`, `sampling`, `add`, `sub`.
        budget: How many variants of one sentence `auto` and `sampling` may score.
        seed: Chooses the sampled variants.
        references: A list of reference corrections for each source.
        edits: For each source, a result's `edits`, or `(start, end, correction[, type])` over
            `iaeval_captum.gec.edits.tokens(source)`.
        extractor: A registered name or an extractor object. The default is `levenshtein`.
        groups: For each source, lists of the numbers of edits that act as one; or a function that
            gives such edits an equal key.
        interactions: Also find how much each pair of edits gains by being together.
        whole: Score a text of several sentences as one, and not sentence by sentence.
        keep_spacing: Do not give corrections and references the tokenisation of their source.
        metric_options: Options of a registered metric.
        cache: A folder that keeps scores as they finish, or `True` for the usual one.
        workers: Local processes. `None` gives one for each GPU or core, if the work is long.
        scheduler: A Dask scheduler's address, or a `distributed.Client`, to use instead.
        show_progress: Print the number of texts to score, and a bar.
    """
    settings = Settings(method, budget, seed, interactions, whole)
    check_metric(metric, metric_options)
    check_resources(cache, workers, scheduler)
    sources = as_list(sources, "The sources")
    corrections = None if corrections is None else as_list(corrections, "The corrections")
    reference_rows = _references(references, len(sources))
    pairs = stripped_pairs(sources, sources if corrections is None else corrections)
    for row, (source, text) in enumerate(() if keep_spacing else pairs):
        # Each row goes by its own source, so that its result does not depend on the others.
        style = style_of([source])
        if corrections is not None and edits is None:
            corrections[row] = respaced(source, text, style)
        if references is not None:
            reference_rows[row] = [respaced(source, own, style) for own in reference_rows[row]]
    sentences = _sentences(sources, corrections, edits, extractor)
    if callable(groups):
        groups = [groups_by(groups, sentence.edits) for sentence in sentences]
    group_rows = _rows(groups, "lists of groups", len(sources))
    games = []
    for row, parts in enumerate(zip(sentences, group_rows, reference_rows, strict=True), 1):
        with at(f"Row {row}"):
            games.append(Game.of(*parts))
            settings.check(games[-1])
    if not games:
        return []
    scorer = scorer_of(metric, references is not None, metric_options)
    plugin = plugin_of("gec_metric", metric)
    with Attributor(scorer, show_progress, cache, workers, scheduler, plugin) as attributor:
        results = attributor.attribute(games, settings)
    if cut := [row for row, result in enumerate(results, 1) if any(result.past_cut)]:
        warnings.warn(
            f"{scorer.name} stops reading before some edits of {len(cut)} of the sentences, the "
            f"first in row {cut[0]}. Their values say nothing of their worth: see `past_cut`.",
            stacklevel=2,
        )
    return results


def _rows(items: Any, what: str, count: int) -> list[Any]:
    """One item for each source, which is None where there are none at all."""
    rows = [None] * count if items is None else as_list(items, f"The {what}")
    if len(rows) != count:
        raise InputError(f"There are {count} sources but {len(rows)} {what}. Give one for each.")
    return rows


def _references(references: Any, count: int) -> list[Any]:
    rows = _rows(references, "lists of references", count)
    for place, row in enumerate(rows if references is not None else ()):
        with at(f"Row {place + 1}"):
            texts = as_list(row, "The references")
            if not texts or not all(isinstance(text, str) for text in texts):
                raise InputError(f"The references must be one or more texts, not {texts!r}.")
        # A blank is no reference, unless all are blank: then the sentence is to be deleted.
        rows[place] = [text.strip() for text in texts if text.strip()] or [""]
    return rows


def _sentences(
    sources: list[str], corrections: list[str] | None, edits: Any, extractor: str | Extractor | None
) -> list[Sentence]:
    if edits is None:
        if corrections is None:
            raise InputError("Give the corrections, or the edits.")
        return checked(extractor_of(extractor), sources, corrections)
    if extractor is not None:
        raise InputError("Give edits or an extractor, not both.")
    given = _rows(edits, "lists of edits", len(sources))
    targets = _rows(corrections, "corrections", len(sources))
    sentences = []
    for row, (source, own, target) in enumerate(zip(sources, given, targets, strict=True), 1):
        with at(f"Row {row}"):
            sentences.append(from_edits(source, as_list(own, "The edits"), target))
    return sentences
