"""What an extractor is, and how any extractor is run."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from iaeval_captum.errors import InputError, as_list
from iaeval_captum.gec.edits import Sentence, from_edits, from_splices
from iaeval_captum.gec.essays import sentence_pairs
from iaeval_captum.gec.tokens import Span

MAX_LENGTH = 10_000

Pair = tuple[str, str]


class Extractor(Protocol):
    """`extract` gives one `Sentence` a pair, or one list of edits as `from_edits` takes them."""

    name: str

    def extract(self, sources: Sequence[str], corrections: Sequence[str]) -> Sequence[Any]: ...


def stripped_pairs(sources: Sequence[str], corrections: Sequence[str]) -> list[tuple[str, str]]:
    """Each source with its correction, checked and stripped."""
    for side, texts in (("source", sources), ("correction", corrections)):
        for row, text in enumerate(as_list(texts, f"The {side}s"), 1):
            if not isinstance(text, str):
                raise InputError(f"Row {row}: the {side} is {text!r}, not text.")
    if len(sources) != len(corrections):
        raise InputError(f"There are {len(sources)} sources but {len(corrections)} corrections.")
    return [(old.strip(), new.strip()) for old, new in zip(sources, corrections, strict=True)]


def checked(
    extractor: Extractor, sources: Sequence[str], corrections: Sequence[str]
) -> list[Sentence]:
    """Extract each distinct sentence once, and make sure that its edits rebuild the correction."""
    pairs = stripped_pairs(sources, corrections)
    layouts = {pair: sentence_pairs(*pair) for pair in dict.fromkeys(pairs)}
    rows: dict[Pair, int] = {}  # the first that holds each sentence
    for row, pair in enumerate(pairs, 1):
        for spans in layouts[pair]:
            rows.setdefault(_cut(pair, spans), row)
    sentences = _extracted(extractor, rows)
    whole = {pair: _joined(pair, layout, sentences) for pair, layout in layouts.items()}
    return [whole[pair] for pair in pairs]


def _cut(pair: Pair, spans: tuple[Span, Span]) -> Pair:
    return pair[0][slice(*spans[0])], pair[1][slice(*spans[1])]


def _joined(
    pair: Pair, layout: list[tuple[Span, Span]], sentences: dict[Pair, Sentence]
) -> Sentence:
    if len(layout) == 1:
        return sentences[pair]
    splices = [
        splice._replace(start=spans[0][0] + splice.start, end=spans[0][0] + splice.end)
        for spans in layout
        for splice in sentences[_cut(pair, spans)].splices()
    ]
    return from_splices(pair[0], splices, pair[1])


def _extracted(extractor: Extractor, rows: dict[Pair, int]) -> dict[Pair, Sentence]:
    for pair, row in rows.items():
        for side, text in zip(("source", "correction"), pair, strict=True):
            if len(text) > MAX_LENGTH:
                raise InputError(
                    f"Row {row}: the {side} has {len(text):,} characters with no end of a sentence "
                    f"that both texts share, and the limit is {MAX_LENGTH:,}. Split it."
                )
    if not rows:
        return {}
    who = f"The extractor {extractor.name!r}"
    try:
        found = list(extractor.extract([p[0] for p in rows], [p[1] for p in rows]))
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{who} failed: {type(error).__name__}: {error}") from error
    if len(found) != len(rows):
        raise InputError(f"{who} gave {len(found)} results for {len(rows)} pairs.")
    sentences = {}
    for (pair, row), result in zip(rows.items(), found, strict=True):
        try:
            sentences[pair] = _verified(result, *pair)
        except InputError as error:
            raise InputError(f"{who} is wrong in row {row}. {error}") from error
    return sentences


def _verified(result: object, source: str, correction: str) -> Sentence:
    if not isinstance(result, Sentence):
        if not isinstance(result, Iterable):
            raise InputError(f"It gave {result!r}, not a Sentence or a list of edits.")
        result = from_edits(source, result, correction)
    if len(result.edits) != len(result.spans):
        raise InputError(f"It gave {len(result.edits)} edits with {len(result.spans)} spans.")
    for side, wanted, texts in (
        ("source", source, (result.source, result.apply(0))),
        ("correction", correction, (result.correction, result.apply((1 << len(result.edits)) - 1))),
    ):
        for text in texts:
            if text != wanted:
                raise InputError(f"The edits give {text!r}, not the {side} {wanted!r}.")
    return result
