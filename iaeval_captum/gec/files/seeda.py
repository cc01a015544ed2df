"""SEEDA's edit-level judgements (Kobayashi et al., 2024)."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from iaeval_captum.errors import InputError
from iaeval_captum.gec.edits import Sentence, from_words
from iaeval_captum.gec.files.lines import read_lines

_LINE = re.compile(r"<s(\d+)>(.*)</s\1>")
_EDIT = re.compile(r"\[([^\[\]→|]*)→([^\[\]→|]*)\|(True|False)\]")


class Skipped(NamedTuple):
    file: str
    line: int
    cause: str


@dataclass(frozen=True)
class Judgements:
    """Corrections as each annotator saw them, whether each edit is right, and unreadable lines."""

    sentences: list[Sentence]
    labels: list[tuple[bool, ...]]
    skipped: list[Skipped]


def read_seeda(folder: str | Path, encoding: str | None = None) -> Judgements:
    """Read `EditEval_Step1`, one annotator's folder in it, or any folder above it."""
    root = Path(folder)
    if not root.is_dir():
        raise InputError(f"{folder} is not a folder. Give SEEDA's EditEval_Step1 folder.")
    found = Judgements([], [], [])
    paths = next(root.rglob("EditEval_Step1"), root).rglob("[0-9]*.[tT][xX][tT]")
    for path in sorted(paths, key=lambda path: (path.parent, len(path.name), path.name)):
        for number, line in enumerate(map(str.strip, read_lines(path, encoding)), 1):
            if re.search(r"<s\d", line):
                try:
                    sentence, labels = _read_line(line)
                except InputError as error:
                    found.skipped.append(Skipped(str(path), number, str(error)))
                else:
                    found.sentences.append(sentence)
                    found.labels.append(labels)
    if not found.sentences:
        raise InputError(f"{folder} holds no edit judgements. Give SEEDA's EditEval_Step1 folder.")
    return found


def _read_line(line: str) -> tuple[Sentence, tuple[bool, ...]]:
    if not (match := _LINE.fullmatch(line)):
        raise InputError("The line is not <sN>...</sN>.")
    parts = _EDIT.split(match[2])
    if any(re.search("[→|]", text) for text in parts[::4]):
        raise InputError("An edit is not written as [old→new|True] or [old→new|False].")
    tokens, edits = parts[0].split(), []
    for old, new, after in zip(parts[1::4], parts[2::4], parts[4::4], strict=True):
        edits.append((len(tokens), len(tokens) + len(old.split()), new))
        tokens += old.split() + after.split()
    return from_words(" ".join(tokens), edits), tuple(label == "True" for label in parts[3::4])
