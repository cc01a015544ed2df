"""Each kind of source, as a table."""

import json
import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from iaeval_captum.data.cells import listed
from iaeval_captum.data.delimited import RawRow, header_among, read_delimited, table_of
from iaeval_captum.data.names import MESSAGES, TOKENS, USUAL, name_key
from iaeval_captum.data.records import GENERATED, ReadOptions
from iaeval_captum.data.table import Table, TextFile, numbered
from iaeval_captum.errors import InputError, as_list, loading
from iaeval_captum.text.examples import as_texts, column_names
from iaeval_captum.text.files import format_suffix, read_text

if TYPE_CHECKING:
    from datasets import Dataset

DataSource: TypeAlias = "str | os.PathLike[str] | Dataset | Iterable[Any]"

_JSON_LINES = (".jsonl", ".ndjson")


def open_source(source: Any, options: ReadOptions) -> Table | TextFile:
    if isinstance(source, str | os.PathLike):
        return _open_file(source, options)
    name = options.name
    if _is_instance(source, "datasets", "Dataset"):
        return _from_dataset(source, name)
    if _is_instance(source, "pandas", "DataFrame"):
        cells = source.astype(object).where(source.notna(), None)
        columns = [_plain(list(values)) for _, values in cells.items()]
        return Table(name, list(map(str, source.columns)), columns, range(len(source)), "index")
    if isinstance(source, tuple) and not all(isinstance(part, str | Mapping) for part in source):
        return _from_texts_and_labels(source, options)
    if isinstance(source, Mapping) or not isinstance(source, Iterable):
        raise InputError(
            f"{name} must be a path, a datasets.Dataset, a DataFrame, a list or a (texts, labels) "
            f"tuple, not {type(source).__name__}."
        )
    items = as_list(source, name)
    return _from_items(items, name, range(len(items)), "index", options)


def read_file(
    path: str | os.PathLike[str], asked: Sequence[str], encoding: str | None = None
) -> Table:
    """A file that holds a table. `asked` names columns, which helps to find the header."""
    opened = _open_file(path, ReadOptions(text_columns=asked, encoding=encoding))
    if isinstance(opened, Table):
        return opened
    return read_delimited(opened.text, opened.source, asked)


def _from_dataset(dataset: "Dataset", source: str) -> Table:
    return _from_arrow(dataset.with_format("arrow")[:], source, _class_names(dataset.features))


def _is_instance(value: object, library: str, name: str) -> bool:
    """Without importing the library, which has been imported if the value comes from it."""
    return isinstance(value, getattr(sys.modules.get(library), name, ()))


def _plain(values: list[Any]) -> list[Any]:
    """With Python's own numbers and lists in place of NumPy's and torch's."""
    if not any(hasattr(kind, "tolist") for kind in set(map(type, values))):
        return values
    return [value.tolist() if hasattr(value, "tolist") else value for value in values]


def _open_file(path: str | os.PathLike[str], options: ReadOptions) -> Table | TextFile:
    source, suffix = os.fspath(path), format_suffix(path)
    if suffix == ".parquet":
        return _read_parquet(source)
    if suffix in (".xlsx", ".xlsm"):
        return _read_workbook(source, options)
    if suffix in (".xls", ".ods", ".zip"):
        raise InputError(f"{source}: {suffix} files are not read. Save it as CSV or .xlsx.")
    text = read_text(path, "TSV, CSV or JSONL", options.encoding)
    # A chat model's answer comes between Markdown fences. The lines keep their numbers.
    if suffix != ".md" and (fenced := re.fullmatch(r"(?s)```\w*(\n.*\n)```\s*", text)):
        text = fenced[1]
    if not text or text.isspace():
        raise InputError(f"{source} is empty.")
    if suffix in (*_JSON_LINES, ".json") or re.match(r'\s*(\[\s*)?\{\s*"', text):
        return _read_json(TextFile(source, suffix, text), options)
    return TextFile(source, suffix, text)


def _from_texts_and_labels(lists: tuple[Any, ...], options: ReadOptions) -> Table:
    source = options.name
    if len(lists) != 2 or not all(isinstance(part, Iterable) for part in lists):
        raise InputError(f"{source} must be a tuple of two lists: (texts, labels).")
    texts = as_list(lists[0], f"The texts of {source}")
    labels = _plain(as_list(lists[1], f"The labels of {source}"))
    if len(texts) != len(labels):
        raise InputError(f"{source} has {len(texts):,} texts but {len(labels):,} labels.")
    if options.kind == "tags":
        names, columns = ["tokens"], [_plain(texts)]
    else:
        # pandas reads an empty text as NaN.
        filled = ["" if text is None or isinstance(text, float) else text for text in texts]
        rows = as_texts(filled, f"The texts of {source}")
        names, columns = column_names(rows[0]), list(map(list, zip(*rows, strict=True)))
    roles = list(range(len(names))), [len(names)]
    places = range(len(texts))
    return Table(source, [*names, "label"], [*columns, labels], places, "index", roles=roles)


