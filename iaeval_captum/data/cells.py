"""What the text of one cell means, and how cells are quoted in messages."""

import ast
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from unicodedata import normalize

from iaeval_captum.runtime.printable import shortened

BLANK = frozenset({"", "-"})
# Programs write these for a missing value, but among words they can name a class.
MISSING = frozenset({"n/a", "#n/a", "na", "<na>", "nan", "null", "none", "?", "–", "—"})
# The values that mean "no label", unless they are among the classes.
NO_LABEL = BLANK | MISSING | {"-1"}

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?")
_WHOLE = re.compile(r"[+-]?\d{1,18}(?=([.,]0*)?$)")
_ITEM = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|[^\s,'"\[\]]++"""
_PRINTED_LIST = re.compile(rf"\[(?:[\s,]*+(?:{_ITEM}))*+[\s,]*+\]")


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


def as_items(value: object) -> list[Any] | None:
    """The items of a list, or of one that JSON, Python or NumPy wrote into a cell."""
    if isinstance(value, list | tuple):
        return list(value)
    if not isinstance(value, str) or not (cell := value.strip()).startswith("["):
        return None
    with suppress(ValueError, RecursionError):
        return list(json.loads(cell))
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        # Item by item, because NumPy writes no commas, and Python would read ['a' 'b'] as ['ab'].
        if "{" not in cell[:3] and _PRINTED_LIST.fullmatch(cell):
            items = re.findall(_ITEM, cell)
            return [ast.literal_eval(item) if item[0] in "'\"" else item for item in items]
        parsed = ast.literal_eval(cell)
        return parsed if isinstance(parsed, list) else None
    return None


def listed(values: Iterable[str], most: int = 12) -> str:
    shown = [repr(shortened([value], 40)) for value in values]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more
