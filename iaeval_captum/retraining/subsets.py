"""Subsets by content: sorted, each distinct one once, and in groups that can train together."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise

import numpy as np

from iaeval_captum.retraining.examples import Encoded, content_of, length_of
from iaeval_captum.runtime.cache import key_of


def example_key(example: Encoded) -> bytes:
    return _key(content_of(example))


def _key(content: tuple[bytes, int, str]) -> bytes:
    return key_of(content[0], str(content[1]), content[2])


@dataclass
class Subset:
    """Sorted `rows` of a `TrainingSet`, and the `places` where the caller asked for them.

    The examples at the positions `removed` stay in their batches, but count for nothing.
    """

    key: bytes
    rows: np.ndarray
    tokens: int
    removed: np.ndarray
    places: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Group:
    """Equally large fine-tunes: the examples that each model trains on, and those it predicts."""

    examples: list[Encoded]
    rows: np.ndarray  # (models, size), into `examples`
    kept: np.ndarray  # (models, size), false for a removed example
    tests: list[Encoded]
    test_rows: np.ndarray  # (models, count), into `tests`
    #: Whether to give class probabilities, in place of the task's explained number.
    probabilities: bool

    def part(self, start: int, stop: int) -> "Group":
        own = slice(start, stop)
        return replace(
            self, rows=self.rows[own], kept=self.kept[own], test_rows=self.test_rows[own]
        )


class TrainingSet:
    """The examples that some subset uses."""

    def __init__(self, examples: list[Encoded]) -> None:
        self.examples = examples
        self.lengths = np.array(list(map(length_of, examples)))
        contents = list(map(content_of, examples))
        row_of = {content: row for row, content in enumerate(contents)}
        rank_of = {content: rank for rank, content in enumerate(sorted(row_of))}
        self._ranks = np.array([rank_of[content] for content in contents])
        self._firsts = np.array([row_of[content] for content in rank_of])
        self._keys = np.frombuffer(b"".join(map(_key, rank_of)), "V16")

    def _of(self, ranks: np.ndarray) -> Subset:
        rows = self._firsts[ranks]
        key = key_of(self._keys[ranks].tobytes())
        return Subset(key, rows, int(self.lengths[rows].sum()), ranks[:0])

    def _without(self, subsets: Sequence[np.ndarray]) -> Iterator[Subset]:
        everything = np.sort(self._ranks)
        whole = self._of(everything)
        for subset in subsets:
            # Of several equal examples, the first in sorted order go.
            ranks = np.sort(self._ranks[np.unique(subset)])
            copies_before = np.arange(len(ranks)) - np.searchsorted(ranks, ranks)
            removed = np.searchsorted(everything, ranks) + copies_before
            key = key_of(whole.key, removed.astype("<i8").tobytes()) if len(ranks) else whole.key
            yield replace(whole, key=key, removed=removed, places=[])

    def distinct(self, subsets: Sequence[np.ndarray], without: bool) -> list[Subset]:
        """Longest first, so that neighbours are alike and workers finish together."""
        found: dict[bytes, Subset] = {}
        chosen = (self._of(np.sort(self._ranks[subset])) for subset in subsets)
        for place, subset in enumerate(self._without(subsets) if without else chosen):
            found.setdefault(subset.key, subset).places.append(place)
        return sorted(found.values(), key=lambda s: (-len(s.rows), -s.tokens, s.key))

    def group(
        self, subsets: Sequence[Subset], tests: list[Encoded], paired: bool, probabilities: bool
    ) -> Group:
        used, rows = np.unique([subset.rows for subset in subsets], return_inverse=True)
        rows = rows.reshape(len(subsets), -1)
        kept = np.ones(rows.shape, bool)
        for own, subset in zip(kept, subsets, strict=True):
            own[subset.removed] = False
        if paired:  # a model with fewer tests than the others repeats its own
            most = max(len(subset.places) for subset in subsets)
            tests = [tests[place] for s in subsets for place in np.resize(s.places, most)]
            test_rows = np.arange(len(tests)).reshape(len(subsets), most)
        else:
            test_rows = np.tile(np.arange(len(tests)), (len(subsets), 1))
        examples = [self.examples[row] for row in used]
        return Group(examples, rows, kept, tests, test_rows, probabilities)


def in_groups(
    subsets: Sequence[Subset], most: Callable[[Subset], int], workers: int
) -> Iterator[list[Subset]]:
    """Runs of equally large subsets, at most `most` long, that share evenly among `workers`."""
    for _, alike in groupby(subsets, lambda subset: len(subset.rows)):
        run = list(alike)
        count = min(len(run), workers * math.ceil(len(run) / most(run[0]) / workers))
        cuts = [len(run) * number // count for number in range(count + 1)]
        yield from (run[start:stop] for start, stop in pairwise(cuts))
