"""Subsets by content: sorted, each distinct one once, and in groups that can train together."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from iaeval_captum.models.tokens import Tokens
from iaeval_captum.retraining.job import Group
from iaeval_captum.runtime.cache import key_of


@dataclass
class Subset:
    """Sorted `rows` of a `Corpus`, and the `places` where the caller asked for them."""

    key: bytes
    rows: np.ndarray
    tokens: int
    places: list[int] = field(default_factory=list)


class Corpus:
    """The examples that some subset uses."""

    def __init__(self, tokens: Tokens, labels: np.ndarray) -> None:
        self.tokens, self.labels = tokens, labels
        self._lengths = tokens.lengths
        contents = [(tokens.key(row), label) for row, label in enumerate(labels.tolist())]
        row_of = {content: row for row, content in enumerate(contents)}
        rank_of = {content: rank for rank, content in enumerate(sorted(row_of))}
        self._ranks = np.array([rank_of[content] for content in contents])
        self._firsts = np.array([row_of[content] for content in rank_of])
        self._keys = np.frombuffer(b"".join(key_of(ids, str(y)) for ids, y in rank_of), "V16")

    def distinct(self, subsets: Sequence[np.ndarray]) -> list[Subset]:
        """Longest first, so that neighbours are alike and workers finish together."""
        found: dict[bytes, Subset] = {}
        for place, subset in enumerate(subsets):
            ranks = np.sort(self._ranks[subset])
            key, rows = key_of(self._keys[ranks].tobytes()), self._firsts[ranks]
            found.setdefault(key, Subset(key, rows, int(self._lengths[rows].sum())))
            found[key].places.append(place)
        return sorted(found.values(), key=lambda s: (-len(s.rows), -s.tokens, s.key))

    def group(self, subsets: Sequence[Subset], tests: Tokens, paired: bool) -> Group:
        rows = np.stack([subset.rows for subset in subsets])
        if paired:  # a model with fewer tests than the others repeats its own
            most = max(len(subset.places) for subset in subsets)
            tests = tests.take(np.concatenate([np.resize(s.places, most) for s in subsets]))
            test_rows = np.arange(len(tests)).reshape(len(subsets), most)
        else:
            test_rows = np.tile(np.arange(len(tests)), (len(subsets), 1))
        return Group(self.tokens.take(rows.ravel()), self.labels[rows], tests, test_rows)


def in_groups(subsets: Sequence[Subset], most: Callable[[int], int]) -> Iterator[list[Subset]]:
    """Runs of equally large subsets, of at most `most(size)` each."""
    for size, alike in groupby(subsets, lambda subset: len(subset.rows)):
        run, step = list(alike), most(size)
        yield from (run[start : start + step] for start in range(0, len(run), step))
