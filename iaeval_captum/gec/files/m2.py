"""M2 files: tokenised sources with each annotator's edits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from iaeval_captum.errors import InputError
from iaeval_captum.gec.edits import Sentence, from_words
from iaeval_captum.gec.files.lines import read_lines

_EDIT = re.compile(
    r"A\s+(-?\d{1,9})\s+(-?\d{1,9})\|{3}([^|]*)\|{3}(.*)\|{3}[^|]*\|{3}[^|]*\|{3}\s*([^|]+)"
)
# ChERRANT heads each reference's edits with its text, once for each way to align it.
_TARGET = re.compile(r"T\d+(?:-A(\d+))?")
# spaCy makes a token of spare whitespace, which ERRANT writes between two spaces and counts.
_TOKEN = re.compile(r"\S+|(?<=\S )\s+(?= \S)")
_FAULTS_SHOWN = 20


class M2Edit(NamedTuple):
    """An `A` line."""

    start: int
    end: int
    correction: str
    type: str


class Block(NamedTuple):
    """A sentence as scorers read it: its tokens, and the edits of each annotator who has a line."""

    tokens: list[str]
    edits: dict[str, list[M2Edit]]


@dataclass(frozen=True)
class M2:
    """Each annotator's sentences by the annotator's id, and what was left out of them.

    `alternatives` holds, for each sentence, the corrections that use the later choices of `a||b`.
    """

    systems: dict[str, list[Sentence]]
    notes: list[str]
    blocks: list[Block]
    alternatives: list[list[str]]

    @property
    def sources(self) -> list[str]:
        return [sentence.source for sentence in next(iter(self.systems.values()))]


@dataclass
class _Reading:
    """A block, and those of its edits that can be applied, which count no whitespace token."""

    block: Block
    usable: dict[str, list[M2Edit]] = field(default_factory=dict)

    def sentence(self, annotator: str, choice: int = 0) -> Sentence:
        edits = [
            (start, end, _choices(text)[: choice + 1][-1], kind)
            for start, end, text, kind in self.usable.get(annotator, ())
        ]
        changing = [edit for edit in edits if edit[0] < edit[1] or edit[2]]
        return from_words(" ".join(self.block.tokens), changing)

    def alternatives(self) -> list[str]:
        return [
            self.sentence(annotator, choice).correction
            for annotator, edits in self.usable.items()
            for choice in range(1, max((len(_choices(e.correction)) for e in edits), default=0))
        ]


def read_m2(path: str | Path, skip_bad: bool = False, encoding: str | None = None) -> M2:
    """Read an M2 file. An edit that cannot be applied is an error, or with `skip_bad` a note."""
    readings: list[_Reading] = []
    faults, notes = [], []
    is_repeat = False
    for number, line in enumerate(map(str.strip, read_lines(path, encoding)), 1):
        kind = "".join(line.split(maxsplit=1)[:1])
        if kind == "S":
            readings.append(_Reading(Block(_TOKEN.findall(line[1:].strip()), {})))
            is_repeat = False
        elif readings and (target := _TARGET.fullmatch(kind)):
            is_repeat = bool(int(target[1] or 0))
        elif kind == "A" and readings:
            try:
                if not is_repeat and (note := _add(readings[-1], line)):
                    notes.append(f"{path}, line {number}: {note}")
            except InputError as error:
                faults.append(f"line {number}: {error}")
        elif line:
            raise InputError(
                f"{path}, line {number}: this is not M2, where each sentence is a line "
                "'S tokens' and then a line 'A ...' for each edit."
            )
    if not readings:
        raise InputError(f"{path} has no sentences.")
    if faults and not skip_bad:
        shown = faults[:_FAULTS_SHOWN] + ["..."] * (len(faults) > _FAULTS_SHOWN)
        raise InputError(
            f"{path}: {len(faults)} of its edits cannot be applied.\n  "
            + "\n  ".join(shown)
            + "\nMend them, or leave them out with --skip-bad-edits."
        )
    notes += [f"{path}, {fault} It is left out." for fault in faults]
    blocks = [reading.block for reading in readings]
    names = sorted({name for block in blocks for name in block.edits}, key=lambda n: (len(n), n))
    systems = {name: [reading.sentence(name) for reading in readings] for name in names or ["0"]}
    return M2(systems, notes, blocks, [reading.alternatives() for reading in readings])


def is_m2(lines: Sequence[str]) -> bool:
    return any(_EDIT.fullmatch(line.strip()) for line in lines if line.startswith("A "))


def _choices(correction: str) -> list[str]:
    return ["" if text == "-NONE-" else text for text in map(str.strip, correction.split("||"))]


def _add(reading: _Reading, line: str) -> str | None:
    """Add the edit of an `A` line to its block, or say why it is not one."""
    if not (match := _EDIT.fullmatch(line)):
        raise InputError("Expected 'A start end|||type|||correction|||required|||comment|||id'.")
    start, end, (kind, correction, annotator) = int(match[1]), int(match[2]), match.groups()[2:]
    if kind == "NA" and start < 0:
        return "The annotator could not correct this sentence, so gives no reference for it."
    tokens, lines = reading.block.tokens, reading.block.edits.setdefault(annotator, [])
    if kind == "noop" or start == end == -1:
        return None
    text = _choices(correction)[0]
    lines.append(M2Edit(start, end, correction if text or "||" in correction else "", kind))
    if not 0 <= start <= end <= len(tokens):
        raise InputError(
            f"The edit of tokens {start}-{end} does not fit a source of {len(tokens)} tokens."
        )
    original = " ".join(tokens[start:end]).split()
    if kind == "UNK" or original == text.split():
        return f"The {kind} edit marks {' '.join(original)!r} without changing it. It is left out."
    counts = [0, *accumulate(not token.isspace() for token in tokens)]
    edit = M2Edit(counts[start], counts[end], correction, kind)
    edits = reading.usable.setdefault(annotator, [])
    for other in edits:
        if other.start < edit.end and edit.start < other.end:
            raise InputError(
                f"The edit of tokens {start}-{end} overlaps that of {other.start}-{other.end}."
            )
    edits.append(edit)
    return None
