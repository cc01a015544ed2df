"""The tokens that edits count, and the spaces between them, in tokenised and in ordinary text."""

import re
import unicodedata
from collections.abc import Container, Sequence
from functools import lru_cache
from itertools import pairwise

# Scripts written without spaces, as the inside of a regular expression's character class: Thai
# and Lao, Tibetan, Myanmar, Khmer, Chinese and Japanese, and their full-width punctuation.
UNSPACED = (
    "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u2e80-\u2fdf\u3001-\u312f\u31a0-\u31ff\u3400-\u9fff"
    "\uf900-\ufaff\ufe30-\ufe4f\uff01-\uff9f\U00020000-\U0003ffff"
)
UNSPACED_CHARACTER = re.compile(f"[{UNSPACED}]")

Span = tuple[int, int]

# The ends of English contractions, which GEC corpora write as tokens of their own.
_CLITIC = r"(?i:n['’]t|['’](?:s|m|d|re|ve|ll))"
CLITIC = re.compile(rf"{_CLITIC}\b")
_INSIDE_WORD = re.compile(rf"(?<=\w){_CLITIC}$|(?<=[^\W\d])[-/](?=[^\W\d])")
# A word whose full stop does not end a sentence.
_ABBREVIATION = re.compile(
    r"(?:[^\W\d]{1,2}\.)+[^\W\d]|[A-HJ-Z]|St|Sr|Jr|Fig"
    r"|(?i:mr|mrs|ms|dr|prof|vs|etc|cf|approx|bzw|ca|usw|nr|např|tzv|atd)"
)
_FREE = re.compile(r"(?<!\S)[,.;:!?](?!\S)")
_PART = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")
_WORD = re.compile(r"\S+")
_MARKS = re.compile(r"(.)\1*")


@lru_cache(4096)
def is_punctuation(text: str) -> bool:
    """Whether a text holds nothing but punctuation."""
    return not text.isalnum() and all(unicodedata.category(c)[0] == "P" or c == "`" for c in text)


def is_abbreviation(word: str) -> bool:
    """For a word without its last full stop."""
    return bool(_ABBREVIATION.fullmatch(word))


def squeezed(text: str) -> str:
    """A text without its whitespace, which is the same in any tokenisation."""
    return "".join(text.split())


def words(text: str) -> list[Span]:
    """The characters of each whitespace-separated token."""
    return [match.span() for match in _WORD.finditer(text)]


@lru_cache(256)
def is_tokenised(text: str) -> bool:
    """Whether punctuation stands apart from the words, as it does in GEC corpora."""
    parts = _PART.findall(text)
    attached = [part for part in parts if is_punctuation(part[-1]) and not is_punctuation(part)]
    # Tokenised text has full stops on its abbreviations, too.
    sure = [part for part in attached if part[-1] != "." or part == parts[-1]]
    return not attached or len(_FREE.findall(text)) > len(sure)


@lru_cache(256)
def token_spans(source: str) -> Sequence[Span]:
    """The characters of each token that an edit's `start` and `end` count."""
    return tuple(_split(source, {*_PART.findall(source)}) if is_tokenised(source) else fine(source))


def tokens(source: str) -> list[str]:
    """The tokens that an edit's `start` and `end` count, whatever gave the edit.

    Tokenised text is split at whitespace. In other text, punctuation, hyphens and the ends of
    contractions are tokens too. In an unspaced script, each character is one.
    """
    return [source[start:end] for start, end in token_spans(source)]


def fine(text: str) -> list[Span]:
    """The smallest tokens, which are the same whether or not a text comes tokenised."""
    spans: list[Span] = []
    for start, end in _split(text, ()):
        word = text[start:end]
        inside = () if word.isalnum() else _INSIDE_WORD.finditer(word)
        cuts = {start + at for match in inside for at in match.span()}
        spans += pairwise(sorted({start, end, *cuts}))
    return spans


def tokenise(source: str, correction: str) -> tuple[Sequence[Span], Sequence[Span]]:
    """The words to align in both texts. Those of the source do not depend on the correction."""
    if not is_tokenised(source):
        return _split(source, ()), _split(correction, ())
    whole = {
        *_PART.findall(source),
        *(_PART.findall(correction) if is_tokenised(correction) else ()),
    }
    return token_spans(source), _split(correction, whole)


def _split(text: str, whole: Container[str]) -> list[Span]:
    """Words, characters of unspaced scripts, and the punctuation round any word not in `whole`."""
    spans: list[Span] = []
    for part in _PART.finditer(text):
        first, last = start, end = part.span()
        if part[0].isalnum():
            spans.append((start, end))
            continue
        while start < end and is_punctuation(text[end - 1]) and text[start:end] not in whole:
            end -= 1
        while start < end and is_punctuation(text[start]) and text[start:end] not in whole:
            if CLITIC.fullmatch(text, start, end):
                break
            start += 1
        if spans and spans[-1][1] == first and unicodedata.category(text[first])[0] == "M":
            start = spans.pop()[0]  # An accent or a vowel sign stays with its letter.
        spans += _marks(text, first, start, whole)
        if start < end:
            spans.append((start, end))
        spans += _marks(text, end, last, whole)
    return spans


def _marks(text: str, start: int, end: int, whole: Container[str]) -> list[Span]:
    """One token for each mark, or for each run of one mark such as `...`."""
    if start < end and text[start:end] in whole:
        return [(start, end)]
    return [match.span() for match in _MARKS.finditer(text, start, end)]


def leaning(token: str) -> str:
    """How the start of `token` is spaced in ordinary text: it `closes` up to what comes before,
    `opens` what follows, `joins` both, is a `quote` that may do either, or is a `word`."""
    first = token[0]
    category = unicodedata.category(first)
    if CLITIC.match(token):
        return "closes"
    if first in "\"'":
        return "quote"
    if first in "-/" or UNSPACED_CHARACTER.match(first):
        return "joins"
    if category in ("Ps", "Pi", "Sc") or first in "¿¡":
        return "opens"
    return "closes" if category in ("Pe", "Pf", "Po") and first not in "&#@*" else "word"


def ordinary_gap(before: str, after: str) -> str:
    """The space that ordinary text has between all that comes `before` and the token `after`."""
    left, right = leaning(before[-1]), leaning(after)
    is_open = left == "quote" and before.count(before[-1]) % 2 and not before[-2:-1].isalnum()
    shuts = right == "quote" and before.count(after[0]) % 2
    touch = left in ("opens", "joins") or right in ("closes", "joins") or is_open or shuts
    return "" if touch else " "
