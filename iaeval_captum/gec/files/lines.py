"""Files with one sentence a line."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import Levenshtein

from iaeval_captum.errors import InputError
from iaeval_captum.text.files import read_text

# Rows have slipped where they are more like other rows' sources than their own by this much in
# all, after a toll for each row that keeps chance likeness from adding up.
_SLIPPED, _TOLL = 0.8, 0.15
_FARTHEST = 3
# Unrelated sentences are less alike than the first, and most corrections more than the second.
_UNLIKE, _CLOSE = 0.6, 0.8
_SEARCHED = 20  # rows for which a better source is sought


def read_lines(path: str | Path, encoding: str | None = None) -> list[str]:
    """A file's lines, spaces included. A Unicode line separator does not end a line."""
    text = read_text(path, encoding=encoding)
    if "\0" in text:
        raise InputError(
            f"{path} holds NUL bytes, so it is not UTF-8 text. Name its encoding with --encoding, "
            "such as utf-16-le."
        )
    # Files that were joined keep their byte order marks.
    lines = text.removesuffix("\n").split("\n") if text else []
    return [line.removeprefix("\ufeff") for line in lines]


def read_parallel(
    source_path: str | Path, *other_paths: str | Path, encoding: str | None = None
) -> list[list[str]]:
    """The stripped lines of each file, where line `i` belongs to line `i` of the source."""
    paths = source_path, *other_paths
    return lined_up(paths, [[line.strip() for line in read_lines(p, encoding)] for p in paths])


def lined_up(names: Sequence[object], texts: Sequence[list[str]]) -> list[list[str]]:
    """The rows of each file, if they belong to the rows of the first, which are the sources."""
    sources = texts[0]
    # Blank lines at the very end count only as far as some file has text.
    size = max(map(_filled, texts))
    for name, lines in zip(names[1:], texts[1:], strict=True):
        slip = _slip(sources, lines)
        where = slip and (
            f" From row {slip[0] + 1} on, its rows belong to other sources: row {slip[0] + 1} goes "
            f"with source {slip[0] + slip[1] + 1}."
        )
        if len(lines) != len(sources) and min(len(lines), len(sources)) < size:
            raise InputError(
                f"{names[0]} has {len(sources)} lines but {name} has {len(lines)}. They need one "
                f"line for each sentence, in the same order.{where or ''}"
            )
        if where:
            change = "lost" if slip and slip[1] > 0 else "gained"
            raise InputError(f"{name} has {change} a line, against {names[0]}.{where}")
        if len(moved := _moved(sources, lines)) > 1:
            raise InputError(
                f"{name} is not in the order of {names[0]}: row {moved[0][0] + 1} goes with source "
                f"{moved[0][1] + 1}."
            )
    if not size:
        raise InputError(f"{names[0]} has no sentences.")
    return [lines[:size] for lines in texts]


def _filled(lines: Sequence[str]) -> int:
    return max((number for number, line in enumerate(lines, 1) if line), default=0)


def _slip(sources: Sequence[str], lines: Sequence[str]) -> tuple[int, int] | None:
    """The first row that belongs to another source, and how many rows on that source is."""
    missing = _filled(sources) - _filled(lines)
    rows = [row for row, line in enumerate(lines[: len(sources)]) if line]
    own = {row: _likeness(lines[row], sources[row]) for row in rows}
    slips = []
    for shift in sorted({*range(-_FARTHEST, _FARTHEST + 1), missing} - {0}):
        # Where the file ends this many rows early or late, any gain up to its end is enough.
        total = to_end = best_to_end = 0.0
        for row in reversed(rows):
            gain = -1.0
            if 0 <= row + shift < len(sources) and (own[row] < 1 or shift == missing):
                gain = _likeness(lines[row], sources[row + shift]) - own[row]
            total, to_end = max(total, 0) + gain - _TOLL, to_end + gain
            if total > _SLIPPED:
                slips.append((total, row, shift))
            is_close = gain + own[row] > 0.6
            if shift == missing and to_end > best_to_end + 1e-9 and is_close:
                best_to_end = to_end
                slips.append((to_end, row, shift))
    if not slips:
        return None
    # A file may slip several times, so take the best start among those of the earliest slip.
    earliest = min(slips, key=lambda slip: slip[1])
    near = (slip for slip in slips if slip[2] == earliest[2])
    return max(near)[1:]


def _moved(sources: Sequence[str], lines: Sequence[str]) -> list[tuple[int, int]]:
    """Rows that are unlike their own source, and the other source that each is close to."""
    pairs = enumerate(zip(lines, sources, strict=False))
    unlike = (row for row, pair in pairs if len(pair[0]) > 15 and _likeness(*pair) < _UNLIKE)
    moved = []
    for row in islice(unlike, _SEARCHED):
        likeness, other = max((_likeness(lines[row], own), at) for at, own in enumerate(sources))
        if (
            likeness > _CLOSE
            and _likeness("".join(lines[other : other + 1]), sources[other]) < _UNLIKE
        ):
            moved.append((row, other))
    return moved


def _likeness(line: str, source: str) -> float:
    return Levenshtein.ratio(line[:300], source[:300])
