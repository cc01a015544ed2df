"""Choosing edits by their values: filtering each system's, or combining several systems'."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from functools import cache
from math import isfinite
from numbers import Real
from os import PathLike
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from iaeval_captum.errors import InputError, check_count
from iaeval_captum.gec.edits import Splice, from_splices, skip_space
from iaeval_captum.gec.export import Correction, valued_edits, write_folder
from iaeval_captum.gec.saved import Job, Results, signature
from iaeval_captum.gec.scoring import Counts, corpus_scores
from iaeval_captum.gec.tokens import squeezed

_THRESHOLDS = 40  # the quantiles of the values that a development set chooses among
_DRAWS = 20
_ALWAYS = float("inf")  # the value of an edit that the metric did not read, and so cannot drop


class _Valued:
    """A job's edits with their values under one metric, and the score of any choice of them."""

    def __init__(self, results: Results, metric: str | None, raw: bool) -> None:
        self.job = Job(results)
        self.metric = self.job.metric(metric)
        self.rows: Sequence[int] = range(len(self.job.sources))
        self.raw = raw
        self.splices = {n: [s.splices() for s in own] for n, own in self.job.sentences.items()}
        self.values = self.read("attributions" if raw else "normalised", _ALWAYS)
        self._counts = cache(self._count)

    def read(self, field: str, unread: float) -> dict[str, list[list[float]]]:
        return {
            name: [
                [unread if cut else v for v, cut in zip(own[field], own["past_cut"], strict=True)]
                for own in (saved["metrics"][self.metric] for saved in records)
            ]
            for name, records in self.job.records.items()
        }

    def _count(self, row: int, splices: tuple[Splice, ...]) -> list[Counts]:
        grader = self.job.graders[row]
        return grader.counts(grader.edits(splices))

    def score(self, chosen: Callable[[int], Iterable[Splice]]) -> dict[str, float]:
        """`chosen` gives the edits that are made in a row."""
        return corpus_scores(self._counts(row, tuple(chosen(row))) for row in self.rows)

    def score_system(
        self, name: str, kept: Sequence[Iterable[int]] | None = None
    ) -> dict[str, float]:
        splices = self.splices[name]
        if kept is None:
            return self.score(splices.__getitem__)
        return self.score(lambda row: (splices[row][place] for place in kept[row]))

    def kept(self, name: str, threshold: float) -> list[list[int]]:
        return [[i for i, v in enumerate(own) if v >= threshold] for own in self.values[name]]

    def thresholds(self) -> list[float]:
        """From the lowest, which keeps every edit."""
        values = [v for own in self.values.values() for row in self.rows for v in own[row]]
        finite = [value for value in values if isfinite(value)] or [0.0]
        found = np.quantile(finite, np.linspace(0, 1, _THRESHOLDS + 1), method="lower")
        return sorted({float(np.finfo(float).min) if self.raw else -1.0, *found.tolist()})

    def development(self, results: Results) -> "_Valued":
        """Other results under the same metric, without the sources that these have."""
        if self.metric not in (job := Job(results)).results["metrics"] or not job.has_references:
            raise InputError(f"--dev needs results with references, under {self.metric}.")
        dev = _Valued(job.results, self.metric, self.raw)
        known = set(map(squeezed, self.job.sources))
        dev.rows = [row for row in dev.rows if squeezed(job.sources[row]) not in known]
        if not dev.rows:
            raise InputError("--dev has no sentences but those that it would choose for.")
        return dev

    def summary(self, dev: "_Valued | None", **settings: Any) -> dict[str, Any]:
        settings["raw"] = self.raw
        return {
            "metric": self.metric,
            **settings,
            "dev_sentences": dev and len(dev.rows),
            "signature": f"{self.job.results['signatures'][self.metric]}|{signature(settings)}",
        }


