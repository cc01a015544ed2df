"""Attributing a corpus under each metric, and the saved form of what comes out."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from statistics import fmean
from typing import Any

from iaeval_captum.gec.analyses import agreement, bias, faithfulness
from iaeval_captum.gec.analyses.error_types import LEVELS
from iaeval_captum.gec.attribution.attributor import Attributor
from iaeval_captum.gec.attribution.game import Game, groups_by
from iaeval_captum.gec.attribution.result import Attribution
from iaeval_captum.gec.attribution.settings import Settings
from iaeval_captum.gec.corpus import Corpus
from iaeval_captum.gec.places import at

_SAVED = (
    "source_score",
    "correction_score",
    "delta",
    "attributions",
    "standard_errors",
    "normalised",
    "past_cut",
    "method",
    "calls",
    "interactions",
    "interaction_errors",
)


@dataclass(frozen=True)
class Row:
    """One system's correction of one source. `number` counts the sources from 1."""

    system: str
    number: int
    game: Game
    labels: Sequence[bool] | None
    id: str | None

    def saved(self) -> dict[str, Any]:
        sentence = self.game.sentence
        return {
            "system": self.system,
            "row": self.number,
            "id": self.id,
            "source": sentence.source,
            "correction": sentence.correction,
            "references": self.game.references and list(self.game.references),
            "edits": [asdict(edit) for edit in sentence.edits],
            "segments": sentence.segments(),
            "labels": None if self.labels is None else list(self.labels),
        }


def rows_of(corpus: Corpus, settings: Settings) -> list[Row]:
    """Each source's corrections in turn, all within the limits of `settings`."""
    rows = []
    for place, sentences in enumerate(zip(*corpus.systems.values(), strict=True)):
        references = corpus.references_of(place) or None
        for system, sentence in zip(corpus.systems, sentences, strict=True):
            game = Game.of(sentence, references=references)
            with at(f"{system}, row {place + 1}"):
                settings.check(game)
            key = corpus.ids[place] if corpus.ids else None
            rows.append(Row(system, place + 1, game, corpus.labels(place, sentence), key))
    return rows


def measure(
    attributor: Attributor, rows: Sequence[Row], settings: Settings
) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """One metric's result for each row, and its analyses."""
    games = [row.game for row in rows]
    results = attributor.attribute(games, settings)
    # Shapley values hold every text that the two baselines need, but not the other way round.
    by_method = {} if settings.method in ("add", "sub") else {"shapley": results}
    for method in ("add", "sub"):
        baseline = replace(settings, method=method, interactions=False)
        by_method[method] = attributor.attribute(games, baseline)
    faithful = {method: faithfulness(own, attributor) for method, own in by_method.items()}
    labels = [row.labels for row in rows if row.labels is not None]
    systems = {
        rows[places[0]].system: _summary([results[place] for place in places])
        for places in groups_by(lambda row: row.system, rows)
    }
    analyses = {
        "signature": attributor.scorer.signature,
        "texts_scored": attributor.texts_scored,
        **_summary(results),
        "systems": systems,
        "faithfulness": faithful,
        "agreement": agreement(results, labels) if labels else None,
    }
    return list(map(_saved, results)), analyses


def _saved(result: Attribution) -> dict[str, Any]:
    parts = [{"start": s.start, "end": s.end, "delta": s.result.delta} for s in result.sentences]
    return {key: getattr(result, key) for key in _SAVED} | {"sentences": parts}


def _summary(results: Sequence[Attribution]) -> dict[str, Any]:
    values = [
        value
        for result in results
        for value, cut in zip(result.attributions, result.past_cut, strict=True)
        if not cut
    ]
    return {
        "sentences": len(results),
        "sampled": sum(result.method == "sampling" for result in results),
        "mean_delta": fmean(result.delta for result in results),
        "edits": sum(result.game.players for result in results),
        "raised": sum(value > 0 for value in values),
        "lowered": sum(value < 0 for value in values),
        "past_cut": sum(sum(result.past_cut) for result in results),
        "bias": {level: bias(results, level) for level in LEVELS},
    }
