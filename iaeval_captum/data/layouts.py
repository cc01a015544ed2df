"""How a text file is laid out: as a table, in CoNLL's columns, or with a text on each line."""

import re
from itertools import product

from iaeval_captum.data import conll
from iaeval_captum.data.cells import is_number, label_key
from iaeval_captum.data.delimited import (
    DELIMITERS,
    MOST_TITLE_ROWS,
    lines_of,
    named_delimiter,
    read_delimited,
    split_rows,
    title_note,
)
from iaeval_captum.data.names import MESSAGES, PROMPTS, SENTENCE_IDS, SINGLES, name_key
from iaeval_captum.data.records import GENERATED, KINDS, ReadOptions
from iaeval_captum.data.table import Table, TextFile
from iaeval_captum.errors import InputError

_TABLES = (".csv", ".tsv")
_SENTENCE = re.compile(r"[.!?]$|(\b\w+ ){4}")
_SAMPLE = 100_000  # characters
# A delimiter that no text holds, so that only quotes have a meaning.
_QUOTED_ONLY = "\x1f"


def as_table(opened: Table | TextFile, options: ReadOptions) -> Table:
    table = opened if isinstance(opened, Table) else _read_layout(opened, options)
    if not table.numbers or not table.names:
        raise InputError(f"{table.source} has no rows of data.")
    return conll.by_sentence(table) if options.kind == "tags" else table


def _read_layout(file: TextFile, options: ReadOptions) -> Table:
    source, suffix, text = file
    if options.kind == "tags":
        return _tagged(file, options)
    if options.kind != "record" and is_conll_file(file):
        raise InputError(
            f"{source} has {KINDS['tags']}, in CoNLL's columns, but the task needs "
            f"{KINDS[options.kind]}."
        )
    if options.kind in GENERATED or not options.labelled:
        if column := headed_column(file, options):
            return column
        if suffix not in _TABLES and not has_table(file, options):
            return _lines(file, options)
    # A plugin's task finds its columns by name, so a doubtful first row is their header.
    asked = ["label"] if options.kind == "record" else options.known_columns
    return read_delimited(text, source, asked, options.kind in GENERATED)


def is_conll_file(file: TextFile) -> bool:
    """A table of texts with the classes `O` and `B-x` has no blank lines between its rows."""
    has_sentences = re.search(r"\S[ \t]*\n[ \t]*\n.", file.text[:_SAMPLE]) is not None
    return file.suffix in conll.SUFFIXES or (has_sentences and conll.is_conll(file.text))


def has_table(file: TextFile, options: ReadOptions) -> bool:
    """Whether the text has a header, tabs between cells, or a label on most lines."""
    lines = _first_lines(file)
    if 2 * sum("\t" in line for line in lines) > len(lines) or _has_header(file, options):
        return True
    known = set(map(label_key, options.like.values if options.like else ()))
    for mark, end in product(DELIMITERS, (0, -1)):
        keys = [label_key(line.split(mark)[end][:200]) for line in lines if mark in line]
        labelled = sum(key in known or (not options.like and is_number(key)) for key in keys)
        if labelled > 0.8 * len(lines):
            return True
    return False


def _first_lines(file: TextFile) -> list[str]:
    return [line.strip() for line in lines_of(file.text[:_SAMPLE]) if line.strip()]


def _has_header(file: TextFile, options: ReadOptions) -> bool:
    """Prose has commas too, so the names must stand on a line that is no sentence."""
    top = "\n".join(line for line in _first_lines(file)[:3] if not _SENTENCE.search(line))
    return named_delimiter(top, options.known_columns) is not None


def headed_column(file: TextFile, options: ReadOptions) -> Table | None:
    """A file of only texts, under a header."""
    source, suffix, text = file
    names = {*SINGLES, *MESSAGES, *map(name_key, options.known_columns)}.union(*PROMPTS)
    top = _first_lines(file)[: MOST_TITLE_ROWS + 1 if suffix in _TABLES else 1]
    start = next((i for i, line in enumerate(top) if name_key(line.strip('"')) in names), None)
    if start is None or (suffix != ".csv" and re.search(r"\S\t", text)):
        return None
    if named_delimiter(text, options.known_columns) is not None and (start or "\t" in text):
        return None
    rows = split_rows(text, "\t" if suffix != ".csv" else _QUOTED_ONLY, source, prose=True)
    body, notes = rows[start + 1 :], [title_note(rows, start, source, "line")] if start else []
    texts, numbers = ["\t".join(row.cells) for row in body], [row.number for row in body]
    return Table(source, [top[start].strip('"')], [texts], numbers, notes=notes)


def _lines(file: TextFile, options: ReadOptions) -> Table:
    lines = enumerate(lines_of(file.text), 1)
    found = {number: line.removesuffix("\n") for number, line in lines if not line.isspace()}
    like = options.like
    is_prompt = options.kind in GENERATED and like is not None and "text" not in like.records[0]
    name = "prompt" if is_prompt else "text"
    return Table(file.source, [name], [list(found.values())], list(found), roles=([0], []))


def _tagged(file: TextFile, options: ReadOptions) -> Table:
    source, suffix, text = file
    lines = _first_lines(file)
    tags = options.like.values if options.like else options.labels or options.names or ()
    delimiter = named_delimiter(text, options.known_columns)
    has_ids = any(name_key(name) in SENTENCE_IDS for name in lines[0].split("\t"))
    has_sentences = any(" " in line for line in lines[1:9])
    if delimiter and (delimiter != "\t" or has_ids or has_sentences):
        return read_delimited(text, source, options.known_columns)
    is_words = all(len(line.split()) == 1 for line in lines) and "\n\n" in text.strip()
    is_columns = suffix in conll.SUFFIXES or conll.is_conll(text, tags) or is_words
    if not is_columns and not options.labelled and not has_table(file, options):
        return headed_column(file, options) or _lines(file, options)
    return conll.read_conll(text, source)
