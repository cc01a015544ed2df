"""The form that every source is read into."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from iaeval_captum.errors import InputError

#: Characters. It is under the csv module's own limit, so that one limit holds for every format.
LONGEST_CELL = 100_000

_PLAIN = (str, int, float, type(None))
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Table:
    """Columns of values. Those of a file with no header are named "1", "2" and so on."""

    source: str
    names: Sequence[str]
    columns: Sequence[Sequence[Any]]
    numbers: Sequence[int]  # what each row is called in messages
    unit: str = "line"
    has_header: bool = True
    class_names: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by column name
    notes: Sequence[str] = ()

    def where(self, row: int) -> str:
        return f"{self.source}, {self.unit} {self.numbers[row]}"

    def cells(self, column: int) -> list[str]:
        """A column as stripped strings, in which a missing value is empty."""
        values = self.columns[column]
        for row, value in enumerate(values):
            if not isinstance(value, _PLAIN):
                raise InputError(
                    f"{self.where(row)}: column {self.names[column]!r} holds a value of type "
                    f"{type(value).__name__}, where one text or one label is needed."
                )
            if isinstance(value, str) and len(value) > LONGEST_CELL:
                raise InputError(
                    f"{self.where(row)}: column {self.names[column]!r} has {len(value):,} "
                    f"characters, and the limit is {LONGEST_CELL:,}. Shorten or split the text."
                )
            if isinstance(value, str) and not value.isascii() and _SURROGATE.search(value):
                raise InputError(
                    f"{self.where(row)}: column {self.names[column]!r} holds half of a character "
                    "(a lone surrogate), as a text cut inside an emoji does."
                )
        return [as_cell(value) for value in values]


def as_cell(value: object) -> str:
    return "" if value is None or value != value else str(value).strip()
