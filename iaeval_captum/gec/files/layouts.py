"""Sources, corrections and references in the layouts of the shared tasks, matched row by row."""

import csv
import re
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from Levenshtein import ratio

from iaeval_captum.errors import InputError
from iaeval_captum.gec.files.lines import lined_up, read_lines
from iaeval_captum.gec.files.m2 import is_m2
from iaeval_captum.gec.files.tables import Columns, Entries, has_header, is_never_lines, read_table
from iaeval_captum.gec.tokens import squeezed

ESSAY_HEADER = "### essay_id = "
_ESSAY = re.compile(r"\s*###\s*essay_id\s*=\s*(.*?)\s*")
_ID = re.compile(r"(?=.*\d)[\w.:/#+-]+", re.ASCII)
_QUOTED = re.compile(r'"[^\t]*"(\t"[^\t]*")+')
# What MuCGEC writes in place of a reference: "no error", and "cannot be annotated".
_UNCHANGED, _NO_REFERENCE = "没有错误", "无法标注"


class Parallel(NamedTuple):
    """`systems` are named by their file or column. A reference is empty where a row lacks it."""

    sources: list[str]
    systems: dict[str, list[str]]
    references: list[list[str]]
    ids: list[str] | None
    notes: list[str]


class Reader(NamedTuple):
    columns: Columns = Columns()
    encoding: str | None = None

    def parallel(
        self,
        source: Path,
        outputs: Sequence[Path],
        targets: Sequence[Path],
        known: list[str] | None = None,
    ) -> Parallel:
        """Without files of their own, corrections and references are the source's other columns.

        `known` holds the sources, where another reader has read them.
        """
        first = self._entries(source) if known is None else Entries(None, known, {}, [])
        if first.sources is None:
            raise InputError(f"{source} has no column of sources. Give --source-column.")
        ids, notes = first.ids, list(first.notes)
        files = [(path, self._entries(path, first)) for path in (*outputs, *targets)]
        notes += [note for _, own in files for note in own.notes if note not in notes]
        sources, systems, references = _matched(source, first, files, len(outputs))
        size = len(sources)
        rows = [*first.references, *[[]] * size][:size]
        own = _by_reference(sources, rows)
        _keep_uncorrected(sources, own, [rows])
        if not outputs:
            systems = {name: texts[:size] for name, texts in first.corrections.items()}
        if not systems and len(own) == 1:
            systems, own = {source.stem: own[0]}, []
        if not systems:
            raise InputError(
                f"{source} has no column of corrections. Give both --source and --hypothesis, or "
                "name the column with --hypothesis-column."
            )
        if own and not targets and source not in outputs:
            references = own
            notes.append(f"The references are the other columns of {source}.")
        return Parallel(sources, systems, references, ids and ids[:size], notes)

    def references(self, name: Path, sources: list[str], paths: Sequence[Path]) -> list[list[str]]:
        """The references for sources that come from another kind of file."""
        first = Entries(None, sources, {}, [])
        return _matched(name, first, [(path, self._entries(path, first)) for path in paths], 0)[2]

    def _entries(self, path: Path, source: Entries | None = None) -> Entries:
        """What a file holds: sources or, given those of the `source` file, corrections of them."""
        lines = [] if is_never_lines(path) else read_lines(path, self.encoding)
        if is_m2(lines):
            raise InputError(f"{path} is an M2 file. Give it as --reference-m2, or as --m2.")
        if is_never_lines(path) or has_header(path, lines, self.columns):
            return read_table(path, self.columns, self.encoding)
        if any(map(_ESSAY.fullmatch, lines)):
            ids, rows = _essays(path, lines)
        else:
            ids, rows = _tabbed(lines)
        return (
            _as_sources(path, ids, rows) if source is None else _as_corrections(ids, rows, source)
        )


def _essays(path: Path, lines: Sequence[str]) -> tuple[list[str] | None, list[list[str]]]:
    """MultiGEC's layout, in which each essay follows a line with its id."""
    essays: dict[str, list[str]] = {}
    body: list[str] | None = None
    for number, line in enumerate(lines, 1):
        if header := _ESSAY.fullmatch(line):
            if header[1] in essays:
                raise InputError(f"{path}, line {number}: the essay {header[1]!r} comes twice.")
            body = essays[header[1]] = []
        elif body is not None:
            body.append(line.strip())
        elif line.strip():
            raise InputError(f"{path}, line {number}: this text is above the first essay's id.")
    return list(essays), [["\n".join(body).strip()] for body in essays.values()]


def _tabbed(lines: Sequence[str]) -> tuple[list[str] | None, list[list[str]]]:
    """Each line's cells, and the first of them apart if these are ids."""
    rows = [line.split("\t") for line in lines]
    if all(_QUOTED.fullmatch(line) for line in lines if line):
        rows = [cells or [""] for cells in csv.reader(lines, delimiter="\t")]
    filled = [cells for cells in rows if "".join(cells).strip()]
    ids = [cells[0].strip() for cells in filled]
    has_text = any("".join(cells[1:]).strip() for cells in filled)
    if has_text and all(map(_ID.fullmatch, ids)) and len(set(ids)) == len(ids):
        return ids, [cells[1:] or [""] for cells in filled]
    return None, rows


def _as_sources(path: Path, ids: list[str] | None, rows: list[list[str]]) -> Entries:
    """Further cells are references if they are like the first. Otherwise a tab is just a space."""
    pairs = [cells[:2] for cells in rows if "".join(cells[1:]).strip()]
    likeness = [
        text.strip() in (_UNCHANGED, _NO_REFERENCE) or ratio(own, text) for own, text in pairs
    ]
    if pairs and fmean(likeness) > 0.5 and (ids or 2 * len(pairs) > len(rows)):
        references = [[cell.strip() for cell in cells[1:]] for cells in rows]
        return Entries(ids, [cells[0].strip() for cells in rows], {}, references)
    if len(pairs) > max(len(rows) / 2, 0 if ids else 1):
        raise InputError(
            f"{path} has columns that are not a source and its corrections. Give it a header, "
            "with the names source and correction, or name the column with --source-column."
        )
    return Entries(ids, ["\t".join(cells).strip() for cells in rows], {}, [])


