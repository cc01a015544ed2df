"""Which kind of data a source holds, for when no model says what is needed."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace

from iaeval_captum.data.cells import as_items, is_number, is_whole, label_key
from iaeval_captum.data.columns import (
    called,
    flag_columns,
    given_columns,
    is_prose,
    labelled_columns,
    sample,
    split_words,
    with_languages,
)
from iaeval_captum.data.labels import multi_label_row
from iaeval_captum.data.layouts import as_table, has_table, headed_column, is_conll_file
from iaeval_captum.data.names import (
    COMPLETIONS,
    LABELS,
    MESSAGES,
    PROMPTS,
    SCORES,
    SENTENCE_IDS,
    SINGLES,
    SOURCES,
    TAGS,
    TOKENS,
)
from iaeval_captum.data.records import GENERATED, ReadOptions
from iaeval_captum.data.table import Table, TextFile
from iaeval_captum.errors import InputError


def guess(opened: Table | TextFile, options: ReadOptions) -> tuple[str, Table | TextFile]:
    """The kind, and the source as far as it has been read in the way that this kind needs."""
    if isinstance(opened, TextFile):
        if is_conll_file(opened):
            return "tags", opened
        if headed_column(opened, options):
            return "completion", opened
        if opened.suffix in (".txt", ".raw", ".md") and not has_table(opened, options):
            with suppress(InputError):  # commas or semicolons, with no header
                table = as_table(opened, options)
                return _kind_of_labels(table, options), table
            return "completion", opened
    table = as_table(opened, options)
    if called(table, TOKENS[0]) and called(table, ["tag", "nertag", *SENTENCE_IDS[:-1]]):
        return "tags", opened  # a word in each row
    kind = _kind_by_names(table, options) or _kind_of_labels(table, options)
    return kind, opened if kind in GENERATED else table


def _kind_by_names(table: Table, options: ReadOptions) -> str | None:
    """The kinds whose target is not a label."""
    if called(table, MESSAGES) or (len(table.names) == 1 and is_prose(sample(table, 0))):
        return "completion"
    for column in called(table, TOKENS[0]):
        words = split_words(table, 0, column)
        tags = (split_words(table, 0, i) for i in called(table, set().union(*TAGS)))
        if as_items(table.columns[column][0]) or any(len(t) == len(words) > 1 for t in tags):
            return "tags"
    if with_languages(table) is not table:
        return "translation"
    labels = given_columns(table, options).labels
    if not labels and called(table, set().union(*LABELS[:-1], *SCORES[:-1])):
        return None
    completions = labels or called(table, set().union(*COMPLETIONS))
    is_written = any(is_prose(sample(table, i)) for i in completions)
    named = called(table, COMPLETIONS[0])
    if named or is_written:
        texts = options.text_columns or called(table, {*SINGLES}.union(*PROMPTS))
        if texts and not any(_has_several(table, i) for i in completions if i not in named):
            is_source = called(table, SOURCES) and not called(table, set().union(*PROMPTS[:-1]))
            return "translation" if is_source else "completion"
    return None


def _has_several(table: Table, column: int) -> bool:
    """Whether a column holds lists of labels, and not sentences that have commas."""
    cells = sample(table, column)
    is_short = all(len(part.split()) <= 2 for cell in cells for part in cell.split(","))
    return is_short and multi_label_row(table, column) is not None


def _kind_of_labels(table: Table, options: ReadOptions) -> str:
    """`class`, unless the labels are clearly several for each text, or continuous."""
    if not options.label_column and not called(table, set().union(*LABELS)):
        for column in called(table, set().union(*SCORES)):
            if _kind_of_column(table, column, options) == "number":
                return "number"
    try:
        (column,) = labelled_columns(table, options).labels
    except InputError:
        for kind in "labels", "number":
            with suppress(InputError):
                found = labelled_columns(table, replace(options, kind=kind)).labels
                if len(found) > 2 and found == flag_columns(table, []):
                    return "labels"
                if len(found) == 1 and _kind_of_column(table, found[0], options) == kind:
                    return kind
        raise
    return _kind_of_column(table, column, options)


def _kind_of_column(table: Table, column: int, options: ReadOptions) -> str:
    if multi_label_row(table, column, options.labels or ()) is not None:
        items = [str(item) for cell in sample(table, column) for item in as_items(cell) or ()]
        return "number" if _are_continuous(items) else "labels"
    return "number" if not options.labels and _are_continuous(sample(table, column)) else "class"


def _are_continuous(cells: list[str]) -> bool:
    """One fraction among whole numbers is more likely a slip, which reading classes reports."""
    keys = Counter(cells).items()
    fractions = sum(
        n for cell, n in keys if is_number(key := label_key(cell)) and not is_whole(key)
    )
    return fractions > max(1, len(cells) // 10)
