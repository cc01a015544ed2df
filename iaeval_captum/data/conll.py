"""CoNLL files: a word and its tags on each line, and a blank line after each sentence."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from iaeval_captum.data.cells import as_items, listed
from iaeval_captum.data.names import SENTENCE_IDS, TAGS, TOKENS, name_key
from iaeval_captum.data.table import Table, as_cell, numbered
from iaeval_captum.errors import InputError

SUFFIXES = (".conll", ".conllu", ".conll03", ".iob", ".iob2", ".bio", ".bmes")

_SAMPLE = 20_000  # characters
_METADATA = re.compile(r"# ?(newdoc|newpar|[\w.-]+ ?= )")
# CoNLL-U's lines for a contraction as a whole (1-2) and for an empty node (1.1).
_NOT_A_WORD = re.compile(r"\d+[-.]\d+")
_CONLLU = ("id", "word", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_SPAN_TAG = re.compile(r"O|[BIESLUM]-\S+")


def is_conll(text: str, tags: Sequence[str] = ()) -> bool:
    """Whether most lines end in one of `tags` or a tag such as `B-PER`, or they are CoNLL-U."""
    rows = [line.split() for line in text[:_SAMPLE].split("\n") if line.strip()]
    tagged = sum(
        1 < len(row) <= 10 and (row[-1] in tags or bool(_SPAN_TAG.fullmatch(row[-1])))
        for row in rows
    )
    return 2 * tagged > len(rows) or bool(re.search(r"(?m)^1(\t[^\t\n]+){9}$", text[:_SAMPLE]))


def read_conll(text: str, source: str) -> Table:
    """A row for each sentence, in which each column holds a list."""
    separator = re.compile(r" *\t *" if re.search(r"\S\t+\S", text[:_SAMPLE]) else r"[ \t]+")
    # Only these two are stripped, since a word can be a space of another kind.
    lines = [line.strip(" \t") for line in text.split("\n")]
    rows = [separator.split(line) if line else [] for line in lines]
    widths = Counter(len(row) for row in rows if row and not row[0].startswith("#"))
    width = max(widths, key=lambda count: (widths[count], count), default=1)
    names, notes = numbered(width), []
    sentences: list[list[list[str]]] = []
    numbers: list[int] = []
    is_open = has_header = False
    for number, (line, row) in enumerate(zip(lines, rows, strict=True), 1):
        if not row or row[0] == "-DOCSTART-":
            is_open = False
        elif line.startswith("#") and (len(row) != width or _METADATA.match(line)):
            if is_open:
                raise _ragged(source, number, row, width)
        elif len(row) != width:
            raise _ragged(source, number, row, width)
        elif not sentences and _is_header(row):
            names, has_header = row, True
        elif has_header and row == names:
            notes = [f"{source}: skipped repeats of the header."]
        elif width != len(_CONLLU) or not _NOT_A_WORD.fullmatch(row[0]):
            if not is_open:
                sentences.append([])
                numbers.append(number)
            sentences[-1].append(row)
            is_open = True
    columns = [[[row[i] for row in sentence] for sentence in sentences] for i in range(width)]
    if not has_header and width == len(_CONLLU):
        names, has_header = list(_CONLLU), True
    return Table(source, names, columns, numbers, has_header=has_header, notes=notes)


def by_sentence(table: Table) -> Table:
    """Join the rows of a table with one word in each, by a sentence's id or by blank rows."""
    keys = list(map(name_key, table.names))
    words = next((table.columns[i] for i, key in enumerate(keys) if key in TOKENS[0]), ())
    ids = next((table.columns[i] for i, key in enumerate(keys) if key in SENTENCE_IDS), None)
    # A word may hold a space, as "New York" does in some corpora, but most sentences do.
    sentences = [bool(as_items(word)) or " " in as_cell(word).strip() for word in words[:100]]
    if not words or 2 * sum(sentences) >= len(sentences):
        return table
    if ids is not None:  # which may stand only beside a sentence's first word
        filled = [(0, ""), *((row, cell) for row, cell in enumerate(map(as_cell, ids)) if cell)]
        starts = sorted({0} | {row for (_, last), (row, cell) in pairwise(filled) if cell != last})
    elif {"word", "token"}.intersection(keys):
        gaps = enumerate(pairwise(table.numbers), 1)
        starts = [0, *(row for row, (before, number) in gaps if number > before + 1)]
    else:
        return table
    spans = list(pairwise([*starts, len(words)]))
    cells = [[c.strip(" ") if isinstance(c, str) else c for c in own] for own in table.columns]
    columns = [[values[start:stop] for start, stop in spans] for values in cells]
    return replace(table, columns=columns, numbers=[table.numbers[start] for start in starts])


def _is_header(row: list[str]) -> bool:
    keys = set(map(name_key, row))
    return all(any(keys.intersection(group) for group in groups) for groups in (TOKENS, TAGS))


def _ragged(source: str, line: int, row: list[str], width: int) -> InputError:
    return InputError(
        f"{source}, line {line}: expected {width} cells, as on most lines, but found {len(row)}: "
        f"{listed(row, 4)}. A CoNLL file has a word and its tag on each line, and a blank line "
        "after each sentence."
    )
