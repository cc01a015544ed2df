"""The form that every source is read into."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import filterfalse
from typing import Any, NamedTuple

from iaeval_captum.errors import InputError

#: Characters. It is under the csv module's own limit, so that one limit holds for every format.
LONGEST_CELL = 100_000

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
    # The text columns and the label columns, where the source's form leaves no choice.
    roles: tuple[list[int], list[int]] | None = None

    def where(self, row: int) -> str:
        return f"{self.source}, {self.unit} {self.numbers[row]}"

    def refusal(self, row: int, column: int, problem: str) -> InputError:
        return InputError(f"{self.where(row)}: column {self.names[column]!r} {problem}")

    def take(self, rows: Sequence[int]) -> "Table":
        if len(rows) == len(self.numbers):
            return self
        columns = [[values[row] for row in rows] for values in self.columns]
        return replace(self, columns=columns, numbers=[self.numbers[row] for row in rows])

    def cells(self, column: int) -> list[str]:
        """A column as stripped strings, in which a missing value is empty."""
        return list(map(str.strip, self.strings(column)))

    def strings(self, column: int) -> list[str]:
        """A column as strings with their spaces, in which a missing value is empty."""
        values = self.columns[column]
        types = set(map(type, values))
        if types == {int}:
            return list(map(str, values))
        if types == {str} and max(map(len, values)) <= LONGEST_CELL:
            others = filterfalse(str.isascii, values)
            if not any(map(_SURROGATE.search, others)):
                return list(values)
        return [self.string(value, row, column) for row, value in enumerate(values)]

    def string(self, value: object, row: int, column: int) -> str:
        """A value from this row and column, checked to be one text that a tokenizer can take."""
        if isinstance(value, str):
            if len(value) > LONGEST_CELL:
                problem = (
                    f"has {len(value):,} characters, and the limit is {LONGEST_CELL:,}. "
                    "Shorten or split the text."
                )
            elif value.isascii() or not _SURROGATE.search(value):
                return value
            else:
                problem = (
                    "holds half of a character (a lone surrogate), as a text cut inside an emoji "
                    "does."
                )
        elif value is None or isinstance(value, int | float):
            return as_cell(value)
        else:
            problem = (
                f"holds a value of type {type(value).__name__}, where one text or one label is "
                "needed."
            )
        raise self.refusal(row, column, problem)


def as_cell(value: object) -> str:
    return "" if value is None or value != value else str(value).strip()


def numbered(width: int) -> list[str]:
    """The names of columns that have no header."""
    return [str(number) for number in range(1, width + 1)]


class TextFile(NamedTuple):
    """A file whose layout depends on the task: delimited, CoNLL, or a text on each line."""

    source: str
    suffix: str
    text: str
