"""A correction as edits, any subset of which can be applied to the source."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import InitVar, dataclass, field
from functools import cached_property
from itertools import pairwise
from numbers import Integral
from typing import Any, NamedTuple

from iaeval_captum.errors import InputError
from iaeval_captum.gec.tokens import (
    UNSPACED,
    UNSPACED_CHARACTER,
    Span,
    is_punctuation,
    leaning,
    ordinary_gap,
    squeezed,
    token_spans,
    tokens,
    words,
)

__all__ = ["UNSPACED", "Change", "Edit", "Sentence", "from_alignment", "from_edits", "tokens"]

_SPACE = re.compile(r"\s*")


@dataclass(frozen=True)
class Edit:
    """`tokens(source)[start:end]` become `correction`.

    An edit from a result also remembers its `seams`: the space on each side of it in the
    correction, between the two characters that it separates. So it is spaced as it was when it
    is applied again.
    """

    start: int
    end: int
    original: str
    correction: str
    type: str
    seams: InitVar[tuple[str, ...]] = ()

    def __post_init__(self, seams: tuple[str, ...]) -> None:
        object.__setattr__(self, "seams", seams)


class Splice(NamedTuple):
    """The source's characters `start:end` become `text`."""

    start: int
    end: int
    text: str
    type: str = ""
    seams: tuple[str, ...] = ()


class Change(NamedTuple):
    """Source tokens `start:end` become correction tokens `new_start:new_end`."""

    start: int
    end: int
    new_start: int
    new_end: int
    type: str | None = None


class _Piece(NamedTuple):
    """Unchanged text or one side of an edit, with its span in the source and in the correction."""

    text: str
    spans: tuple[Span | None, Span | None]


