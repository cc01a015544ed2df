"""Faithfulness: does a group of edits get what its members got one by one?"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import rankdata

from iaeval_captum.errors import InputError
from iaeval_captum.gec.analyses.table import check_ungrouped, defined
from iaeval_captum.gec.attribution.attributor import Attributor
from iaeval_captum.gec.attribution.coalitions import Floats
from iaeval_captum.gec.attribution.game import Game, groups_by
from iaeval_captum.gec.attribution.result import Attribution
from iaeval_captum.gec.attribution.settings import Settings
from iaeval_captum.gec.metrics.base import MetricLike


def faithfulness(results: Sequence[Attribution], metric: MetricLike | Attributor) -> dict[str, Any]:
    """Group each sentence's edits by sign, and compare each group with the sum of its members.

    `results` come from one method and from `metric`. Sentences count if they have two or more
    edits, none past the cut. Where all edits have one sign, the group gets ΔM by definition, so
    `mixed` repeats the figures for the sentences that have both signs.
    """
    check_ungrouped(results)
    results = [own for r in results for own in [s.result for s in r.sentences] or [r]]
    methods = {"shapley" if r.method == "sampling" else r.method for r in results}
    if len(methods) > 1:
        raise InputError(f"The results mix the methods {' and '.join(sorted(methods))}.")
    attributor = metric if isinstance(metric, Attributor) else Attributor(metric)
    used = [result for result in results if result.game.players > 1 and not any(result.past_cut)]
    games = [
        Game.of(r.game.sentence, groups_by(np.sign, r.attributions), r.game.references)
        for r in used
    ]
    grouped = attributor.attribute(games, Settings(min(methods, default="shapley"), whole=True))
    sentences = [_pairs(single, whole) for single, whole in zip(used, grouped, strict=True)]
    return {
        **_figures([pairs for pairs in sentences if pairs]),
        "mixed": _figures([pairs for pairs in sentences if len(pairs) == 2]),
    }


def _pairs(single: Attribution, whole: Attribution) -> list[tuple[float, float]]:
    """The members' sum and the group's value, for the positive and the negative group."""
    sums = [sum(single.attributions[number] for number in group) for group in whole.groups]
    return [pair for pair in zip(sums, whole.attributions, strict=True) if pair[0]]


def _figures(sentences: list[list[tuple[float, float]]]) -> dict[str, Any]:
    sums, wholes = np.reshape([pair for pairs in sentences for pair in pairs], (-1, 2)).T
    return {
        "sentences": len(sentences),
        "groups": len(sums),
        "sign_agreement": float(np.mean(np.sign(sums) == np.sign(wholes))) if len(sums) else None,
        "pearson": _correlation(sums, wholes),
        "spearman": _correlation(rankdata(sums), rankdata(wholes)),
    }


def _correlation(first: Floats, second: Floats) -> float | None:
    if len(first) < 3 or not np.ptp(first) or not np.ptp(second):
        return None
    return defined(np.corrcoef(first, second)[0, 1])
