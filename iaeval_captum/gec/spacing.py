"""Giving a correction the tokenisation and the line breaks of its source.

A system that returns `doesn't,` for `do n't ,` has made one edit, and not three.
"""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import Levenshtein

from iaeval_captum.gec.tokens import (
    CLITIC,
    UNSPACED,
    UNSPACED_CHARACTER,
    fine,
    is_abbreviation,
    is_punctuation,
    leaning,
    ordinary_gap,
)

_FREE_MARK = re.compile(r"(?<=\s)(?:[,!?।،؟]|\.+)(?!\S)")
_FREE_CLITIC = re.compile(rf"\w {CLITIC.pattern}")
_WORD_AND_MARK = re.compile(r"(?<!\S)(\S*[\w\u093e-\u094d)\"'”’])([,.!?।،؟])[\"'”’)]*(?!\S)")
_JOINED = re.compile(rf"\w{CLITIC.pattern}|\w[;:)\"”](?!\S)|(?<!\S)[(\"“]\w|[$€£]\d|\d%|\w—")
_SYMBOL = re.compile("[$€£—]")
_NO_BREAK = re.compile("[\xa0\u202f]")
_SPACED_SCRIPT = re.compile(f"[{UNSPACED}] (?=[{UNSPACED}])")
_TIGHT_SCRIPT = re.compile(f"[{UNSPACED}](?=[{UNSPACED}])")
_LAYOUT = re.compile(r"[^\S ]|[.!?。！？]\W*\s\s")
_LOOSE_HYPHEN = re.compile(r"(\w+) ([-/]) (?=(\w+))")
_QUOTES = {"``": '"', "''": '"', "“": '"', "”": '"'}
_MOSTLY = 3


class Style(NamedTuple):
    """How sources are written. None means that they do not show it."""

    tokenised: bool | None  # punctuation stands apart
    segmented: bool | None  # an unspaced script has spaces between its words or characters
    characters: bool  # those spaces are between all characters
    joins_clitics: bool  # "don't" is one token
    splits_hyphens: bool


def style_of(sources: Iterable[str]) -> Style:
    text = "\n".join(sources)
    free, attached = len(_FREE_MARK.findall(text)), len(_attached_marks(text))
    spaced, tight = len(_SPACED_SCRIPT.findall(text)), len(_TIGHT_SCRIPT.findall(text))
    # One stray space before a comma is a writer's slip, and shows no tokenisation.
    loose = len(_FREE_CLITIC.findall(text))
    is_shown = free > 1 or loose or re.search(r"\s(?:[!?।؟]|\.+)$", text)
    is_tokenised = is_shown and free + loose > _MOSTLY * attached
    clitics = [text[match.start() - 1 : match.start()].isalnum() for match in CLITIC.finditer(text)]
    return Style(
        True if is_tokenised else False if attached > free else None,
        None if not spaced + tight else _MOSTLY * spaced > tight,
        not tight,
        2 * sum(clitics) > len(clitics),
        len(_LOOSE_HYPHEN.findall(text)) > len(re.findall(r"\w-\w", text)),
    )


def _attached_marks(text: str) -> list[str]:
    """The words that end in a comma, or in a mark that ends a sentence."""
    found = _WORD_AND_MARK.findall(text)
    return [word + mark for word, mark in found if mark != "." or not is_abbreviation(word)]


