"""Sources, corrections and references as the columns of a table with a header."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from iaeval_captum.data.names import is_id_name, name_key
from iaeval_captum.data.sources import read_file
from iaeval_captum.data.table import Table, as_cell
from iaeval_captum.errors import InputError
from iaeval_captum.text.files import format_suffix

_USUAL = {
    "source": "source|src|input|original|orig|incorrect|sentence|text|原句",
    "hypothesis": "hypothesis|hyp|prediction|pred|output|correction|corrected|correct",
    "reference": "references?|refs?|targets?|tgt|gold|corrections",
}
_NAMES = {role: re.compile(rf"({names})(?:text|sentence)?\d*") for role, names in _USUAL.items()}
_NOT_LINES = (".xlsx", ".parquet", ".json", ".jsonl", ".ndjson")


class Columns(NamedTuple):
    """The names of the columns that the user chose."""

    source: Sequence[str] = ()
    hypothesis: Sequence[str] = ()
    reference: Sequence[str] = ()


class Entries(NamedTuple):
    """What one file holds. Each list has an item for each row."""

    ids: list[str] | None
    sources: list[str] | None
    corrections: dict[str, list[str]]
    references: list[list[str]]
    notes: Sequence[str] = ()


def is_never_lines(path: Path) -> bool:
    return format_suffix(path) in _NOT_LINES


def has_header(path: Path, lines: Sequence[str], columns: Columns) -> bool:
    """Whether the lines are a table's: JSON objects, or rows under the names of columns."""
    asked = {name_key(name) for names in columns for name in names}
    least = 1 if format_suffix(path) in (".csv", ".tsv") else 2
    for line in lines[:20]:
        # A comma with a space before it belongs to a tokenised sentence.
        keys = [name_key(cell.strip(' "')) for cell in re.split(r"[\t|]|(?<! )[,;]", line)]
        known = [k for k in keys if k in asked or any(n.fullmatch(k) for n in _NAMES.values())]
        if len(keys) > 1 and known and len(known) + ("id" in keys) >= least:
            return True
    return "".join(lines[:1]).lstrip().startswith('{"')


def read_table(path: Path, columns: Columns, encoding: str | None) -> Entries:
    asked = [name for names in columns for name in names]
    usual = [name for names in _USUAL.values() for name in names.replace("?", "").split("|")]
    table = read_file(path, [*asked, *usual, "reference", "ref", "target", "id"], encoding=encoding)
    sources, outputs, references = (_find(table, role, columns) for role in _NAMES)
    for place in (*sources, *outputs):
        if None in (values := list(table.columns[place])) and table.unit != "row":
            raise InputError(
                f"{table.where(values.index(None))}: there is no {table.names[place]!r}."
            )
    ids = [place for place, name in enumerate(table.names) if name and is_id_name(name)][:1]
    used = {*sources, *outputs, *references, *ids}
    unused = ", ".join(repr(name) for at, name in enumerate(table.names) if name and at not in used)
    keys = table.cells(ids[0]) if ids else []
    return Entries(
        keys if keys and len(set(keys)) == len(keys) else None,
        table.cells(sources[0]) if sources else None,
        {table.names[place]: table.cells(place) for place in outputs},
        [
            [as_cell(text) for at in references for text in _listed(table.columns[at][row])]
            for row in range(len(table.numbers))
        ],
        [*table.notes, *([f"{path}: these columns are not used: {unused}."] if unused else [])],
    )


def _listed(cell: object) -> list[object]:
    return cell if isinstance(cell, list) else [cell]


def _find(table: Table, role: str, columns: Columns) -> list[int]:
    """The columns that the user named for a role, or else those with its usual name."""
    keys = list(map(name_key, table.names))
    if named := [name_key(name) for name in getattr(columns, role) if name_key(name) in keys]:
        if missing := [name for name in getattr(columns, role) if name_key(name) not in keys]:
            raise InputError(f"{table.source} has no column {missing[0]!r}.")
        return [keys.index(key) for key in named]
    taken = {name_key(name) for names in columns for name in names}
    found = {
        place: match[1]
        for place, key in enumerate(keys)
        if key not in taken and (match := _NAMES[role].fullmatch(key))
    }
    if found and getattr(columns, role):
        raise InputError(f"{table.source} has no column {getattr(columns, role)[0]!r}.")
    kinds = list(found) if role == "source" else set(found.values())
    if len(kinds) > 1 and role != "reference":
        names = " or ".join(repr(table.names[place]) for place in found)
        raise InputError(f"{table.source}: the {role} could be {names}. Give --{role}-column.")
    return list(found)
