"""Which system is better, which types of edit make the difference, and where metrics disagree."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np

from iaeval_captum.gec.analyses.error_types import category
from iaeval_captum.gec.attribution.coalitions import Floats
from iaeval_captum.gec.saved import Job, Results
from iaeval_captum.gec.scoring import best_counts, f_score
from iaeval_captum.measures.statistics import LEVEL, holm

F_SCORE = "F0.5"
RESAMPLES = 2000
_DRAWS = 1 << 20  # rows that are drawn at once, which bounds the memory
_EXAMPLES = 10

Statistic = Callable[[Floats], Floats]


def compare_systems(results: Results) -> dict[str, Any]:
    """Test each pair of systems on the same sources, and set the metrics against each other.

    Args:
        results: What `run_gec` returned, or the folder that it wrote. Its seed is used.

    Returns:
        `pairs`: For each metric, and for F0.5 where there are references, the `better` and the
            `worse` system. Their gap is a `difference` with a 95% interval from `low` to `high`,
            a `p` value, and `p_holm`, which allows for all `tests` here and says if it is
            `significant`. `types` has the same for each category of edit, and these differences
            add up to the gap.
        `disagreements`: For each pair of metrics, the edits that they give opposite signs.
        `signatures`: For each metric, the settings that give these figures again.
    """
    job = Job(results)
    pairs = list(_pairs(job)) if len(job.records) > 1 else []
    tests = [test for pair in pairs for test in (pair, *pair["types"].values())]
    for test, p in zip(tests, holm([test["p"] for test in tests]), strict=True):
        test |= {"p_holm": p, "significant": p <= LEVEL}
    return {
        "resamples": RESAMPLES,
        "tests": len(tests),
        "pairs": pairs,
        "disagreements": [
            _disagreement(job, *two) for two in combinations(job.results["metrics"], 2)
        ],
        "signatures": job.results["signatures"],
    }


def _pairs(job: Job) -> Iterator[dict[str, Any]]:
    # Rows with the same source are one observation.
    units = np.unique(np.array(job.sources, object), return_inverse=True)[1]
    seed = job.results["settings"]["seed"]

    def by_source(rows: Any) -> Floats:
        totals = np.zeros((units.max() + 1, len(rows[0])))
        np.add.at(totals, units, rows)
        return totals

    types = sorted({category(e["type"]) for own in job.results["sentences"] for e in own["edits"]})
    for metric in job.results["metrics"]:
        tables = {}
        for name, records in job.records.items():
            # The columns are ΔM, its part from each type, and a 1 that counts the rows.
            rows = np.zeros((len(records), len(types) + 2))
            for row, saved in zip(rows, records, strict=True):
                own = saved["metrics"][metric]
                row[0], row[-1] = own["delta"], 1
                for edit, value in zip(saved["edits"], own["attributions"], strict=True):
                    row[1 + types.index(category(edit["type"]))] += value
            tables[name] = by_source(rows)
        for better, worse, (gap, *parts) in paired_tests(tables, _means, seed):
            found = [
                (t, part)
                for t, part in zip(types, parts, strict=True)
                if part["low"] or part["high"]
            ]
            found.sort(key=lambda item: -item[1]["difference"])
            yield {"measure": metric, "better": better, "worse": worse, **gap, "types": dict(found)}
    if job.has_references:
        tables = {
            name: by_source(
                best_counts(g.counts(g.of(s)) for g, s in zip(job.graders, own, strict=True))
            )
            for name, own in job.sentences.items()
        }
        for better, worse, (gap,) in paired_tests(tables, _f_score, seed):
            yield {"measure": F_SCORE, "better": better, "worse": worse, **gap, "types": {}}


def _means(totals: Floats) -> Floats:
    return totals[..., :-1] / totals[..., -1:]


def _f_score(totals: Floats) -> Floats:
    return f_score(totals[..., :1], totals[..., 1:2], totals[..., 2:])


def paired_tests(
    tables: Mapping[str, Floats], statistic: Statistic, seed: int
) -> Iterator[tuple[str, str, list[dict[str, Any]]]]:
    """For each pair of systems, the better first, the difference in each figure of `statistic`.

    A system's table has a row for each source, and `statistic` takes the sums of its columns. The
    first figure ranks the systems. `p` is the larger of the paired bootstrap's and that of swapping
    the two systems' rows at random, which stays honest with few rows or a few huge values.
    Resamples cannot show a tiny `p`, which many tests need, so Hoeffding's bound on the swap test
    is used where it is lower.
    """
    stacked = np.stack(list(tables.values()), 1)
    size, rng = len(stacked), np.random.default_rng(seed)
    drawn, swapped = [], []
    for block in np.array_split(range(RESAMPLES), min(1 + RESAMPLES * size // _DRAWS, RESAMPLES)):
        picks = rng.integers(size, size=(len(block), size)) + size * np.arange(len(block))[:, None]
        counts = np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape)
        drawn.append(statistic(np.tensordot(counts, stacked, 1)))
        swapped.append(np.tensordot(rng.integers(2, size=picks.shape), stacked, 1))
    resampled, moved, totals = np.concatenate(drawn), np.concatenate(swapped), stacked.sum(0)
    names = list(tables)
    for a, b in combinations(np.argsort(-statistic(totals)[:, 0], kind="stable"), 2):

        def gap(
            shift: Floats | float, first: Floats = totals[a], second: Floats = totals[b]
        ) -> Floats:
            return statistic(first + shift) - statistic(second - shift)

        difference, spread = gap(0.0), resampled[:, a] - resampled[:, b]
        rounding = 1e-9 * np.abs(statistic(totals)[[a, b]]).max(0)
        tail = np.minimum(_share(spread <= rounding), _share(spread >= -rounding))
        by_swaps = _share(np.abs(gap(moved[:, b] - moved[:, a])) >= np.abs(difference) - rounding)
        effects = (difference - gap(stacked[:, b] - stacked[:, a])) / 2
        variance = np.maximum((effects**2).sum(0), np.maximum(rounding**2, 1e-300))
        bound = 2 * np.exp(-(difference**2) / (2 * variance))
        p = np.minimum(np.maximum(2 * tail, by_swaps), bound).clip(max=1)
        low, high = np.quantile(spread, [LEVEL / 2, 1 - LEVEL / 2], axis=0)
        keys, figures = ("difference", "low", "high", "p"), np.stack([difference, low, high, p], 1)
        yield names[a], names[b], [dict(zip(keys, own, strict=True)) for own in figures.tolist()]


def _share(events: Any) -> Floats:
    return (1 + events.sum(0)) / (1 + len(events))


def _disagreement(job: Job, first: str, second: str) -> dict[str, Any]:
    """The clearest examples come first: those whose smaller normalised value is largest."""
    judged: Counter[str] = Counter()
    opposed = []
    for saved in job.results["sentences"]:
        results = saved["metrics"][first], saved["metrics"][second]
        for place, edit in enumerate(saved["edits"]):
            if not any(own["past_cut"][place] for own in results):
                judged[category(edit["type"])] += 1
                values = [own["normalised"][place] for own in results]
                if values[0] * values[1] < 0:
                    where = {key: saved[key] for key in ("system", "row")}
                    opposed.append(where | edit | {"values": values})
    counts = Counter(category(edit["type"]) for edit in opposed)
    return {
        "metrics": [first, second],
        "edits": judged.total(),
        "opposed": len(opposed),
        "types": {name: {"edits": judged[name], "opposed": n} for name, n in counts.most_common()},
        "examples": sorted(opposed, key=lambda edit: -min(map(abs, edit["values"])))[:_EXAMPLES],
    }
