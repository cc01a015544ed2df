"""The attribution of one sentence's change in score."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from iaeval_captum.gec.attribution.coalitions import Floats
from iaeval_captum.gec.attribution.game import Game, SubGame
from iaeval_captum.gec.edits import Edit


@dataclass(frozen=True)
class Attribution:
    """The lists have one item for each player: an edit or, with groups, a group of edits.

    Attributes:
        delta: The correction's score less the source's. The scores of a text of several sentences
            are sums over them, as `sums_to` says.
        attributions: Each player's part of `delta`.
        standard_errors: Zero unless sampled. A value ± 1.96 of them is a 95% interval.
        method: What ran: `shapley` (exact), `sampling`, `add` or `sub`.
        calls: The number of coalitions behind `attributions`.
        past_cut: Whether the metric stops reading before the player's end. Its value then says
            nothing of its worth.
        interactions: For each pair, what the two gain together beyond what each gains alone.
        sentences: For a text that was split, each sentence's place in it and its own result.
    """

    game: Game
    source_score: float
    correction_score: float
    attributions: list[float]
    standard_errors: list[float]
    method: str
    calls: int
    past_cut: list[bool]
    interactions: list[list[float]] | None = None
    interaction_errors: list[list[float]] | None = None
    sentences: tuple["SentenceResult", ...] = ()

    def __repr__(self) -> str:
        return (
            f"Attribution(delta={self.delta}, edits={self.edits}, "
            f"attributions={self.attributions}, method={self.method!r})"
        )

    @property
    def delta(self) -> float:
        return self.correction_score - self.source_score

    @property
    def sums_to(self) -> str:
        """What `attributions` add up to, in words."""
        if self.sentences:
            return f"the sum of the changes in score of the text's {len(self.sentences)} sentences"
        return "the change in score of the whole text"

    @property
    def source(self) -> str:
        return self.game.sentence.source

    @property
    def correction(self) -> str:
        return self.game.sentence.correction

    @property
    def edits(self) -> list[Edit]:
        return list(self.game.sentence.edits)

    @property
    def groups(self) -> list[list[int]]:
        """Each player's places in `edits`."""
        return [list(group) for group in self.game.groups]

    @property
    def normalised(self) -> list[float]:
        """Each value over the sum of the sizes of its sentence's, so that sentences compare."""
        if self.sentences:
            return _totals(self.sentences, "normalised", self.game.players).tolist()
        total = sum(map(abs, self.attributions)) or 1.0
        return [value / total for value in self.attributions]

    def filtered(self, threshold: float = 0.0) -> str:
        """The correction without the edits whose normalised value is under `threshold`.

        Edits past the cut stay, since the metric has not judged them.
        """
        judged = zip(self.normalised, self.past_cut, strict=True)
        kept = [player for player, (value, cut) in enumerate(judged) if cut or value >= threshold]
        return self.game.text(sum(1 << player for player in kept))


class SentenceResult(NamedTuple):
    """The source's characters `start:end`, and the text's number for each of their players."""

    start: int
    end: int
    players: list[int]
    result: Attribution


def summed(game: Game, parts: Sequence[SubGame], results: Sequence[Attribution]) -> Attribution:
    """A text's result from its sentences'. Shapley values add up over games, so a group with edits
    in several sentences gets the sum of its values there."""
    sentences = tuple(
        SentenceResult(*part.span, part.players, result)
        for part, result in zip(parts, results, strict=True)
    )

    def total(field: str, power: int = 1) -> Any:
        if getattr(results[0], field) is None:
            return None
        return (_totals(sentences, field, game.players, power) ** (1 / power)).tolist()

    methods = {result.method for result in results}
    return Attribution(
        game,
        source_score=sum(result.source_score for result in results),
        correction_score=sum(result.correction_score for result in results),
        attributions=total("attributions"),
        standard_errors=total("standard_errors", 2),
        method="sampling" if "sampling" in methods else results[0].method,
        calls=sum(result.calls for result in results),
        past_cut=list(map(bool, total("past_cut"))),
        interactions=total("interactions"),
        interaction_errors=total("interaction_errors", 2),
        sentences=sentences,
    )


def _totals(sentences: Sequence[SentenceResult], field: str, size: int, power: int = 1) -> Floats:
    """The sum over sentences of a field that has a number for each player, or for each pair."""
    axes = 2 if field.startswith("interaction") else 1
    totals = np.zeros((size,) * axes)
    for sentence in sentences:
        if sentence.players:
            values = np.array(getattr(sentence.result, field), np.float64)
            totals[np.ix_(*[sentence.players] * axes)] += values**power
    return totals
