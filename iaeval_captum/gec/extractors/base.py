"""What an extractor is, and how any extractor is run."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from iaeval_captum.errors import InputError, as_list
from iaeval_captum.gec.edits import Sentence, from_edits

MAX_LENGTH = 10_000


class Extractor(Protocol):
    """`extract` gives one `Sentence` a pair, or one list of edits as `from_edits` takes them."""

    name: str

    def extract(self, sources: Sequence[str], corrections: Sequence[str]) -> Sequence[Any]: ...


def check_lengths(sources: Sequence[str], corrections: Sequence[str]) -> None:
    """Refuse anything but as many corrections as sources, each of up to `MAX_LENGTH` characters."""
    for side, texts in (("source", sources), ("correction", corrections)):
        for row, text in enumerate(as_list(texts, f"The {side}s"), 1):
            if not isinstance(text, str):
                raise InputError(f"Row {row}: the {side} is {text!r}, not text.")
            if len(text) > MAX_LENGTH:
                raise InputError(
                    f"Row {row}: the {side} has {len(text):,} characters, and the limit is "
                    f"{MAX_LENGTH:,}. Split it into sentences."
                )
    if len(sources) != len(corrections):
        raise InputError(f"There are {len(sources)} sources but {len(corrections)} corrections.")


def stripped_pairs(sources: Sequence[str], corrections: Sequence[str]) -> list[tuple[str, str]]:
    """Each source with its correction, checked and stripped."""
    check_lengths(sources, corrections)
    return [(old.strip(), new.strip()) for old, new in zip(sources, corrections, strict=True)]


def checked(
    extractor: Extractor, sources: Sequence[str], corrections: Sequence[str]
) -> list[Sentence]:
    """Extract each distinct pair once, and make sure that its edits rebuild the correction."""
    pairs = stripped_pairs(sources, corrections)
    distinct = list(dict.fromkeys(pairs))
    if not distinct:
        return []
    who = f"The extractor {extractor.name!r}"
    try:
        found = list(extractor.extract([p[0] for p in distinct], [p[1] for p in distinct]))
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{who} failed: {type(error).__name__}: {error}") from error
    if len(found) != len(distinct):
        raise InputError(f"{who} gave {len(found)} results for {len(distinct)} pairs.")
    sentences = {}
    for pair, result in zip(distinct, found, strict=True):
        try:
            sentences[pair] = _verified(result, *pair)
        except InputError as error:
            raise InputError(f"{who} is wrong in row {pairs.index(pair) + 1}. {error}") from error
    return [sentences[pair] for pair in pairs]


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
