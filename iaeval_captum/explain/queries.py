"""The texts whose predictions are explained, which need no labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from datasets import Dataset

from iaeval_captum.data.cells import label_key, listed
from iaeval_captum.data.classes import NO_LABEL
from iaeval_captum.data.columns import choose_columns
from iaeval_captum.data.names import LABELS, SINGLES, USUAL, name_key
from iaeval_captum.data.rows import DELIMITERS, Row, split_rows
from iaeval_captum.data.sources import from_dataset, read_file
from iaeval_captum.data.table import Table
from iaeval_captum.errors import InputError
from iaeval_captum.explain.subject import Subject
from iaeval_captum.text.examples import Text, as_texts, column_names
from iaeval_captum.text.files import read_text

# A delimiter that no text holds, so that only quotes have a meaning.
_QUOTED_ONLY = "\x1f"


@dataclass(frozen=True)
class Queries:
    """`labels` has a class number, or `None`, for each text."""

    texts: list[Text]
    labels: list[int | None]
    notes: list[str]


def read_queries(texts: Any, test: Any, subject: Subject) -> Queries:
    """From a list of texts or pairs, or from `test`: a file or a `datasets.Dataset`."""
    if test is None:
        rows = as_texts([texts] if isinstance(texts, str) else texts, "texts")
        names = column_names(rows[0])
        table = Table("texts", names, list(zip(*rows, strict=True)), range(len(rows)), "index")
    elif isinstance(test, Dataset):
        table = from_dataset(test, "test")
    elif isinstance(test, str | PathLike):
        own = [*subject.examples.text_columns, subject.examples.label_column]
        own = own if subject.examples.table.has_header else []
        table = _one_column(Path(test), own) or read_file(test, own)
    else:
        raise InputError(f"test must be a path or a datasets.Dataset, not {type(test).__name__}.")
    if not table.numbers:
        raise InputError(f"{table.source} has no rows of data.")
    named = table.names if test is None else subject.examples.text_columns
    table, columns, label, notes = _choose_columns(table, named, subject)
    if len(columns) != len(subject.train.texts[0]):
        kinds = "single texts", "pairs of texts"
        raise InputError(
            f"{subject.train.source} has {kinds[2 - len(columns)]}, but {table.source} has "
            f"{kinds[len(columns) - 1]}. On the command line, give a pair as TEXT --pair TEXT."
        )
    rows = list(zip(*map(table.cells, columns), strict=True))
    for row, text in enumerate(rows):
        if not all(text):
            raise InputError(f"{table.where(row)}: the text is empty.")
    return Queries(rows, _class_numbers(table, label, subject), [*table.notes, *notes])


def _one_column(file: Path, own: list[str]) -> Table | None:
    """A file that has only texts: under a header, or one on each line of a `.txt` file."""
    suffix = file.suffix.lower()
    if suffix == ".parquet":
        return None
    text = read_text(file, "plain text, TSV, CSV or JSONL")
    lines = [Row(n, [line]) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    first = lines[0].cells[0].strip() if lines else ""
    if name_key(first.strip('"')) in {*SINGLES, *map(name_key, own[:-1])} and "\t" not in text:
        lines = split_rows(text, _QUOTED_ONLY if suffix == ".csv" else "\t", str(file))[1:]
    elif suffix != ".txt" or "\t" in first or first.startswith('{"') or _is_header(first):
        return None
    texts = [line.cells[0] for line in lines]
    return Table(str(file), ["text"], [texts], [line.line for line in lines])


def _is_header(line: str) -> bool:
    return any(len(USUAL.intersection(map(name_key, line.split(d)))) > 1 for d in DELIMITERS)


def _choose_columns(
    table: Table, named: Sequence[str], subject: Subject
) -> tuple[Table, list[int], int, list[str]]:
    """The `named` text columns where it has them. A missing label column is added, blank."""
    train = subject.examples
    same = table.has_header or len(table.names) == len(train.table.names)
    texts = named if same and set(named) <= set(table.names) else []
    label = train.label_column if same and train.label_column in table.names else None
    usual = {name for group in LABELS for name in group}
    if table.has_header:
        is_labelled = table.class_names or not usual.isdisjoint(map(name_key, table.names))
    else:
        is_labelled = len(table.names) > len(train.text_columns)
    if label is None and not is_labelled:
        label, blank = "label", [""] * len(table.numbers)
        table = replace(table, names=[*table.names, label], columns=[*table.columns, blank])
    return table, *choose_columns(table, texts, label)


def _class_numbers(table: Table, column: int, subject: Subject) -> list[int | None]:
    """A label may be the data's value or the model's name for it."""
    known = {
        label_key(name): number
        for names in (subject.classes, subject.values)
        for number, name in enumerate(names)
    }
    declared = {
        str(n): name for n, name in enumerate(table.class_names.get(table.names[column], ()))
    }
    keys = [label_key(declared.get(cell, cell)) for cell in table.cells(column)]
    for row, key in enumerate(keys):
        if key not in known and key not in NO_LABEL:
            raise InputError(
                f"{table.where(row)}: the label {listed([key])} is not among the classes, "
                f"{listed(subject.values)}."
            )
    return [known.get(key) for key in keys]