@dataclass(frozen=True)
class Sentence:
    """A source, its correction and the edits between them, in text order.

    `spans` holds each edit's characters in the source and in the correction. Extractors,
    `from_edits` and `from_alignment` fill it in.
    """

    source: str
    correction: str
    edits: tuple[Edit, ...]
    spans: tuple[tuple[Span, Span], ...] = field(repr=False)

    def apply(self, mask: int) -> str:
        """The source with edit `i` applied wherever bit `i` of `mask` is set."""
        joins = self._joins
        parts = []
        last = -1
        for bit, off, on in self._steps:
            piece = on if mask & bit else off
            if piece >= 0:
                try:
                    parts.append(joins[last][piece])
                except KeyError:
                    text = joins[last][piece] = self._gap(last, piece) + self._pieces[piece].text
                    parts.append(text)
                last = piece
        return "".join(parts)

    def splices(self) -> list[Splice]:
        return [
            Splice(*old, edit.correction, edit.type, vars(edit)["seams"])
            for edit, (old, _) in zip(self.edits, self.spans, strict=True)
        ]

    def only(self, kept: Iterable[int]) -> "Sentence":
        """The correction that makes just the edits with these numbers."""
        numbers, splices = sorted(kept), self.splices()
        if len(numbers) == len(splices):
            return self
        text = self.apply(sum(1 << number for number in numbers))
        return from_splices(self.source, [splices[number] for number in numbers], text)

    def segments(self) -> list[str | int]:
        """Unchanged text, with its spaces, and edit numbers in the order they are read."""
        segments: list[str | int] = []
        last = -1
        for bit, off, on in self._steps:
            piece = on if on >= 0 else off
            text = self._gap(last, piece) + ("" if bit else self._pieces[piece].text)
            if segments and isinstance(segments[-1], str):
                segments[-1] += text
            elif text:
                segments.append(text)
            if bit:
                segments.append(bit.bit_length() - 1)
            last = piece
        return segments

    @cached_property
    def _pieces(self) -> list[_Piece]:
        """Unchanged text, original, correction, unchanged text, and so on. Some are empty."""
        pieces = []
        old_at = new_at = 0
        ends = (len(self.source),) * 2, (len(self.correction),) * 2
        for old, new in (*self.spans, ends):
            kept = _trim(self.source, old_at, old[0]), _trim(self.correction, new_at, new[0])
            pieces += [
                _Piece(self.source[slice(*kept[0])], kept),
                _Piece(self.source[slice(*old)], (old, None)),
                _Piece(self.correction[slice(*new)], (None, new)),
            ]
            old_at, new_at = old[1], new[1]
        return pieces

    @cached_property
    def _steps(self) -> list[tuple[int, int, int]]:
        """A bit of the mask, the piece for when it is clear, and the piece for when it is set."""
        ids = [number if piece.text else -1 for number, piece in enumerate(self._pieces)]
        steps = []
        for at in range(0, len(ids), 3):
            steps += [(0, ids[at], ids[at]), (1 << at // 3, ids[at + 1], ids[at + 2])]
        return [step for step in steps if max(step[1:]) >= 0]

    @cached_property
    def _joins(self) -> list[dict[int, str]]:
        """What a piece adds after another piece; the last entry is the start of the text."""
        return [{} for _ in range(len(self._pieces) + 1)]

    def _gap(self, first: int, second: int) -> str:
        """The space between two pieces: their own, where they meet in either text."""
        if first < 0:
            return ""
        texts = self.source, self.correction
        left, right = self._pieces[first], self._pieces[second]
        for text, before, after in zip(texts, left.spans, right.spans, strict=True):
            if before and after and not (gap := text[before[1] : after[0]]).strip():
                return gap
        follows = next(t[s[1] : s[1] + 1] for t, s in zip(texts, left.spans, strict=True) if s)
        text, start = next((t, s[0]) for t, s in zip(texts, right.spans, strict=True) if s)
        precedes = text[max(start - 1, 0) : start]
        return "" if _touch(left.text, follows, precedes, right.text) else " "


def _trim(text: str, start: int, end: int) -> Span:
    part = text[start:end]
    start += len(part) - len(part.lstrip())
    return start, start + len(part.strip())


def _touch(first: str, follows: str, precedes: str, second: str) -> bool:
    """Whether two pieces that meet in neither text go together without a space.

    In their own texts, the character `follows` comes after `first`, and `precedes` before `second`.
    """
    left, right = first[-1], second[0]
    if UNSPACED_CHARACTER.search(left + right):
        return not (follows + precedes).isspace()
    closes = not _is_letter(right) and unicodedata.category(right) not in ("Ps", "Pi", "Sc")
    if precedes.strip() and (closes or re.match(r"n['’]?t\b", second)):
        return True
    if not follows.strip() or _is_letter(left):
        return False
    return _is_letter(follows) or unicodedata.category(left) in ("Ps", "Pi")


def _is_letter(character: str) -> bool:
    """Whether a character belongs in a word: a letter, a digit or a combining mark."""
    return unicodedata.category(character)[0] in "LNM"


def coarse_type(original: str, correction: str) -> str:
    """`M`issing, `R`eplaced or `U`nnecessary; then `ORTH` (case or spaces), `PUNCT` or `OTHER`."""
    old, new = squeezed(original), squeezed(correction)
    operation = "M" if not old else "U" if not new else "R"
    if old.lower() == new.lower():
        return f"{operation}:ORTH"
    old_words, new_words = ([c for c in t.lower() if not is_punctuation(c)] for t in (old, new))
    return f"{operation}:{'PUNCT' if old_words == new_words else 'OTHER'}"


def from_alignment(
    source: str,
    correction: str,
    old: Sequence[Span],
    new: Sequence[Span],
    changes: Iterable[Change],
    counted: Sequence[Span] | None = None,
) -> Sentence:
    """A sentence from stripped texts, any tokens `old` and `new` of them, and changes in order.

    A metric sees spaces too, so unchanged tokens that are spaced differently become an edit. The
    edits count `tokens(source)`, or the tokens `counted`, and grow to hold those tokens whole.
    """
    complete: list[Change] = []
    i = k = 0
    for change in (*changes, Change(len(old), len(old), len(new), len(new))):
        shift = k - i
        for at in range(i + 1, min(change.start, len(new) - shift)):
            gap = source[old[at - 1][1] : old[at][0]]
            if gap != correction[new[at + shift - 1][1] : new[at + shift][0]]:
                start = complete.pop().start if complete and complete[-1].end == at else at - 1
                complete.append(Change(start, at + 1, start + shift, at + 1 + shift))
        complete.append(change)
        i, k = change.end, change.new_end
    if len(complete) == 1:
        return Sentence(source, correction, (), ())
    counted = token_spans(source) if counted is None else counted
    # For each border between tokens of `old`, how many counted tokens precede it, if it is theirs.
    ends = {end: number for number, (_, end) in enumerate(counted, 1)}
    borders = [0, *(ends.get(end) for _, end in old)]
    edits, spans = [], []
    for change in _widened(complete[:-1], borders):
        before = _characters(old, change.start, change.end)
        after = _characters(new, change.new_start, change.new_end)
        texts = source[slice(*before)], correction[slice(*after)]
        start, end = borders[change.start] or 0, borders[change.end] or 0
        seams = seams_of(correction, after)
        edits.append(Edit(start, end, *texts, change.type or coarse_type(*texts), seams))
        spans.append((before, after))
    return Sentence(source, correction, tuple(edits), tuple(spans))


def _widened(changes: list[Change], borders: Sequence[int | None]) -> list[Change]:
    """Grow each change to the nearest borders. Changes inside one token become one."""
    grown: list[Change] = []
    for change in changes:
        start, end, new_start, new_end, kind = change
        while borders[start] is None:
            start, new_start = start - 1, new_start - 1
        while borders[end] is None:
            end, new_end = end + 1, new_end + 1
        if grown and start < grown[-1].end:
            start, _, new_start, _, earlier = grown.pop()
            kind = kind if kind == earlier else None
        grown.append(Change(start, end, new_start, new_end, kind))
    return grown


def _characters(spans: Sequence[Span], start: int, end: int) -> Span:
    if start < end:
        return spans[start][0], spans[end - 1][1]
    at = spans[min(start, len(spans)) - 1][1] if start and spans else 0
    return at, at


def seams_of(correction: str, span: Span) -> tuple[str, str]:
    return _seam(correction, span[0]), _seam(correction, span[1])


def _seam(text: str, at: int) -> str:
    """The whitespace round `at`, with the character on each side of it."""
    start = at
    while start and text[start - 1].isspace():
        start -= 1
    end = skip_space(text, at)
    return text[start - 1 : end + 1] if start and end < len(text) else ""


def skip_space(text: str, at: int) -> int:
    match = _SPACE.match(text, at)
    return match.end() if match else at


def from_edits(source: str, edits: Iterable[Any], correction: str | None = None) -> Sentence:
    """A sentence from `Edit`s, dicts of their fields, or `(start, end, correction[, type])`.

    They count `tokens(source)`. Where the `correction` is given to check them against, they may
    count `source.split()` instead. Insertions at one place keep the order they are given in.
    """
    source, edits = source.strip(), list(edits)
    try:
        return from_splices(source, read_edits(source, edits, token_spans(source)), correction)
    except InputError as error:
        if correction is not None:
            with suppress(InputError):
                return from_splices(source, read_edits(source, edits, words(source)), correction)
        raise error


def from_splices(
    source: str,
    splices: Sequence[Splice],
    correction: str | None = None,
    counted: Sequence[Span] | None = None,
) -> Sentence:
    """A sentence from a stripped source and its splices, in order. See `from_alignment`."""
    correction = _spliced(source, splices) if correction is None else correction.strip()
    cuts = {at for splice in splices for at in splice[:2]}
    old = [
        piece
        for start, end in (token_spans(source) if counted is None else counted)
        for piece in pairwise([start, *sorted(cuts.intersection(range(start + 1, end))), end])
    ]
    wanted: list[str] = []
    changes, at = [], 0
    for splice in (*splices, Splice(len(source), len(source), "")):
        while at < len(old) and old[at][1] <= splice.start:
            wanted.append(source[slice(*old[at])])
            at += 1
        start, new_start = at, len(wanted)
        while at < len(old) and old[at][1] <= splice.end:
            at += 1
        wanted += splice.text.split()
        changes.append(Change(start, at, new_start, len(wanted), splice.type))
    new, at = [], 0
    for token in wanted:
        at = skip_space(correction, at) + len(token)
        new.append((at - len(token), at))
    if at != len(correction) or [correction[start:end] for start, end in new] != wanted:
        built = _spliced(source, splices)
        raise InputError(f"The edits give {built!r}, not the correction {correction!r}.")
    return from_alignment(source, correction, old, new, changes[:-1], counted)


def _spliced(source: str, splices: Sequence[Splice]) -> str:
    """The correction, spaced as the edits remember, and else in the manner of the source."""
    spans = token_spans(source)
    is_spaced = all(left[1] < right[0] for left, right in pairwise(spans))
    built, at = "", 0
    seams: list[str] = []  # those of the edits since the last text
    places: list[int] = []  # and where these edits start and end in the source

    def gap(text: str) -> str:
        for seam in seams:
            if seam[:1] + seam[-1:] == built[-1] + text[0]:
                return seam[1:-1]
        # The source's own gap holds where the same kinds of characters meet.
        for place in reversed(places):
            seam = _seam(source, place)
            after = source[skip_space(source, place) :][:4]
            if seam and leaning(seam) == leaning(built[-1]) and leaning(after) == leaning(text):
                splits_word = len(seam) == 2 and seam.isalnum() and leaning(text) == "word"
                if not splits_word:
                    return seam[1:-1]
        return " " if is_spaced else ordinary_gap(built, text)

    for splice in (*splices, Splice(len(source), len(source), "")):
        if kept := source[at : splice.start].strip():
            built += (gap(kept) if built else "") + kept
            seams, places = [], []
        seams += splice.seams[:1]
        places.append(splice.start)
        if splice.text:
            built += (gap(splice.text) if built else "") + splice.text
            seams, places = list(splice.seams[1:]), []
        places.append(at := splice.end)
    return built


def read_edits(source: str, edits: Iterable[Any], counted: Sequence[Span]) -> list[Splice]:
    """Explicit edits that count the tokens `counted`, checked and put in order."""
    read = sorted((_read_edit(source, edit, counted) for edit in edits), key=lambda e: e[0])
    for ((start, end), _), ((later, last), _) in pairwise(read):
        if later < end:
            raise InputError(f"The edits of tokens {start}-{end} and {later}-{last} overlap.")
    return [splice for _, splice in read]


def _read_edit(source: str, edit: Any, counted: Sequence[Span]) -> tuple[Span, Splice]:
    match vars(edit) if isinstance(edit, Edit) else edit:
        case {"start": Integral() as first, "end": Integral() as last, "correction": str(text)}:
            known: Mapping[str, Any] = vars(edit) if isinstance(edit, Edit) else edit
        case (Integral() as first, Integral() as last, str(text), *rest) if len(rest) < 2:
            known = {"type": rest[0] if rest else ""}
        case _:
            raise InputError(f"An edit is (start, end, correction[, type]), not {edit!r}.")
    start, end, text = int(first), int(last), text.strip()
    if not 0 <= start <= end <= len(counted):
        raise InputError(
            f"The edit of tokens {start}-{end} does not fit a source of {len(counted)} tokens."
        )
    span = _characters(counted, start, end)
    original = source[slice(*span)]
    if squeezed(str(known.get("original", original))) != squeezed(original):
        raise InputError(f"Tokens {start}-{end} are {original!r}, not {known['original']!r}.")
    if not original and not text:
        raise InputError(f"The edit at token {start} inserts nothing.")
    return (start, end), Splice(*span, text, str(known.get("type") or ""), known.get("seams", ()))


def from_words(source: str, edits: Iterable[Sequence[Any]]) -> Sentence:
    """A sentence from edits as files have them: over whitespace tokens, one space apart."""
    source = " ".join(source.split())
    splices = read_edits(source, edits, words(source))
    texts, at = [], 0
    for splice in splices:
        texts += [source[at : splice.start], splice.text]
        at = splice.end
    return from_splices(source, splices, " ".join(" ".join([*texts, source[at:]]).split()))
