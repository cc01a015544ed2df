"""Edits as M2 has them, and their precision, recall and F0.5 as ERRANT's scorer counts them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from iaeval_captum.gec.edits import Sentence, Splice, from_splices
from iaeval_captum.gec.files.m2 import Block, M2Edit
from iaeval_captum.gec.tokens import Span, fine, squeezed

_BETA = 0.5


class Counts(NamedTuple):
    """True positives, false positives and false negatives."""

    right: int
    wrong: int
    missed: int


class Grader:
    """Holds one source's corrections against its block of an M2 file."""

    def __init__(self, source: str, block: Block) -> None:
        self.source, self.block = source, block
        self._is_retokenised = " ".join(block.tokens).split() != source.split()
        # The block's tokens in the source, and their numbers, which may count spare whitespace.
        self._numbers = [n for n, token in enumerate(block.tokens) if not token.isspace()]
        places = [at for at, character in enumerate(source) if not character.isspace()]
        self._spans: list[Span] = []
        at = 0
        for number in self._numbers:
            size = len(block.tokens[number])
            self._spans.append((places[at], places[at + size - 1] + 1))
            at += size
        self._starts = {start: n for n, (start, _) in zip(self._numbers, self._spans, strict=True)}
        self._ends = {end: n + 1 for n, (_, end) in zip(self._numbers, self._spans, strict=True)}
        self._ends[0] = 0

    def edits(self, splices: Sequence[Splice], correction: str | None = None) -> list[M2Edit]:
        """Over the block's tokens. Edits that only change spaces between those are left out."""
        if not all(
            s.end in self._ends and (s.start == s.end or s.start in self._starts) for s in splices
        ):
            splices = from_splices(self.source, splices, correction, self._spans).splices()
        found = []
        for first, last, text, kind, _ in splices:
            end = self._ends[last]
            start = self._starts[first] if first < last else end
            text = self._tokenised(start, end, text)
            if text != " ".join(self.block.tokens[start:end]):
                found.append(M2Edit(start, end, text, kind))
        return found

    def of(self, sentence: Sentence) -> list[M2Edit]:
        return self.edits(sentence.splices(), sentence.correction)

    def _tokenised(self, start: int, end: int, text: str) -> str:
        if not self._is_retokenised:
            return " ".join(text.split())
        for edit in (edit for edits in self.block.edits.values() for edit in edits):
            if (edit.start, edit.end, squeezed(edit.correction)) == (start, end, squeezed(text)):
                return edit.correction
        return " ".join(text[a:b] for a, b in fine(text))

    @cached_property
    def _gold(self) -> list[Counter[tuple[int, int, str]]]:
        return [_keys(edits) for edits in self.block.edits.values()] or [Counter()]

    def counts(self, edits: Iterable[M2Edit]) -> list[Counts]:
        """Against each annotator."""
        made = _keys(edits)
        return [
            Counts(
                sum(count for key, count in gold.items() if key in made),
                sum(count for key, count in made.items() if key not in gold),
                sum(count for key, count in gold.items() if key not in made),
            )
            for gold in self._gold
        ]


def _keys(edits: Iterable[M2Edit]) -> Counter[tuple[int, int, str]]:
    return Counter((e.start, e.end, e.correction) for e in edits if e.type != "UNK")


def f_score(right: Any, wrong: Any, missed: Any) -> Any:
    """F0.5 of numbers or arrays. It is 1 where there is nothing to find and nothing is found."""
    found = (1 + _BETA**2) * right
    total = found + _BETA**2 * missed + wrong
    return (found + (total == 0)) / (total + (total == 0))


def best_counts(rows: Iterable[Sequence[Counts]]) -> list[Counts]:
    """For each sentence in turn, the annotator who gives the best score so far."""
    chosen = []
    right = wrong = missed = 0
    for options in rows:
        best = options[0]
        if any(other != best for other in options):
            ranks = [
                (round(f_score(right + a, wrong + b, missed + c), 4), a, -b, -c)
                for a, b, c in options
            ]
            best = options[ranks.index(max(ranks))]
        right, wrong, missed = right + best.right, wrong + best.wrong, missed + best.missed
        chosen.append(best)
    return chosen


def corpus_scores(rows: Iterable[Sequence[Counts]]) -> dict[str, float]:
    right, wrong, missed = map(sum, zip(*best_counts(rows), strict=True))
    return {
        "tp": right,
        "fp": wrong,
        "fn": missed,
        "precision": right / (right + wrong) if wrong else 1.0,
        "recall": right / (right + missed) if missed else 1.0,
        "f0.5": f_score(right, wrong, missed),
    }
