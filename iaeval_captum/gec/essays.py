"""Splitting a text of several sentences where its correction leaves the sentences apart."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import Levenshtein

from iaeval_captum.gec.edits import Sentence, skip_space
from iaeval_captum.gec.tokens import Span, fine, is_abbreviation

# A sentence's last marks with any closing brackets and quotes, or the end of a line.
_END = re.compile(
    r"""(?P<mark>[.!?…؟।]+)(?P<closers>(?:["'»«”“’)\]]|\ (?:''|[”’)\]])(?!\S))*)(?=\s+\S)"""
    r"""|[。！？]+(?:\ ?[”’」』）》])*(?!\ ?[。！？”’」』）》])(?=\s*\S)"""
    r"""|(?<=\S)(?=[^\S\n]*\n\s*\S)"""
)
_MAY_END = re.compile(r"[.!?…؟।。！？\n]\s*\S")
_LAST_WORD = re.compile(r"[\w.]*$")


class Part(NamedTuple):
    """One sentence of a text, the characters it has there, and the numbers of its edits."""

    sentence: Sentence
    span: Span
    edits: range
    references: tuple[str, ...]


def sentence_ends(text: str) -> list[int]:
    """Where each sentence of a stripped text ends, but the last."""
    ends = [0]
    for match in _END.finditer(text) if _MAY_END.search(text) else ():
        end = match.end()
        if text[end : end + 3].rstrip() == ' "' and text.count('"', ends[-1], end) % 2:
            end += 2  # Tokenised text has a space before a closing quote, too.
        after = text[skip_space(text, end) :][:1]
        before = text[ends[-1] : match.start()]
        if not any(map(str.isalpha, before)) or not after or after in ",;:.!?":
            continue
        mark, word = match["mark"], _LAST_WORD.findall(before[-12:])[0]
        if mark == "." and (is_abbreviation(word) or (word.isdigit() and after.islower())):
            continue
        # Learners begin sentences in lower case, so only weaker ends need a capital after them.
        is_weak = not match[0] or (mark and (match["closers"] or mark in ("...", "…")))
        if not (is_weak and after.islower()):
            ends.append(end)
    return ends[1:]


def _counterparts(source: str, other: str, ends: Sequence[int]) -> list[tuple[int, int]]:
    """For each of `ends` in the source, the first and last place in `other` that lines up with it.

    They differ where `other` inserts something there.
    """
    old, new = fine(source), fine(other)
    ids: dict[str, int] = {}
    codes = [
        [ids.setdefault(text[start:end].lower(), len(ids)) for start, end in spans]
        for text, spans in ((source, old), (other, new))
    ]
    # For each border between the source's tokens, the borders in `other` that the path meets.
    met: list[list[int]] = [[] for _ in range(len(old) + 1)]
    for operation, start, end, new_start, new_end in Levenshtein.opcodes(*codes):
        for step in range(end - start + 1):
            met[start + step].append(new_start + (0 if operation == "delete" else step))
        met[end].append(new_end)
    old_ends, new_ends = [0, *(end for _, end in old)], [0, *(end for _, end in new)]
    borders = (met[bisect_left(old_ends, end)] for end in ends)
    return [(new_ends[min(own)], new_ends[max(own)]) for own in borders]


def _matching_ends(source: str, other: str, ends: Sequence[int]) -> list[tuple[int, bool]]:
    """For each of `ends` in the source, its place in `other`, and whether a sentence ends there."""
    theirs = [*sentence_ends(other), len(other) + 1]
    found = []
    for first, last in _counterparts(source, other, ends):
        end = theirs[bisect_left(theirs, first)]
        found.append((end, True) if end <= last else (first, False))
    return found


def sentence_pairs(source: str, correction: str) -> list[tuple[Span, Span]]:
    """The characters of each sentence in both texts, before their edits are known."""
    if not (ends := sentence_ends(source)):
        return [((0, len(source)), (0, len(correction)))]
    cuts = [(0, 0)]
    for end, (other, is_end) in zip(ends, _matching_ends(source, correction, ends), strict=True):
        if is_end and other > cuts[-1][1]:
            cuts.append((end, other))
    cuts.append((len(source), len(correction)))
    return [
        ((skip_space(source, a), b), (skip_space(correction, c), d))
        for (a, c), (b, d) in pairwise(cuts)
    ]


def split(sentence: Sentence, references: Sequence[str] = (), strict: bool = True) -> list[Part]:
    """The parts between those sentence ends that the correction has too, and no edit crosses.

    With `strict`, each reference must end a sentence there as well. An empty list means that the
    text stays whole.
    """
    source, correction = sentence.source, sentence.correction
    if not (ends := sentence_ends(source)):
        return []
    matches = [_matching_ends(source, reference, ends) for reference in references]
    # Each cut holds the number of edits before it, and its place in each text.
    cuts = [[0] * (3 + len(references))]
    for number, (end, found) in enumerate(zip(ends, _uncrossed(sentence, ends), strict=True)):
        others = [own[number] for own in matches]
        if found is None or found[1] <= cuts[-1][2]:
            continue
        places = [place for place, _ in others]
        is_shared = all(is_end for _, is_end in others) and all(
            map(int.__gt__, places, cuts[-1][3:])
        )
        if is_shared or not strict:
            cuts.append([found[0], end, found[1], *places])
    texts = [source, correction, *references]
    cuts.append([len(sentence.edits), *map(len, texts)])
    parts = []
    for (first, *starts), (last, *stops) in pairwise(cuts):
        starts = [skip_space(text, start) for text, start in zip(texts, starts, strict=True)]
        old, new, *own = (text[a:b] for text, a, b in zip(texts, starts, stops, strict=True))
        spans = tuple(
            (_moved(before, starts[0]), _moved(after, starts[1]))
            for before, after in sentence.spans[first:last]
        )
        piece = Sentence(old, new, sentence.edits[first:last], spans)
        parts.append(Part(piece, (starts[0], stops[0]), range(first, last), tuple(own)))
    return parts if len(parts) > 1 else []


def _moved(span: Span, start: int) -> Span:
    return max(span[0] - start, 0), max(span[1] - start, 0)


def _uncrossed(sentence: Sentence, ends: Sequence[int]) -> list[tuple[int, int] | None]:
    """For each of `ends` in the source, the number of edits before it and the same end in the
    correction. None where the correction has no such end."""
    source, correction, spans = sentence.source, sentence.correction, sentence.spans
    theirs = set(sentence_ends(correction))
    found: list[tuple[int, int] | None] = []
    done = 0
    for end in ends:
        while done < len(spans) and spans[done][0][0] < end:
            done += 1
        old, new = (span[1] for span in spans[done - 1]) if done else (0, 0)
        if old < end:  # Unchanged text is the same in both, from its first character on.
            new = skip_space(correction, new) + end - skip_space(source, old)
        # Insertions at the end may close this sentence or open the next.
        places = [(done, new)] if old <= end else []
        while places and (at := places[-1][0]) < len(spans) and spans[at][0] == (end, end):
            places.append((at + 1, spans[at][1][1]))
        found.append(next((place for place in places if place[1] in theirs), None))
    return found
