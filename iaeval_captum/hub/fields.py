"""The boxes of an app, and reading what people type or paste into them."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from iaeval_captum.errors import InputError
from iaeval_captum.runtime.printable import shortened


def lines(text: str) -> list[str]:
    """Rows pair up across boxes, so a blank line in the middle is not skipped."""
    rows = [line.strip() for line in text.split("\n")]
    if "" in rows:
        raise InputError(f"Line {rows.index('') + 1} is empty.")
    return rows


def paragraphs(text: str) -> list[list[str]]:
    return [lines(block.strip()) for block in re.split(r"\n\s*\n", text)]


def _number(cell: str, line: int) -> float:
    try:
        if math.isfinite(value := float(cell)):
            return int(value) if value.is_integer() and abs(value) < 2**53 else value
    except ValueError:
        pass
    raise InputError(f"Line {line} has {shortened([cell.strip()], 40)!r}, which is not a number.")


def rows(text: str) -> list[list[float]]:
    """Numbers between commas, or else between spaces or tabs, so `0,5 0,3` is not four numbers."""
    return [
        [_number(cell, number) for cell in line.split("," if "," in line else None)]
        for number, line in enumerate(lines(text), 1)
    ]


def table(text: str) -> list[list[float]]:
    found = rows(text)
    for number, row in enumerate(found, 1):
        if len(row) != len(found[0]):
            raise InputError(f"Line 1 has {len(found[0])} numbers, but line {number} {len(row)}.")
    return found


def column(text: str) -> list[float]:
    found = table(text)
    if len(found[0]) > 1:
        raise InputError(f"Line 1 has {len(found[0])} numbers.")
    return [row[0] for row in found]


@dataclass(frozen=True)
class Field:
    """A box for one `keyword` of a module's `compute`. `hint` says what to type."""

    keyword: str
    label: str
    hint: str
    example: str
    reader: Callable[[str], Any]
    most: int = 5000

    def read(self, text: str) -> Any:
        try:
            if not text.strip():
                raise InputError("It is empty.")
            if len(text) > self.most:
                raise InputError(f"It has {len(text):,} characters. This page takes {self.most:,}.")
            return self.reader(text.strip())
        except InputError as error:
            raise InputError(f"{self.label}: {error} {self.hint}") from error
