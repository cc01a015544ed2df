"""One reader for the data of every task."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from iaeval_captum.data import targets
from iaeval_captum.data.cells import BLANK, as_items, is_whole, label_key, listed
from iaeval_captum.data.columns import (
    Columns,
    called,
    labelled_columns,
    named,
    sample,
    split_words,
    tagged_columns,
    with_languages,
)
from iaeval_captum.data.guessing import guess
from iaeval_captum.data.labels import Numbering
from iaeval_captum.data.layouts import as_table
from iaeval_captum.data.names import (
    name_key,
)
from iaeval_captum.data.prompts import has_completion, prompt_columns, read_prompts
from iaeval_captum.data.records import (
    GENERATED,
    KINDS,
    ReadOptions,
    Record,
    Records,
    UnlabelledError,
)
from iaeval_captum.data.sources import DataSource, open_source
from iaeval_captum.data.table import Table
from iaeval_captum.errors import InputError, for_caller
from iaeval_captum.text.examples import column_names

_TARGET_READERS = {
    "class": targets.read_classes,
    "labels": targets.read_label_sets,
    "number": targets.read_numbers,
}


def read_records(
    source: DataSource,
    kind: str | None,
    *,
    names: Sequence[str] | None = None,
    like: Records | None = None,
    labelled: bool | None = None,
    name: str = "train",
    text_columns: Sequence[str] | None = None,
    label_column: str | None = None,
    labels: Sequence[str] | None = None,
    encoding: str | None = None,
) -> Records:
    """Read the examples of a task.

    Args:
        source: A path, a `datasets.Dataset`, a pandas `DataFrame`, `(texts, labels)`, or a list
            of dicts, strings or pairs.
        kind: One of `KINDS`, or `None` to tell it from the data.
        names: A model's `id2label`, in order, which the labels or tags are matched to.
        like: Training data, whose columns, options and numbering this source follows. A `target`
            column, which chooses what is explained, is then read too.
        labelled: Leave out rows with no target. By default, only with `like` are they kept.
        name: What a source that is not a file is called in messages.
        text_columns: One column, or two for pairs: names, or numbers from 1.
        label_column: The column of labels, tags or completions: a name, or a number from 1.
        labels: The data's label values, in the order of their numbers.
        encoding: That of a text file. The default is UTF-8.
    """
    options = checked_options(text_columns, label_column, labels, encoding)
    if like is not None:
        kind, earlier = kind or like.kind, like.options
        if kind != like.kind:
            raise InputError(f"like= holds the kind {like.kind!r}, not {kind!r}.")
        options = ReadOptions(
            text_columns=options.text_columns or earlier.text_columns,
            label_column=options.label_column or earlier.label_column,
            encoding=encoding or earlier.encoding,
        )
    is_labelled = like is None if labelled is None else labelled
    options = replace(options, name=name, names=names, like=like, labelled=is_labelled)
    records = read(source, kind, options)
    if records.kind == "class" and like is None and is_labelled:
        first = records.records[0]["label"]
        if all(record["label"] == first for record in records.records):
            raise InputError(
                f"{records.source} has only one class, {listed([records.values[first]])}, in "
                f"column {records.label_columns[0]!r}. Training needs two or more; is "
                "--label-column right?"
            )
    return records


def guess_kind(
    source: DataSource,
    *,
    text_columns: Sequence[str] | None = None,
    label_column: str | None = None,
    labels: Sequence[str] | None = None,
    encoding: str | None = None,
) -> str:
    """The kind of record that a source holds, for when no model says what is needed."""
    options = checked_options(text_columns, label_column, labels, encoding)
    return guess(open_source(source, options), options)[0]


def checked_options(
    text_columns: Sequence[str] | None,
    label_column: str | None,
    labels: Sequence[str] | None,
    encoding: str | None,
) -> ReadOptions:
    asked = [text_columns] if isinstance(text_columns, str) else list(map(str, text_columns or ()))
    if len(asked) > 2:
        raise InputError("Give --text-column once, or twice for pairs of texts.")
    if isinstance(labels, str):
        raise InputError("labels must be a list of label values, not one string.")
    return ReadOptions(
        text_columns=tuple(asked),
        label_column=None if label_column is None else str(label_column),
        labels=None if labels is None else [str(label).strip() for label in labels],
        encoding=encoding,
    )


def read(source: DataSource, kind: str | None, options: ReadOptions) -> Records:
    """As `read_records`, except that one class is enough."""
    if kind is not None and kind not in KINDS:
        raise InputError(f"There is no kind of data {kind!r}. The kinds are {listed(KINDS)}.")
    table = open_source(source, replace(options, kind=kind or "class"))
    if kind is None:
        kind, table = guess(table, options)
        if isinstance(table, Table) and isinstance(source, list) and kind in GENERATED:
            table = open_source(source, replace(options, kind=kind))
    options = replace(options, kind=kind)
    table = as_table(table, options)
    if kind in GENERATED:
        table = with_languages(table)
    columns = _choose_columns(table, options)
    inputs = _read_inputs(table, columns, options)
    kept = [row for row, record in enumerate(inputs) if record is not None]
    notes = [*table.notes, *columns.notes]
    if len(kept) < len(inputs):
        # The answers to a list of queries are matched to it by position.
        must_keep = not kept or (table.unit == "index" and table.roles and not options.labelled)
        notes.append(_empty_texts(table, columns, inputs, bool(must_keep)))
    filled, records = table.take(kept), [record for record in inputs if record is not None]
    numbering, marks = _add_targets(filled, columns, records, options)
    _add_explained(filled, columns, records, numbering, options)
    rows = list(filled.numbers)
    notes += numbering.notes
    if options.labelled and kind != "record":
        key = "tags" if kind == "tags" else "label"
        found = [has_completion(r) if kind in GENERATED else key in r for r in records]
        if not all(found):
            notes.append(_no_targets(table, columns, found, marks, kind))
            rows = [row for row, has in zip(rows, found, strict=True) if has]
            records = [record for record, has in zip(records, found, strict=True) if has]
    return Records(
        source=table.source,
        kind=kind,
        records=records,
        rows=rows,
        row_unit=table.unit,
        names=tuple(numbering.names),
        values=tuple(numbering.values),
        unlabelled=len(table.numbers) - len(records),
        notes=tuple(map(for_caller, notes)),
        text_columns=[table.names[i] for i in columns.texts],
        label_columns=[table.names[i] for i in columns.labels],
        all_columns=() if table.roles else table.names,
        has_header=table.has_header and not table.roles,
        options=replace(options, like=None),
    )


def _choose_columns(table: Table, options: ReadOptions) -> Columns:
    if options.kind == "record":
        return Columns([], [])
    if options.kind in GENERATED:
        columns = prompt_columns(table, options)
    elif options.kind == "tags":
        columns = tagged_columns(table, options)
    else:
        columns = labelled_columns(table, options)
    texts, labels, _ = columns
    if len({*texts, *labels}) < len(texts) + len(labels):
        raise InputError("--text-column and --label-column must each name a different column.")
    like = options.like
    if like is None:
        return columns
    if options.kind in _TARGET_READERS and len(texts) != len(like.text_columns):
        kinds = "single texts", "pairs of texts"
        raise InputError(
            f"{like.source} has {kinds[2 - len(texts)]}, but {table.source} has "
            f"{kinds[len(texts) - 1]}: {listed(like.text_columns)} against "
            f"{listed(table.names[i] for i in texts)}. Give --text-column to read the same "
            "columns from both, or on the command line, give a pair as TEXT --pair TEXT."
        )
    used = [*like.text_columns, *like.label_columns]
    unused = set(map(name_key, like.all_columns)) - set(map(name_key, used))
    chosen_anew = (options.text_columns, options.label_column) != (
        like.options.text_columns,
        like.options.label_column,
    )
    if like.has_header and table.has_header and not table.roles and not chosen_anew:
        for role, found, own in ("text", texts, like.text_columns), ("label", labels, used[-1:]):
            if others := [i for i in found if i in called(table, unused)]:
                raise InputError(
                    f"{table.source} has no column {listed(own)}, which is the {role} in "
                    f"{like.source}. Both have {named(table, others)}; to read that from both, "
                    f"give --{role}-column."
                )
    return columns


def _read_inputs(table: Table, columns: Columns, options: ReadOptions) -> list[Record | None]:
    """Each row's record without its label, or `None` if its text is empty."""
    if options.kind in GENERATED:
        return read_prompts(table, columns, options)
    if options.kind == "record":
        rows = (zip(table.names, row, strict=True) for row in zip(*table.columns, strict=True))
        return [{name: value for name, value in row if value is not None} for row in rows]
    if options.kind == "tags":
        sentences = [_words(table, row, columns, options) for row in range(len(table.numbers))]
        return [{"tokens": words} if any(words) else None for words in sentences]
    cells = list(map(table.cells, columns.texts))
    if len(cells) == 1:
        return [{"text": text} if text else None for text in cells[0]]
    keys = column_names(table.names[:2])
    pairs = zip(*cells, strict=True)
    return [dict(zip(keys, pair, strict=True)) if all(pair) else None for pair in pairs]