def _from_items(
    items: list[Any], source: str, numbers: Sequence[int], unit: str, options: ReadOptions
) -> Table:
    """From a list of dicts, of strings or of pairs."""
    if not items:
        raise InputError(f"{source} is empty.")
    blank = Table(source, [], [], numbers, unit)
    if isinstance(items[0], Mapping):
        for row, item in enumerate(items):
            if not isinstance(item, dict) and not isinstance(item, Mapping):
                raise InputError(f"{blank.where(row)}: expected an object, {{...}}.")
        keys = list(dict.fromkeys(chain.from_iterable(items)))
        columns = [_plain([item.get(key) for item in items]) for key in keys]
        return replace(blank, names=list(map(str, keys)), columns=columns)
    if options.kind == "tags":
        return replace(blank, names=["tokens"], columns=[items], roles=([0], []))
    rows = [item if isinstance(item, list | tuple) else [item] for item in items]
    for row, (item, cells) in enumerate(zip(items, rows, strict=True)):
        if not cells or not isinstance(item, str | list | tuple):
            raise InputError(f"{blank.where(row)}: expected a string, a pair or a dict.")
        if len(cells) != len(rows[0]):
            raise InputError(f"{blank.where(row)}: single texts and pairs cannot be mixed.")
    width = len(rows[0])
    table = replace(blank, columns=list(zip(*rows, strict=True)))
    are_texts = width <= 2 and all(isinstance(cell, str) for cells in rows for cell in cells)
    if not are_texts or (options.labelled and options.kind not in GENERATED):
        return replace(table, names=numbered(width), has_header=False)
    if options.kind not in GENERATED:
        return replace(table, names=column_names(rows[0]), roles=(list(range(width)), []))
    names = ["text"] if width == 1 and options.labelled else ["prompt", "completion"][:width]
    return replace(table, names=names, roles=([0], [1][: width - 1]))


def _read_json(file: TextFile, options: ReadOptions) -> Table:
    """An object on each line, or one document."""
    source, suffix, text = file
    first_line = r"\s*\{.*\}" if suffix in _JSON_LINES else r"\s*\{.*\}\s*\n\s*\{"
    if re.match(first_line, text):
        lines = enumerate(text.split("\n"), 1)
        found = {n: _parse(line, source, n) for n, line in lines if line.strip()}
        return _from_items(list(found.values()), source, list(found), "line", options)
    document = _parse(text, source, 1, object_pairs_hook=_without_repeated_keys)
    items = _objects_in(document, source, options) if isinstance(document, dict) else document
    if not isinstance(items, list):
        raise InputError(f"{source}: expected an object on each line, or one array of objects.")
    return _from_items(items, source, range(1, len(items) + 1), "item", options)


def _parse(text: str, source: str, line: int, **options: Any) -> Any:
    try:
        return json.loads(text, **options)
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        raise InputError(
            f"{source}, line {line}: not valid JSON ({getattr(error, 'msg', error)}). "
            "Expected one object on each line, or one array of objects."
        ) from error


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Of two examples with one id, JSON would keep only the last."""
    found = dict(pairs)
    if len(found) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"the key {key!r} stands twice")
    return found


def _objects_in(document: dict[str, Any], source: str, options: ReadOptions) -> list[Any]:
    """The examples of a JSON object: keyed by id, by column, or as a list under one key."""
    keys, values = set(map(name_key, document)), list(document.values())
    if keys.intersection([*MESSAGES, *TOKENS[0]]):
        return [document]
    if values and all(isinstance(value, dict) for value in values):
        ids = list(dict.fromkeys(key for value in values for key in value))
        names = USUAL.union(map(name_key, options.known_columns))
        if names.isdisjoint(keys) and not all(map(str.isdecimal, ids)):
            return values
        return [{name: column.get(key) for name, column in document.items()} for key in ids]
    lists = {key: value for key, value in document.items() if isinstance(value, list) and value}
    nested = [key for key, value in lists.items() if isinstance(value[0], dict)]
    if len(nested) > 1:
        raise InputError(f"{source} has examples under {listed(nested)}. Save one as a file.")
    if nested:
        return lists[nested[0]]
    if len(lists) == len(document) and len(set(map(len, values))) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    return [document]


def _read_workbook(source: str, options: ReadOptions) -> Table:
    from openpyxl import load_workbook

    sheets = {}
    with loading(source), Path(source).open("rb") as stream:
        for sheet in load_workbook(stream, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # some programs write wrong ones, which would hide rows
            grid = [["" if cell is None else str(cell) for cell in row] for row in sheet.values]
            width = max(map(len, grid), default=0)
            rows = enumerate((row + [""] * (width - len(row)) for row in grid), 1)
            if filled := [RawRow(number, row) for number, row in rows if "".join(row).strip()]:
                sheets[sheet.title] = filled
    if not sheets:
        raise InputError(f"{source} is empty.")
    asked = options.known_columns
    headed = [
        title
        for title, rows in sheets.items()
        if header_among([row.cells for row in rows], asked) is not None
    ]
    title, *others = headed or sheets
    if others:
        raise InputError(
            f"{source} has data in the sheets {listed([title, *others])}. Save one as a file."
        )
    table = table_of(sheets[title], source, asked, options.kind in GENERATED)
    notes = [f"{source}: read only the sheet {listed([title])}."] if len(sheets) > 1 else []
    return replace(table, notes=[*notes, *table.notes])


def _read_parquet(source: str) -> Table:
    from pyarrow import parquet

    with loading(source), Path(source).open("rb") as stream:
        table = parquet.ParquetFile(stream).read()
        names = {}
        if b"huggingface" in (table.schema.metadata or {}):
            from datasets import Features

            names = _class_names(Features.from_arrow_schema(table.schema))
    return _from_arrow(table, source, names)


def _class_names(features: dict[str, Any]) -> dict[str, list[str]]:
    """The names of each column of a `ClassLabel`, or of lists of one."""
    from datasets import ClassLabel

    kinds = {name: getattr(kind, "feature", kind) for name, kind in features.items()}
    return {name: kind.names for name, kind in kinds.items() if isinstance(kind, ClassLabel)}


def _from_arrow(table: Any, source: str, class_names: dict[str, list[str]]) -> Table:
    columns = [column.to_pylist() for column in table.columns]
    rows = range(table.num_rows)
    return Table(source, table.column_names, columns, rows, "index", class_names=class_names)
