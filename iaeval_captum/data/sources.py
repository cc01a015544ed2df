"""Each kind of source, as a table."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from iaeval_captum.data.delimited import read_delimited
from iaeval_captum.data.records import read_records
from iaeval_captum.data.table import Table
from iaeval_captum.errors import InputError, as_list, loading
from iaeval_captum.text.examples import TextLike, as_texts, column_names
from iaeval_captum.text.files import read_text

if TYPE_CHECKING:
    from datasets import Dataset

Source: TypeAlias = "str | os.PathLike[str] | Dataset | tuple[Iterable[TextLike], Iterable[Any]]"


def read_file(path: str | os.PathLike[str], asked: Sequence[str]) -> Table:
    file, source = Path(path), os.fspath(path)
    suffix = file.suffix.lower()
    if suffix == ".parquet":
        return _read_parquet(file, source)
    text = read_text(path, "TSV, CSV or JSONL")
    if not text.strip():
        raise InputError(f"{source} is empty.")
    if suffix in (".jsonl", ".ndjson", ".json") or text.lstrip().startswith('{"'):
        return read_records(text, source)
    return read_delimited(text, source, asked)


def from_dataset(dataset: "Dataset", source: str) -> Table:
    from datasets import Dataset

    if not isinstance(dataset, Dataset):
        raise InputError(
            f"{source} must be a path, a datasets.Dataset or a (texts, labels) tuple, "
            f"not {type(dataset).__name__}."
        )
    return _from_arrow(dataset.with_format("arrow")[:], source, _class_names(dataset.features))


def from_lists(lists: tuple[Any, ...], source: str) -> Table:
    if len(lists) != 2 or not all(isinstance(part, Iterable) for part in lists):
        raise InputError(f"{source} must be a tuple of two lists: (texts, labels).")
    texts = as_texts(lists[0], f"The texts of {source}")
    given = as_list(lists[1], f"The labels of {source}")
    labels = [label.tolist() if hasattr(label, "tolist") else label for label in given]
    if len(texts) != len(labels):
        raise InputError(f"{source} has {len(texts):,} texts but {len(labels):,} labels.")
    columns = [*zip(*texts, strict=True), labels]
    return Table(source, [*column_names(texts[0]), "label"], columns, range(len(texts)), "index")


def _read_parquet(file: Path, source: str) -> Table:
    from pyarrow import parquet

    with loading(source), file.open("rb") as stream:
        table = parquet.ParquetFile(stream).read()
        names = {}
        if b"huggingface" in (table.schema.metadata or {}):
            from datasets import Features

            names = _class_names(Features.from_arrow_schema(table.schema))
    return _from_arrow(table, source, names)


def _class_names(features: dict[str, Any]) -> dict[str, list[str]]:
    from datasets import ClassLabel

    return {name: kind.names for name, kind in features.items() if isinstance(kind, ClassLabel)}


def _from_arrow(table: Any, source: str, class_names: dict[str, list[str]]) -> Table:
    columns = [column.to_pylist() for column in table.columns]
    rows = range(table.num_rows)
    return Table(source, table.column_names, columns, rows, "index", class_names=class_names)
