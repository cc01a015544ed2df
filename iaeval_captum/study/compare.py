"""Finished evaluations: read again, and set side by side."""

from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

from iaeval_captum.errors import InputError
from iaeval_captum.outputs import (
    REPORT,
    RESULTS,
    claim_folder,
    digest,
    read_results,
    write_results,
    write_text,
)
from iaeval_captum.report.comparison import comparison_html, comparison_sections
from iaeval_captum.report.exports import TABLE_FILES, write_tables
from iaeval_captum.report.notebook import Results
from iaeval_captum.study.results import FORMAT, VERSION

_COMPARISON = "iaeval-compare"


def read_study(folder: str | PathLike[str]) -> dict[str, Any]:
    """What `run_study` or `compare_studies` saved, in this release or an earlier one."""
    path = Path(folder).expanduser()
    with suppress(InputError):
        return Results(read_results(path, _COMPARISON, VERSION))
    return Results(read_results(path, FORMAT, VERSION))


def _names(runs: list[dict[str, Any]], paths: Sequence[str | PathLike[str]]) -> list[str]:
    """The shortest kind of name that tells the runs apart."""
    models = [run["settings"]["model"] or run["settings"]["base"] for run in runs]
    titles = [run["data"]["title"] for run in runs]
    both = [f"{title}, {model}" for title, model in zip(titles, models, strict=True)]
    kinds = [models, titles] if 1 in (len(set(models)), len(set(titles))) else [both]
    for names in (*kinds, [str(Path(path)) for path in paths]):
        if len(set(names)) == len(names):
            return names
    raise InputError("One folder is given twice.")


def compare_studies(
    folders: Sequence[str | PathLike[str]],
    *,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Compare the result folders of `run_study`, such as one for each base model.

    It writes `results.json`, `report.html` and the tables, and returns the `runs` by name, with
    the `folder`.
    """
    if isinstance(folders, str | PathLike) or len(folders) < 2:
        raise InputError("A comparison needs two or more result folders.")
    runs = [read_results(Path(folder).expanduser(), FORMAT, VERSION) for folder in folders]
    named = dict(zip(_names(runs, folders), runs, strict=True))
    if out is not None:
        target = Path(out).expanduser().resolve()
        if any(Path(f).expanduser().resolve() in (target, target / RESULTS) for f in folders):
            raise InputError(f"{out} is one of the compared runs. Choose another --out.")
    inputs = digest([run["inputs"] for run in runs])
    folder = claim_folder(out, "compare", inputs, overwrite, TABLE_FILES)
    results = {"format": _COMPARISON, "version": VERSION, "inputs": inputs, "runs": named}
    write_results(folder, results)
    write_text(folder / REPORT, comparison_html(results))
    write_tables(folder, [table for own in comparison_sections(results) for table in own.tables])
    return Results(results, folder=str(folder))