def _words(table: Table, row: int, columns: Columns, options: ReadOptions) -> list[str]:
    """An untagged sentence is cut into characters if the training data was, as Chinese often is."""
    words = split_words(table, row, columns.texts[0])
    is_sentence = not columns.labels and isinstance(table.columns[columns.texts[0]][row], str)
    if is_sentence and options.like is not None:
        trained_on = [word for record in options.like.records[:20] for word in record["tokens"]]
        if all(len(word) == 1 for word in trained_on):
            return list("".join(words))
    return words


def _add_targets(
    table: Table, columns: Columns, records: list[Record], options: ReadOptions
) -> tuple[Numbering, Sequence[str]]:
    """Give each record its label or tags. Also returns the cells of the rows that have none."""
    like = options.like
    inherited = Numbering(like.values, like.names) if like else Numbering()
    if not columns.labels or options.kind in GENERATED:
        return inherited, ()
    if options.kind == "tags":
        words = [record["tokens"] for record in records]
        key, found = "tags", targets.read_tags(table, columns.labels[0], words, options)
    else:
        key, found = "label", _TARGET_READERS[options.kind](table, columns.labels, options)
    for record, value in zip(records, found.values, strict=True):
        if value is not None:
            record[key] = value
    return found.numbering if found.numbering.values else inherited, found.marks