def filter_edits(
    results: Results,
    threshold: float | None = None,
    *,
    dev: Results | None = None,
    metric: str | None = None,
    raw: bool = False,
    seed: int = 0,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    save: bool = True,
) -> dict[str, Any]:
    """Drop each system's edits whose value is under a threshold. Unread edits stay.

    Args:
        results: What `run_gec` returned, or the folder that it wrote.
        threshold: By default 0, which drops the edits that lower the score.
        dev: Results with references on other sentences. The threshold is then the one that gives
            their systems the best mean F0.5.
        metric: Needed where the results have several.
        raw: Go by the values themselves, and not the normalised ones.
        seed: For dropping edits at random, as a baseline.
        out: A folder for the corrections, as `export_edits` writes them. `save=False` writes none.

    Returns:
        The `threshold`, the `signature`, and under `systems` each one's `corrections`, its numbers
        of `edits` and of those `kept`. With references, also its scores `before` and `after`, and
        their mean when as many edits are dropped at `random`.
    """
    _check(threshold, dev)
    check_count("--seed", seed, least=0)
    own = _Valued(results, metric, raw)
    tuning = None if dev is None else own.development(dev)
    if tuning is not None:
        threshold = max(
            tuning.thresholds(),
            key=lambda t: fmean(
                tuning.score_system(n, tuning.kept(n, t))["f0.5"] for n in tuning.values
            ),
        )
    threshold = float(threshold or 0)
    systems: dict[str, dict[str, Any]] = {}
    written: dict[str, list[Correction]] = {}
    for name, records in own.job.records.items():
        kept = own.kept(name, threshold)
        written[name] = []
        for sentence, saved, places in zip(own.job.sentences[name], records, kept, strict=True):
            edits = dict(enumerate(valued_edits(saved)))
            details = {
                "edits": [edits.pop(place) for place in places],
                "dropped": [*edits.values()],
            }
            written[name].append(Correction(sentence.only(places), details))
        systems[name] = {
            "edits": sum(map(len, own.values[name])),
            "kept": sum(map(len, kept)),
            "corrections": [correction.sentence.correction for correction in written[name]],
        }
        if own.job.has_references:
            systems[name] |= {
                "before": own.score_system(name),
                "after": own.score_system(name, kept),
                "random": _at_random(own, name, systems[name]["kept"], seed),
            }
    summary = own.summary(tuning, threshold=threshold, random_seed=seed) | {"systems": systems}
    return write_folder(own.job, "filter", summary, written, out, overwrite) if save else summary


def _check(threshold: Any, dev: Any, votes: int | None = None) -> None:
    if dev is not None and (threshold is not None or votes is not None):
        raise InputError("--dev chooses the settings, so --threshold and --votes cannot be given.")
    if threshold is not None and not (isinstance(threshold, Real) and isfinite(threshold)):
        raise InputError(f"--threshold must be a number, not {threshold!r}.")