def respaced(source: str, correction: str, style: Style) -> str:
    """A stripped correction, as its source is written. One that is so already stays as it is."""
    if source == correction or not source or not correction:
        return correction
    if not _NO_BREAK.search(source):
        correction = _NO_BREAK.sub(" ", correction)
    if style.tokenised and not style.splits_hyphens:
        correction = _LOOSE_HYPHEN.sub(
            lambda m: m[1] + m[2] if "".join(m.groups()) in source else m[0], correction
        )
    differs = _is_written_otherwise(source, correction, style)
    if not differs and not _LAYOUT.search(f"{source} {correction}"):
        return correction
    (old, old_gaps), (new, gaps) = _pieces(source), _pieces(correction)
    partners = _partners(old, new)
    built = ""
    for at, token in enumerate(new):
        left, right = partners.get(at - 1), partners.get(at)
        is_kept = right is not None and _key(old[right]) == _key(token)
        # Whether the source has a gap at this very place, and then whether between the same tokens.
        theirs = old_gaps[right] if right and left == right - 1 else None
        is_same = is_kept and left is not None and _key(old[left]) == _key(new[at - 1])
        gap = gaps[at]
        if theirs is not None and is_same:
            is_tokenisation = differs and not (theirs and gap)
            gap = theirs if is_tokenisation or _is_layout(built, theirs, gap) else gap
        elif at and differs:
            gap = _gap(built, new[at - 1 : at + 2], gap, theirs, style)
        built += gap + (old[right] if differs and is_kept and right is not None else token)
    return built


def _is_written_otherwise(source: str, correction: str, style: Style) -> bool:
    if style.segmented is not None:
        spaced = len(_SPACED_SCRIPT.findall(correction))
        tight = len(_TIGHT_SCRIPT.findall(correction))
        if style.segmented and tight and (style.characters or not spaced):
            return True
        if not style.segmented and _MOSTLY * spaced > tight:
            return True
    if style.tokenised:
        joined = (match[0] for match in _JOINED.finditer(correction))
        joined = (text for text in joined if not (style.joins_clitics and CLITIC.search(text)))
        return any(text not in source for text in (*_attached_marks(correction), *joined))
    if style.tokenised is False:
        free = len(_FREE_MARK.findall(correction))
        return free > len(_FREE_MARK.findall(source)) and not _attached_marks(correction)
    return False


def _pieces(text: str) -> tuple[list[str], list[str]]:
    """The smallest tokens, and the space before each."""
    cuts = {at for symbol in _SYMBOL.finditer(text) for at in symbol.span()}
    spans = [
        piece
        for start, end in fine(text)
        for piece in pairwise([start, *sorted(cuts.intersection(range(start + 1, end))), end])
    ]
    ends = [0, *(end for _, end in spans)]
    gaps = [text[end:start] for end, (start, _) in zip(ends, spans, strict=False)]
    return [text[start:end] for start, end in spans], gaps


def _key(token: str) -> str:
    """Tokenisers and language models rewrite quotes and apostrophes."""
    return _QUOTES.get(token, token.replace("’", "'"))


def _partners(old: list[str], new: list[str]) -> dict[int, int]:
    """For each token of `new` that keeps or replaces one of `old`, the number of that one."""
    return {
        new_start + step: start + step
        for operation, start, end, new_start, _ in Levenshtein.opcodes(
            list(map(_key, old)), list(map(_key, new))
        )
        if operation in ("equal", "replace")
        for step in range(end - start)
    }


def _is_layout(before: str, theirs: str, ours: str) -> bool:
    """Whether two gaps differ in a line break, in whether a line may break there, or in how far
    apart two sentences stand."""
    between_sentences = re.search(r"[.!?。！？]\W*$", before[-4:])
    is_free = between_sentences or _NO_BREAK.search(theirs + ours)
    return "\n" in theirs + ours or bool(theirs and ours and is_free)


def _gap(before: str, tokens: list[str], own: str, theirs: str | None, style: Style) -> str:
    """The space between the first two `tokens`, at least one of which the correction changed."""
    left, right = tokens[:2]
    if UNSPACED_CHARACTER.search(left[-1] + right[0]) and style.segmented is not None:
        if not style.segmented:
            return ""
        return " " if theirs is None or style.characters else theirs
    if style.tokenised is False:
        is_dash = "joins" in (leaning(left), leaning(right))
        return own if is_dash or ordinary_gap(before, right) else ""
    if own or not style.tokenised:
        return own
    if theirs is not None and _SYMBOL.search(left + right):
        return theirs
    if CLITIC.match(right):
        return "" if style.joins_clitics else " "
    if {left, right} & {"-", "/"} and not (is_punctuation(left) and is_punctuation(right)):
        return " " if style.splits_hyphens else ""
    return "" if right == "." and is_abbreviation(left) and len(tokens) > 2 else " "