def _as_corrections(ids: list[str] | None, rows: list[list[str]], source: Entries) -> Entries:
    """Each row's texts as `references`, without a first column that only repeats the sources."""
    known = {squeezed(text) for text in source.sources or ()}
    filled = [cells for cells in rows if "".join(cells).strip()]
    repeats = all(len(cells) > 1 and squeezed(cells[0]) in known for cells in filled)
    if repeats and any("".join(cells[1:]).strip() for cells in filled):
        texts = [[cell.strip() for cell in cells[1:]] for cells in rows]
        return Entries(ids, [cells[0].strip() for cells in rows], {}, texts)
    return Entries(ids, None, {}, rows)


def _matched(
    name: Path, first: Entries, files: Sequence[tuple[Path, Entries]], outputs: int
) -> tuple[list[str], dict[str, list[str]], list[list[str]]]:
    """The sources, the systems in the first `outputs` files, and the references in the others."""
    sources = first.sources or []
    systems: list[tuple[Path, list[str]]] = []
    names = _names([path for path, _ in files[:outputs]])
    labels, references, given = [], [], []
    for number, (path, entries) in enumerate(files):
        order = _order(name, first, path, entries, number < outputs)
        _check_sources(name, sources, path, entries, order)
        columns = {
            title: [texts[row] if row is not None else "" for row in order]
            for title, texts in entries.corrections.items()
        }
        rows = [entries.references[row] if row is not None else [] for row in order]
        if not rows or (any(rows) and (number >= outputs or not columns)):
            unnamed = _by_reference(sources, rows) or [[]]
            columns = {str(place): texts for place, texts in enumerate(unnamed, 1)}
        if not columns:
            raise InputError(f"{path} has no column of corrections. Give --hypothesis-column.")
        if number >= outputs:
            references += [(path, texts) for texts in columns.values()]
            given.append(rows)
            continue
        if len(columns) > 1 and not entries.corrections:
            row = next(row for row, text in enumerate(columns["2"], 1) if text)
            raise InputError(f"{path}, row {row}: a system gives one correction, not several.")
        systems += [(path, texts) for texts in columns.values()]
        labels += [names[number] + f": {title}" * (len(columns) > 1) for title in columns]
    paths, texts = zip((name, sources), *systems, *references, strict=True)
    sources, *others = lined_up(paths, texts)
    _keep_uncorrected(sources, others[len(labels) :], given)
    return sources, dict(zip(labels, others, strict=False)), others[len(labels) :]


def _keep_uncorrected(
    sources: list[str], references: list[list[str]], files: Sequence[Sequence[list[str]]]
) -> None:
    """Make a source that no file has a reference for its own, since a blank would delete it."""
    for row, source in enumerate(sources if references else ()):
        cells = (cell.strip() for rows in files if row < len(rows) for cell in rows[row])
        if set(cells) <= {_NO_REFERENCE} and not any(texts[row] for texts in references):
            references[0][row] = source


def _order(
    name: Path, first: Entries, path: Path, entries: Entries, is_whole: bool
) -> list[int | None]:
    """For each source, its row in another file: by id where both have them."""
    if first.ids is None or entries.ids is None:
        return list(range(len(entries.references)))
    rows = {key: row for row, key in enumerate(entries.ids)}
    if extra := rows.keys() - first.ids:
        raise InputError(f"{path} has the id {min(extra)!r}, which {name} lacks.")
    if is_whole and (missing := [key for key in first.ids if key not in rows]):
        raise InputError(f"{path} lacks the id {missing[0]!r}, which {name} has.")
    return [rows.get(key) for key in first.ids]


def _check_sources(
    name: Path, sources: list[str], path: Path, entries: Entries, order: list[int | None]
) -> None:
    for number, (source, row) in enumerate(zip(sources, order, strict=False), 1):
        own = "" if entries.sources is None or row is None else entries.sources[row]
        if own and squeezed(own) != squeezed(source):
            raise InputError(f"Source {number} is {source!r} in {name} but {own!r} in {path}.")


def _by_reference(sources: list[str], rows: Sequence[list[str]]) -> list[list[str]]:
    """A list of texts for each place that a row can have one in."""
    texts = [
        _texts(source or "", cells) for source, cells in zip_longest(sources[: len(rows)], rows)
    ]
    return [list(column) for column in zip_longest(*texts, fillvalue="")]


def _texts(source: str, cells: list[str]) -> list[str]:
    """A row's corrections. A tab is part of a text that is more like the source for having it."""
    whole = "\t".join(cells).strip()
    texts = [cell.strip() for cell in cells if cell.strip()]
    if len(texts) > 1 and ratio(whole, source) > max(ratio(text, source) for text in texts):
        return [whole]
    marks = {_UNCHANGED: source, _NO_REFERENCE: ""}
    return [marks.get(text, text) for text in texts] or [""] * bool(cells)


def _names(paths: list[Path]) -> list[str]:
    """The shortest form of the paths that tells them apart."""
    for names in (
        [path.stem for path in paths],
        [path.name for path in paths],
        [f"{path.parent.name}/{path.stem}" for path in paths],
        [str(path) for path in paths],
    ):
        if len(set(names)) == len(paths):
            return names
    raise InputError(f"{max(paths, key=paths.count)} is given twice as a hypothesis.")