def _at_random(own: _Valued, name: str, count: int, seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    ends = np.cumsum([len(values) for values in own.values[name]])
    draws = []
    for _ in range(_DRAWS):
        rows = np.split(rng.permutation(ends[-1]) < count, ends[:-1])
        draws.append(own.score_system(name, [row.nonzero()[0].tolist() for row in rows]))
    return {key: fmean(draw[key] for draw in draws) for key in draws[0]}


class _Proposal(NamedTuple):
    """An edit and the systems that make it, with the mean of their values for it, and the sum of
    their values before these are normalised."""

    splice: Splice
    systems: list[str]
    value: float
    total: float
    place: int  # among the first system's edits, which orders its insertions at one point
    reach: int  # where the source's next token starts


def _proposals(own: _Valued) -> list[list[_Proposal]]:
    """For each source, the distinct edits of all systems, the highest total first."""
    totals = own.read("attributions", 0.0)
    rows = []
    for row in range(len(own.job.sources)):
        makers: dict[tuple[int, int, str], dict[str, int]] = {}
        for name, splices in own.splices.items():
            for place, splice in enumerate(splices[row]):
                makers.setdefault(splice[:3], {}).setdefault(name, place)
        proposals = []
        for places in makers.values():
            first, place = next(iter(places.items()))
            value = fmean(own.values[name][row][at] for name, at in places.items())
            total = sum(totals[name][row][at] for name, at in places.items())
            splice = own.splices[first][row][place]
            reach = skip_space(own.job.sources[row], splice.end)
            proposals.append(_Proposal(splice, [*places], value, total, place, reach))
        rows.append(sorted(proposals, key=lambda proposal: -proposal.total))
    return rows


def _clash(first: _Proposal, second: _Proposal) -> bool:
    """Whether two edits overlap, or may be two systems' ways to make the same change."""
    a, b = first.splice, second.splice
    if a.start < b.end and b.start < a.end:
        return True
    if a.start > second.reach or b.start > first.reach:
        return False
    both_replace = all(splice.text and splice.start < splice.end for splice in (a, b))
    return not both_replace and set(first.systems).isdisjoint(second.systems)


def _chosen(proposals: Iterable[_Proposal], threshold: float, votes: int) -> list[_Proposal]:
    """In text order, the edits that pass and that clash with no earlier one that is taken."""
    taken: list[_Proposal] = []
    for proposal in proposals:
        passes = proposal.value >= threshold and len(proposal.systems) >= votes
        if passes and not any(_clash(proposal, other) for other in taken):
            taken.append(proposal)
    return sorted(taken, key=lambda proposal: (*proposal.splice[:2], proposal.place))


def combine_edits(
    results: Results,
    threshold: float | None = None,
    votes: int | None = None,
    *,
    dev: Results | None = None,
    metric: str | None = None,
    raw: bool = False,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    save: bool = True,
) -> dict[str, Any]:
    """Make one correction of each source from all systems' edits.

    An edit is taken if at least `votes` systems make it (by default half), and its mean value
    among them reaches `threshold`. Of edits that clash, the larger sum of values wins.
    `dev` chooses both settings. The other arguments are those of `filter_edits`.

    Returns:
        The settings, the `signature` and the `corrections`. With references, also the scores of
        the `combined` edits, of the `systems`, and of `voting`, which takes the edits that enough
        systems make and ignores values: most systems, or as many as `dev` chooses.
    """
    _check(threshold, dev, votes)
    own = _Valued(results, metric, raw)
    names = list(own.values)
    if len(names) < 2:
        raise InputError("Combining needs results with two or more systems.")
    check_count("--votes", votes := (len(names) + 1) // 2 if votes is None else votes)
    if votes > len(names):
        raise InputError(f"--votes is {votes}, but there are only {len(names)} systems.")
    threshold, quorum = float(threshold or 0), len(names) // 2 + 1
    tuning = None if dev is None else own.development(dev)
    if tuning is not None:
        if len(tuning.values) != len(names):
            raise InputError(f"--dev needs results with {len(names)} systems, as these have.")
        offers, counts = _proposals(tuning), range(1, len(names) + 1)
        threshold, votes = max(
            ((t, n) for t in tuning.thresholds()[::2] for n in counts),
            key=lambda settings: _score(tuning, offers, *settings)["f0.5"],
        )
        quorum = max(counts, key=lambda n: _score(tuning, _by_votes(offers), -_ALWAYS, n)["f0.5"])
    offers = _proposals(own)
    written = [
        _combined(source, _chosen(proposals, threshold, votes))
        for source, proposals in zip(own.job.sources, offers, strict=True)
    ]
    summary = own.summary(tuning, threshold=threshold, votes=votes)
    summary["corrections"] = [correction.sentence.correction for correction in written]
    if own.job.has_references:
        summary |= {
            "combined": _score(own, offers, threshold, votes),
            "voting": {"votes": quorum, **_score(own, _by_votes(offers), -_ALWAYS, quorum)},
            "systems": {name: own.score_system(name) for name in names},
        }
    if not save:
        return summary
    return write_folder(own.job, "combine", summary, {"combined": written}, out, overwrite)


def _by_votes(rows: list[list[_Proposal]]) -> list[list[_Proposal]]:
    return [sorted(row, key=lambda p: (-len(p.systems), p.splice[:3])) for row in rows]


def _score(
    own: _Valued, rows: list[list[_Proposal]], threshold: float, votes: int
) -> dict[str, float]:
    return own.score(lambda row: (p.splice for p in _chosen(rows[row], threshold, votes)))


def _combined(source: str, chosen: list[_Proposal]) -> Correction:
    sentence = from_splices(source, [proposal.splice for proposal in chosen])
    details = {
        own.splice[:3]: {
            "systems": own.systems,
            "value": own.value if isfinite(own.value) else None,
        }
        for own in chosen
    }
    pairs = zip(sentence.edits, sentence.splices(), strict=True)
    return Correction(sentence, {"edits": [asdict(e) | details.get(s[:3], {}) for e, s in pairs]})
