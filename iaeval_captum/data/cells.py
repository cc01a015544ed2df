"""What the text of one cell means as a label, and how cells are quoted in messages."""

import re
from collections.abc import Iterable
from unicodedata import normalize

from iaeval_captum.runtime.printable import shortened

BLANK = frozenset({"", "-"})
# Programs write these for a missing value, but among words they can name a class.
MISSING = frozenset({"n/a", "#n/a", "na", "<na>", "nan", "null", "none", "?", "–", "—"})

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?")
_WHOLE = re.compile(r"[+-]?\d{1,18}(?=([.,]0*)?$)")


def label_key(cell: str) -> str:
    """One spelling for the cells that name one class: `1` and `1.0`, `Good` and `good`."""
    key = " ".join(normalize("NFKC", cell).replace("−", "-").casefold().split())
    whole = _WHOLE.match(key)
    if whole:
        return str(int(whole[0]))
    if "e" in key and is_number(key):  # as NumPy saves numbers
        value = float(key.replace(",", "."))
        return str(int(value)) if value.is_integer() else key
    return key


def is_number(key: str) -> bool:
    return _NUMBER.fullmatch(key) is not None


def is_whole(key: str) -> bool:
    return len(key) < 20 and key.removeprefix("-").isdecimal()


def all_numbers(keys: Iterable[str]) -> bool:
    """Whether there are numbers, and nothing else but marks for a missing value."""
    present = set(keys) - BLANK - MISSING
    return bool(present) and all(map(is_number, present))


def listed(values: Iterable[str], most: int = 12) -> str:
    shown = [repr(shortened([value], 40)) for value in values]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more
