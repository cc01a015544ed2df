"""The scores of one metric, each computed once."""

import sqlite3
import struct
import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from xxhash import xxh3_128_digest

from iaeval_captum import plugins
from iaeval_captum.gec.attribution.coalitions import Floats
from iaeval_captum.gec.attribution.game import Game
from iaeval_captum.gec.attribution.spread import Chunk, ScoringWorkers
from iaeval_captum.gec.metrics.base import Scorer
from iaeval_captum.outputs import digest
from iaeval_captum.runtime.cache import Cache
from iaeval_captum.runtime.progress import Advance

CHUNK = 2048
_SCORE = struct.Struct("<d")


def scores_identity(scorer: Scorer, plugin: str | None) -> str | None:
    """All that a metric's scores depend on, its code included. None where that is not known."""
    own, kind = scorer.identity(), type(scorer.metric)
    if own is None or kind.__module__.startswith("iaeval_captum."):
        return own  # The built-in metrics put all of that in their own identity.
    return digest(own, plugin, plugins.code_identity(kind))


class ScoreTable:
    """Ask for texts with `request`, get the new ones with `recall` and `fill`, then `read` them.

    Only a hash of each text is kept, in a temporary database that spills to disk, so memory does
    not grow with the number of texts.
    """

    def __init__(
        self, scorer: Scorer, workers: ScoringWorkers, cache: Cache, plugin: str | None = None
    ) -> None:
        self.scorer, self._workers = scorer, workers
        known = scores_identity(scorer, plugin) if cache.folder else None
        self._is_cached = known is not None
        self._shelf = cache.shelf("gec-scores", known)
        self.scored = 0
        self._settled = 0  # every row up to this one has its score
        self._games: list[Game] = []
        self._db = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._db.close)
        self._db.executescript(
            "PRAGMA cache_size = -32000; PRAGMA journal_mode = OFF;"
            "CREATE TABLE texts (hash BLOB UNIQUE, game INTEGER, coalition TEXT, score REAL);"
        )

    @property
    def waiting(self) -> int:
        """The number of distinct texts that are asked for and not scored yet."""
        (total,) = self._db.execute("SELECT IFNULL(MAX(rowid), 0) FROM texts").fetchone()
        return total - self.scored

    def request(self, game: Game, coalitions: Iterable[int]) -> None:
        number = len(self._games)
        self._games.append(game)
        self._db.executemany(
            "INSERT OR IGNORE INTO texts VALUES (?, ?, ?, NULL)",
            ((key, number, hex(coalition)) for key, coalition in self._hashes(game, coalitions)),
        )

    def recall(self) -> None:
        """Take from the cache what it has of the waiting texts."""
        for rows in self._pages("hash", CHUNK) if self._is_cached else ():
            found = self._shelf.get([key for _, key in rows])
            places = [place for place, key in rows if key in found]
            values = b"".join(found[key] for _, key in rows if key in found)
            self._set(places, np.frombuffer(values, "<f8"))

    def fill(self, advance: Advance) -> None:
        """Score the waiting texts in the order they were asked for, and store each chunk."""
        size = CHUNK // 4 if self._workers.is_slow else CHUNK
        sent: dict[int, tuple[Sequence[int], Sequence[bytes]]] = {}

        def chunks() -> Iterator[Chunk]:
            for number, rows in enumerate(self._pages("hash, game, coalition", size)):
                places, keys, numbers, coalitions = zip(*rows, strict=True)
                sent[number] = places, keys
                games = [self._games[number] for number in numbers]
                references = [game.references or () for game in games]
                yield (
                    [game.sentence.source for game in games],
                    [game.text(int(c, 16)) for game, c in zip(games, coalitions, strict=True)],
                    references if any(references) else None,
                )

        for number, scores in self._workers.map(chunks(), self.waiting, size):
            places, keys = sent.pop(number)
            if self._is_cached:
                self._shelf.put(dict(zip(keys, map(_SCORE.pack, scores), strict=True)))
            self._set(places, scores)
            advance(len(places))
        self._games.clear()
        self._settled = self.scored

    def _pages(self, columns: str, size: int) -> Iterator[list[Any]]:
        """The waiting rows, each after its number."""
        query = (
            f"SELECT rowid, {columns} FROM texts WHERE rowid > ? AND score IS NULL "
            "ORDER BY rowid LIMIT ?"
        )
        last = self._settled
        while rows := self._db.execute(query, (last, size)).fetchall():
            last = rows[-1][0]
            yield rows

    def _set(self, places: Sequence[int], scores: Floats) -> None:
        self._db.executemany(
            "UPDATE texts SET score = ? WHERE rowid = ?", zip(scores.tolist(), places, strict=True)
        )
        self.scored += len(places)

    def read(self, game: Game, coalitions: Iterable[int]) -> Floats:
        find = self._db.cursor().execute
        scores = (
            find("SELECT score FROM texts WHERE hash = ?", (key,)).fetchone()[0]
            for key, _ in self._hashes(game, coalitions)
        )
        return np.fromiter(scores, np.float64)

    def _hashes(self, game: Game, coalitions: Iterable[int]) -> Iterator[tuple[bytes, int]]:
        """A hash of all that the metric sees, for each coalition."""
        source = game.sentence.source if self.scorer.uses_source else None
        context = xxh3_128_digest(ascii((source, game.references)).encode())
        for coalition in coalitions:
            text = game.text(coalition).encode(errors="surrogatepass")
            yield xxh3_128_digest(context + text), coalition
