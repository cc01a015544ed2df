"""The default extractor: no model, any language."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import Levenshtein

from iaeval_captum.gec.edits import Change, Sentence, from_alignment
from iaeval_captum.gec.extractors.alignment import align
from iaeval_captum.gec.extractors.base import stripped_pairs
from iaeval_captum.gec.tokens import UNSPACED_CHARACTER, is_punctuation, tokenise

# The most steps that one reordering or respacing takes in.
_REACH = 8
# Words at least this alike are forms or spellings of one word.
_ALIKE = 0.75
# Words of up to this many letters are mostly articles, prepositions and pronouns.
_SHORT = 3
# This many tokens added or removed in a row are one passage, whatever punctuation it holds.
_PASSAGE = 10
# The most unchanged tokens in a row inside a passage.
_CHANCE_MATCH = 2


class LevenshteinExtractor:
    """Aligns words, or characters in unspaced scripts, and joins the steps that are one edit."""

    name = "levenshtein"

    def extract(self, sources: Sequence[str], corrections: Sequence[str]) -> list[Sentence]:
        return [_sentence(*pair) for pair in stripped_pairs(sources, corrections)]


def _sentence(source: str, correction: str) -> Sentence:
    old, new = tokenise(source, correction)
    texts = [source[a:b] for a, b in old], [correction[a:b] for a, b in new]
    changes = _Joiner(*([token.lower() for token in text] for text in texts)).join(align(*texts))
    return from_alignment(source, correction, old, new, (_trimmed(c, *texts) for c in changes))


def _trimmed(change: Change, old: Sequence[str], new: Sequence[str]) -> Change:
    """A change without the first tokens that both of its sides have, as a loop's do."""
    start, end, new_start, new_end, _ = change
    while start < end and new_start < new_end and old[start] == new[new_start]:
        start, new_start = start + 1, new_start + 1
    return Change(start, end, new_start, new_end)


def _cover(steps: Sequence[Change]) -> Change:
    return Change(steps[0].start, steps[-1].end, steps[0].new_start, steps[-1].new_end)


def _surplus(change: Change) -> int:
    return (change.new_end - change.new_start) - (change.end - change.start)


def _passage(steps: Sequence[Change], first: int) -> int:
    """How many steps from `first` on add or remove a whole passage, as where a system loops or
    stops early. The few words that happen to match inside it do not make it several edits."""
    size = 0
    sign = _surplus(steps[first])
    for at in range(first, len(steps) if sign else 0):
        if at > first and steps[at].start - steps[at - 1].end > _CHANCE_MATCH:
            break
        cover = _cover([steps[first], steps[at]])
        shorter = min(cover.end - cover.start, cover.new_end - cover.new_start)
        if shorter > _PASSAGE and not size:
            break
        touches = 0 < size == at - first and steps[at].start == steps[at - 1].end
        grows = touches or _surplus(steps[at]) * sign > 0
        if grows and abs(_surplus(cover)) >= max(_PASSAGE, 2 * shorter):
            size = at + 1 - first
    return size


@dataclass
class _Joiner:
    """Groups alignment steps into edits, given the tokens of both texts in lower case."""

    old: list[str]
    new: list[str]

    def join(self, steps: Sequence[Change]) -> Iterator[Change]:
        run: list[Change] = []
        at = 0
        while at < len(steps):
            sizes = range(2, min(_REACH, len(steps) - at) + 1)
            size = _passage(steps, at) or next(
                (n for n in sizes if self._is_one(steps[at : at + n])), 0
            )
            if size or (run and run[-1].end < steps[at].start):
                yield from self._split(run)
                run = []
            if size:
                yield _cover(steps[at : at + size])
            else:
                run.append(steps[at])
            at += size or 1
        yield from self._split(run)

    def _sides(self, change: Change) -> tuple[list[str], list[str]]:
        return self.old[change.start : change.end], self.new[change.new_start : change.new_end]

    def _is_one(self, steps: Sequence[Change]) -> bool:
        """Whether steps only reorder words, respace them, or move the start of a sentence."""
        old, new = self._sides(_cover(steps))
        if not old or not new or old[0] == new[0]:
            return False
        if sorted(old) == sorted(new):
            return len(old) <= len(steps) + 1
        if sum(step.end - step.start for step in steps) < len(old):
            return False
        if old[-1] == new[-1]:
            opens = steps[0].start == 0
            return (opens and 1 in (len(old), len(new))) or (
                len(steps) == 2 and all(map(is_punctuation, old[:-1] + new[:-1]))
            )
        return re.sub("['’-]", "", "".join(old)) == re.sub("['’-]", "", "".join(new))

    def _split(self, run: Sequence[Change]) -> Iterator[Change]:
        """Cut touching steps into edits."""
        if run and not all(self._sides(_cover(run))):
            yield _cover(run)
            return
        for apart, group in groupby(run, self._stands_apart):
            steps = list(group)
            if not apart and self._is_phrase(*self._sides(_cover(steps))):
                yield _cover(steps)
            else:
                yield from steps

    @staticmethod
    def _is_phrase(old: list[str], new: list[str]) -> bool:
        """Whether touching steps are one phrase, which word-for-word replacements are not."""
        if not old or not new or UNSPACED_CHARACTER.search("".join(old + new)):
            return True
        return len(old) != len(new) and max(map(len, old + new)) > _SHORT

    def _stands_apart(self, step: Change) -> bool:
        """Whether a step is an edit of its own: punctuation, or another form of the same word."""
        old, new = map("".join, self._sides(step))
        return Levenshtein.ratio(old, new) > _ALIKE or is_punctuation(old + new)
