"""How a text file is laid out: as a table, in CoNLL's columns, or with a text on each line."""

import re

from iaeval_captum.data import conll
from iaeval_captum.data.cells import label_key
from iaeval_captum.data.delimited import (
    DELIMITERS,
    lines_of,
    named_delimiter,
    read_delimited,
    split_rows,
)
from iaeval_captum.data.names import MESSAGES, PROMPTS, SINGLES, name_key
from iaeval_captum.data.records import GENERATED, KINDS, Request
from iaeval_captum.data.sources import TextFile
from iaeval_captum.data.table import Table
from iaeval_captum.errors import InputError

_TABLES = (".csv", ".tsv")
_SENTENCE = re.compile(r"[.!?]$|(\b\w+ ){4}")
_SAMPLE = 100_000  # characters
# A delimiter that no text holds, so that only quotes have a meaning.
_QUOTED_ONLY = "\x1f"


def read_layout(file: TextFile, request: Request) -> Table:
    source, suffix, text = file
    if request.kind == "tags":
        return _tagged(file, request)
    if request.kind != "record" and is_conll_file(file):
        raise InputError(
            f"{source} has {KINDS['tags']}, in CoNLL's columns, but the task needs "
            f"{KINDS[request.kind]}."
        )
    if request.kind in GENERATED or not request.labelled:
        if column := _headed_column(file, request):
            return column
        if suffix not in _TABLES and not has_table(file, request):
            return _lines(file, request)
    return read_delimited(text, source, request.known_columns, request.kind in GENERATED)


def is_conll_file(file: TextFile) -> bool:
    """A table of texts with the classes `O` and `B-x` has no blank lines between its rows."""
    has_sentences = re.search(r"\S\n[ \t]*\n.", file.text[:_SAMPLE]) is not None
    return file.suffix in conll.SUFFIXES or (has_sentences and conll.is_conll(file.text))


def has_table(file: TextFile, request: Request) -> bool:
    """Whether the text has a header, tabs between cells, or a known label on each line."""
    lines = _first_lines(file)
    if 2 * sum("\t" in line for line in lines) > len(lines) or _has_header(file, request):
        return True
    known = set(map(label_key, request.like.values if request.like else ()))
    return any(
        all(mark in line and label_key(line.split(mark)[end]) in known for line in lines)
        for mark in DELIMITERS
        for end in (0, -1)
    )


def _first_lines(file: TextFile) -> list[str]:
    return [line.strip() for line in lines_of(file.text[:_SAMPLE]) if line.strip()]


def _has_header(file: TextFile, request: Request) -> bool:
    """Prose has commas too, so the names must stand on a line that is no sentence."""
    top = "\n".join(line for line in _first_lines(file)[:3] if not _SENTENCE.search(line))
    return named_delimiter(top, request.known_columns) is not None


def _headed_column(file: TextFile, request: Request) -> Table | None:
    """A file of only texts, under a header."""
    source, suffix, text = file
    header = "".join(_first_lines(file)[:1]).strip('"')
    names = {*SINGLES, *MESSAGES, *map(name_key, request.known_columns)}.union(*PROMPTS)
    if name_key(header) not in names or re.search(r"\S\t", text):
        return None
    rows = split_rows(text, "\t" if suffix != ".csv" else _QUOTED_ONLY, source, prose=True)[1:]
    texts = ["\t".join(row.cells) for row in rows]
    return Table(source, [header], [texts], [row.number for row in rows])


def _lines(file: TextFile, request: Request) -> Table:
    lines = enumerate(lines_of(file.text), 1)
    found = {number: line.removesuffix("\n") for number, line in lines if not line.isspace()}
    like = request.like
    is_prompt = request.kind in GENERATED and like is not None and "text" not in like.records[0]
    name = "prompt" if is_prompt else "text"
    return Table(file.source, [name], [list(found.values())], list(found), roles=([0], []))


def _tagged(file: TextFile, request: Request) -> Table:
    source, suffix, text = file
    lines = _first_lines(file)
    tags = request.like.values if request.like else request.labels or request.names or ()
    delimiter = named_delimiter(text, request.known_columns)
    if delimiter not in (None, "\t") or (delimiter and any(" " in line for line in lines[1:9])):
        return read_delimited(text, source, request.known_columns)  # a sentence in each row
    is_words = all(len(line.split()) == 1 for line in lines) and "\n\n" in text.strip()
    is_columns = suffix in conll.SUFFIXES or conll.is_conll(text, tags) or is_words
    if not is_columns and not request.labelled and not has_table(file, request):
        return _headed_column(file, request) or _lines(file, request)
    return conll.read_conll(text, source)
