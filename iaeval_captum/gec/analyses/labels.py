"""Which edits are right, going by reference corrections."""

import re
from collections.abc import Callable, Sequence

from Levenshtein import distance

from iaeval_captum.gec.edits import Sentence
from iaeval_captum.gec.essays import split
from iaeval_captum.gec.tokens import UNSPACED

_TOKEN = re.compile(rf"[^\W{UNSPACED}]+|\S")
# The most neighbouring edits that are tried as one.
_REACH = 6


def reference_labels(sentence: Sentence, references: Sequence[Sentence | str]) -> list[bool]:
    """For each edit, whether it lies on a shortest way from the source to some reference.

    Such an edit, alone or with its neighbours, brings the text as many tokens nearer to the
    reference as it takes it from the source. Only the texts count, so labels do not depend on how
    anybody cut the changes into edits.
    """
    labels = [False] * len(sentence.edits)
    texts = (own if isinstance(own, str) else own.correction for own in references)
    for reference in dict.fromkeys(texts) if labels else ():
        if reference == sentence.correction:
            return [True] * len(labels)
        parts = [(part.sentence, part.references[0]) for part in split(sentence, [reference])]
        found = [label for part in parts or [(sentence, reference)] for label in _labels(*part)]
        labels = [old or new for old, new in zip(labels, found, strict=True)]
    return labels


def _labels(sentence: Sentence, reference: str) -> list[bool]:
    count = len(sentence.edits)
    by_token = _on_the_way(sentence.source, reference, _TOKEN.findall)
    by_character = _on_the_way(sentence.source, reference, str)
    if not count or _TOKEN.findall(sentence.correction) == _TOKEN.findall(reference):
        right = (1 << count) - 1
    else:
        right = first = 0
        while first < count:
            groups = ((1 << size) - 1 << first for size in range(1, min(_REACH, count - first) + 1))
            group = next((g for g in groups if by_token(sentence.apply(right | g))), 0)
            right |= group
            first = max(first + 1, group.bit_length())
        # An edit is also right if the correction would be just that much further off without it.
        everything, back = (1 << count) - 1, _TOKEN.findall(sentence.correction)
        goal = _TOKEN.findall(reference)
        for bit in (1 << number for number in range(count) if not right >> number & 1):
            without = _TOKEN.findall(sentence.apply(everything ^ bit))
            right |= bit * _is_between(without, back, goal)
    # Tokens do not show an edit that only moves spaces round punctuation.
    return [
        by_character(sentence.apply(1 << number))
        if _TOKEN.findall(edit.original) == _TOKEN.findall(edit.correction)
        else bool(right >> number & 1)
        for number, edit in enumerate(sentence.edits)
    ]


def _on_the_way(
    source: str, reference: str, units: Callable[[str], Sequence[str]]
) -> Callable[[str], bool]:
    start, goal = units(source), units(reference)
    return lambda text: _is_between(start, units(text), goal)


def _is_between(start: Sequence[str], middle: Sequence[str], goal: Sequence[str]) -> bool:
    return distance(start, middle) + distance(middle, goal) == distance(start, goal)
