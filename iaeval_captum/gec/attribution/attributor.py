"""Attributing a corpus under one metric."""

import sys
from collections.abc import Sequence
from typing import Any, Self

from iaeval_captum.gec.attribution.coalitions import everyone
from iaeval_captum.gec.attribution.cut import past_cut
from iaeval_captum.gec.attribution.game import Game
from iaeval_captum.gec.attribution.result import Attribution, summed
from iaeval_captum.gec.attribution.scores import CHUNK, ScoreTable
from iaeval_captum.gec.attribution.settings import Settings
from iaeval_captum.gec.attribution.spread import ScoringWorkers
from iaeval_captum.gec.metrics.base import MetricLike, Scorer
from iaeval_captum.runtime.cache import Cache, CacheLike
from iaeval_captum.runtime.printable import printable
from iaeval_captum.runtime.progress import progress


class Attributor:
    """Attributes under one metric, and scores no text twice in all its calls.

    Leaving its `with` block stops any workers. `plugin` is the identity of the plugin that made
    the metric, if one did.
    """

    def __init__(
        self,
        metric: MetricLike,
        show_progress: bool = False,
        cache: CacheLike = None,
        workers: int | None = 1,
        scheduler: Any = None,
        plugin: str | None = None,
    ) -> None:
        self.scorer = Scorer(metric)
        self._workers = ScoringWorkers(self.scorer, workers, scheduler)
        self._table = ScoreTable(self.scorer, self._workers, Cache.of(cache), plugin)
        self._show_progress = show_progress

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._workers.close()

    @property
    def texts_scored(self) -> int:
        return self._table.scored

    def attribute(self, games: Sequence[Game], settings: Settings) -> list[Attribution]:
        """One result for each game, which `settings.check` has passed."""
        texts = [settings.sentences(game, self.scorer.needs_references) for game in games]
        single = [
            [part.game for part in parts] or [game]
            for game, parts in zip(games, texts, strict=True)
        ]
        self._score([game for own in single for game in own], settings)
        solved = ([self._solve(game, settings) for game in own] for own in single)
        return [
            summed(game, parts, results) if parts else results[0]
            for game, parts, results in zip(games, texts, solved, strict=True)
        ]

    def _score(self, games: Sequence[Game], settings: Settings) -> None:
        # Variants of one source go together, since a metric may share work between them.
        for game in sorted(games, key=lambda game: game.sentence.source):
            for plan in settings.plans(game):
                self._table.request(game, plan.coalitions)
        self._table.recall()
        name, waiting = printable(self.scorer.name), self._table.waiting
        show = self._show_progress and waiting > 0
        if show and waiting > CHUNK:
            print(f"{name}: {waiting:,} distinct texts to score", file=sys.stderr, flush=True)
        with progress(f"Scoring with {name}", waiting, show) as advance:
            self._table.fill(advance)

    def _solve(self, game: Game, settings: Settings) -> Attribution:
        # Plans are made again, not kept: all of a corpus's together could be large.
        plans = settings.plans(game)
        values, *pairs = (plan.solve(self._table.read(game, plan.coalitions)) for plan in plans)
        before, after = self._table.read(game, [0, everyone(game.players)]).tolist()
        cut = past_cut(self.scorer, game.sentence)
        return Attribution(
            game,
            source_score=before,
            correction_score=after,
            attributions=values.values.tolist(),
            standard_errors=values.errors.tolist(),
            method=settings.method_for(game),
            calls=min(len(plans[0].coalitions), 1 << game.players),
            past_cut=[any(cut[number] for number in group) for group in game.groups],
            interactions=pairs[0].values.tolist() if pairs else None,
            interaction_errors=pairs[0].errors.tolist() if pairs else None,
        )
