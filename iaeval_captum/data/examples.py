"""The texts and labels of one source, before the labels have class numbers."""

from collections.abc import Sequence
from dataclasses import dataclass

from iaeval_captum.data.cells import BLANK, is_whole, label_key
from iaeval_captum.data.columns import choose_columns
from iaeval_captum.data.layouts import read_layout
from iaeval_captum.data.records import Request
from iaeval_captum.data.sources import DataSource, open_source
from iaeval_captum.data.table import Table
from iaeval_captum.errors import InputError
from iaeval_captum.text.examples import Text


@dataclass(frozen=True)
class Examples:
    table: Table
    text_columns: list[str]
    label_column: str
    texts: list[Text]
    keys: list[str]  # each row's label, as `label_key` spells it
    spellings: dict[str, str]  # each key as the source first writes it
    declared: Sequence[str]  # a ClassLabel's names, in order
    notes: list[str]

    def where(self, key: str) -> str:
        """The first row that has this label."""
        return self.table.where(self.keys.index(key))


def read_examples(
    source: DataSource, name: str, text_columns: Sequence[str] | None, label_column: str | None
) -> Examples:
    """Read a source. One that is not a file is called `name`."""
    asked = [text_columns] if isinstance(text_columns, str) else list(map(str, text_columns or ()))
    asked_label = None if label_column is None else str(label_column)
    if len(asked) > 2:
        raise InputError("Give --text-column once, or twice for pairs of texts.")
    request = Request(name=name, text_columns=asked, label_column=asked_label)
    opened = open_source(source, request)
    table = opened if isinstance(opened, Table) else read_layout(opened, request)
    if not table.numbers:
        raise InputError(f"{table.source} has no rows of data.")

    texts, label, notes = choose_columns(table, asked, asked_label)
    cells = table.cells(label)
    declared = table.class_names.get(table.names[label], ())
    if declared:
        cells = _class_names(cells, declared, table)
    key_of = {cell: label_key(cell) for cell in dict.fromkeys(cells)}
    return Examples(
        table,
        [table.names[column] for column in texts],
        table.names[label],
        list(zip(*map(table.cells, texts), strict=True)),
        [key_of[cell] for cell in cells],
        {key: key if is_whole(key) else cell for cell, key in reversed(key_of.items())},
        declared,
        [*table.notes, *notes],
    )


def _class_names(cells: list[str], declared: Sequence[str], table: Table) -> list[str]:
    names = dict.fromkeys([*BLANK, "-1"], "") | {str(i): name for i, name in enumerate(declared)}
    for row, cell in enumerate(cells):
        if cell not in names:
            raise InputError(f"{table.where(row)}: the ClassLabel has no class {cell}.")
    return [names[cell] for cell in cells]
