"""Which method runs on a game, and on how many coalitions."""

from dataclasses import dataclass

import numpy as np

from iaeval_captum.errors import InputError, check_count
from iaeval_captum.gec.attribution import DEFAULT_BUDGET, exact, sampled_pairs, sampling, single
from iaeval_captum.gec.attribution.coalitions import Plan
from iaeval_captum.gec.attribution.game import Game, SubGame
from iaeval_captum.gec.extractors import MAX_LENGTH
from iaeval_captum.outputs import digest

METHODS = ("auto", "shapley", "sampling", "add", "sub")
MAX_PLAYERS = 1000
MAX_EXACT_PLAYERS = 20
MAX_COALITIONS = 1 << MAX_EXACT_PLAYERS


@dataclass(frozen=True)
class Settings:
    """`budget` is the number of coalitions that `auto` and `sampling` may score for a sentence.

    `whole` scores a text of several sentences as one.
    """

    method: str = "auto"
    budget: int = DEFAULT_BUDGET
    seed: int = 0
    interactions: bool = False
    whole: bool = False

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"The method is one of {', '.join(METHODS)}, not {self.method!r}.")
        check_count("The budget", self.budget, least=2)
        check_count("The seed", self.seed, least=0)
        if self.budget > MAX_COALITIONS:
            raise InputError(f"The budget is at most {MAX_COALITIONS:,}, not {self.budget:,}.")
        if self.interactions and self.method in ("add", "sub"):
            raise InputError(f"Interactions are Shapley values, so {self.method} has none.")

    def check(self, game: Game) -> None:
        """Refuse a game that is beyond the limits."""
        self.sentences(game, strict=False)

    def sentences(self, game: Game, strict: bool) -> list[SubGame]:
        """The sentences to attribute one by one, if any, each within the limits."""
        parts = [] if self.whole else game.sentences(strict)
        for own in [part.game for part in parts] or [game]:
            self._check(own)
        return parts

    def _check(self, game: Game) -> None:
        # Extractors check their own input, but M2 files and given edits pass through none.
        texts = game.sentence.source, game.sentence.correction, *(game.references or ())
        if (longest := max(map(len, texts))) > MAX_LENGTH:
            raise InputError(
                f"A text has {longest:,} characters, and the limit is {MAX_LENGTH:,}. Split it "
                "into sentences."
            )
        players = game.players
        if players > MAX_PLAYERS:
            raise InputError(
                f"There are {players:,} edits, and the limit is {MAX_PLAYERS:,}. Split the text "
                "into sentences, or group its edits."
            )
        if self.method == "shapley" and players > MAX_EXACT_PLAYERS:
            raise InputError(
                f"There are {players} edits, and exact values are limited to {MAX_EXACT_PLAYERS} "
                f"({MAX_COALITIONS:,} texts). The method auto samples such sentences."
            )
        if self.interactions and sampled_pairs.least_calls(players) > MAX_COALITIONS:
            raise InputError(
                f"There are {players} edits, whose interactions need over {MAX_COALITIONS:,} "
                "texts. Split the text into sentences, or group its edits."
            )

    def method_for(self, game: Game) -> str:
        """The method that runs: a sample that would hold every coalition is exact."""
        if self.method in ("add", "sub"):
            return self.method
        return "sampling" if self._calls(game, sampling.least_calls(game.players)) else "shapley"

    def plans(self, game: Game) -> list[Plan]:
        """The plan for the values and, where they are asked for, one for the interactions."""
        players = game.players
        if self.method in ("add", "sub"):
            return [single.add(players) if self.method == "add" else single.sub(players)]
        calls = self._calls(game, sampling.least_calls(players))
        plan = (
            sampling.shapley(players, calls, self._rng(game)) if calls else exact.shapley(players)
        )
        if not self.interactions:
            return [plan]
        if calls := self._calls(game, sampled_pairs.least_calls(players)):
            return [plan, sampled_pairs.interactions(players, calls, self._rng(game))]
        return [plan, exact.interactions(players)]

    def _calls(self, game: Game, least: int) -> int:
        """The size of a sample, or 0 where all coalitions are scored."""
        calls = max(int(self.budget), least)
        return 0 if self.method == "shapley" or 1 << game.players <= calls else calls

    def _rng(self, game: Game) -> np.random.Generator:
        """Draws that depend on the seed and on this sentence, but not on its place in a corpus."""
        content = digest(game.sentence.source, game.sentence.correction)
        return np.random.default_rng([self.seed, int(content, 16)])