def _add_explained(
    table: Table,
    columns: Columns,
    records: list[Record],
    numbering: Numbering,
    options: ReadOptions,
) -> None:
    """Read the `target` column of test data, unless the training data has such a column too."""
    like = options.like
    if like is None or options.kind == "record" or "target" in map(name_key, like.all_columns):
        return
    if options.kind == "number" and len(numbering.names) == 1:
        return
    numbers = {str(number): number for number in range(len(numbering.names))}
    numbers |= numbering.numbers()
    for column in set(called(table, ["target"])) - {*columns.texts, *columns.labels}:
        for row, (record, value) in enumerate(zip(records, table.columns[column], strict=True)):
            span = as_items(value) if options.kind == "tags" else None
            cells = [table.string(item, row, column) for item in span or [value]]
            keys = list(map(label_key, cells))
            if keys == [""]:
                continue
            if options.kind in GENERATED:
                record["target"] = cells[0]
            elif options.kind != "tags" and keys[0] in numbers:
                record["target"] = numbers[keys[0]]
            elif options.kind != "tags":
                problem = f"holds {listed(cells)}, which is not among {listed(numbering.names)}."
                raise table.refusal(row, column, problem)
            elif all(map(is_whole, keys)) and len(keys) == (2 if span else 1):
                record["target"] = list(map(int, keys)) if span else int(keys[0])
            else:
                problem = f"holds {listed(cells)}, not a word's index or [start, stop]."
                raise table.refusal(row, column, problem)


def _empty_texts(table: Table, columns: Columns, inputs: list[Any], must_keep: bool) -> str:
    """The note on rows with no text. If they cannot be left out, they are refused."""
    row = inputs.index(None)
    if must_keep:
        empty = [i for i in columns.texts if not sample(table.take([row]), i)] or columns.texts
        place = "" if table.roles else f" in column {table.names[empty[0]]!r}"
        raise InputError(f"{table.where(row)}: the text{place} is empty.")
    return (
        f"{table.source}: left out {inputs.count(None):,} of {len(inputs):,} rows for having no "
        f"text, first at {table.unit} {table.numbers[row]}."
    )


def _no_targets(
    table: Table, columns: Columns, found: list[bool], marks: Sequence[str], kind: str
) -> str:
    """The note on rows with no target. If no row has one, the data is refused."""
    what = "completion" if kind in GENERATED else "label"
    if not any(found):
        cause = f"the task needs {KINDS[kind]}"
        if marks:
            cause = f"column {table.names[columns.labels[0]]!r} holds only {listed(marks)}"
        raise UnlabelledError(f"{table.source} has no labelled rows: {cause}.")
    is_class = kind == "class" and set(marks) - BLANK
    return (
        f"{table.source}: left out {found.count(False):,} of {len(table.numbers):,} rows for "
        f"having no {what}{f' ({listed(marks)})' if marks else ''}."
        f"{' If that is a class, list it in --labels.' if is_class else ''}"
    )
