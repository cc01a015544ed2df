"""Annotation checking as one call, and its list for review."""

from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from iaeval_captum.errors import InputError
from iaeval_captum.explain.label_noise import _of, label_noise
from iaeval_captum.explain.subject import Subject
from iaeval_captum.outputs import check_writable, write_text
from iaeval_captum.report.spreadsheet import csv_text
from iaeval_captum.text.examples import column_names

FORMAT, VERSION = "iaeval-audit", 1


def free_path() -> Path:
    """A name that no earlier list has."""
    paths = (Path(f"iaeval-results/audit-{number}.csv") for number in count(1))
    return next(path for path in paths if not path.exists())


def _claim(out: str | PathLike[str], train: Any, overwrite: bool) -> Path:
    """A list that exists may hold a reviewer's work, so equal inputs do not replace it either."""
    path = Path(out).expanduser()
    if path.suffix.lower() != ".csv" or path.is_dir():
        raise InputError(f"--out must name a .csv file, not {path}.")
    if path.exists():
        if isinstance(train, str | PathLike) and path.samefile(train):
            raise InputError(f"--out is the training data, {path}. Choose another file.")
        if not overwrite:
            raise InputError(f"{path} exists. Choose another --out, or add --overwrite.")
    check_writable(path.parent)
    return path


def _as_csv(results: dict[str, Any]) -> str:
    examples = results["examples"]
    texts = column_names(examples[0]["text"])
    keys = "label", "alternative", "suspicion", "probability"
    rows = (
        [rank, example["row"], *example["text"], *(example[key] for key in keys)]
        for rank, example in enumerate(examples, 1)
    )
    return csv_text(["rank", results["row_unit"], *texts, *keys], rows)


def audit_labels(
    train: Any = None,
    *,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    show_progress: bool = True,
    **options: Any,
) -> dict[str, Any]:
    """Rank the training examples by how likely their label is wrong, most suspicious first.

    Args:
        train: A file, a `datasets.Dataset` or `(texts, labels)`. By default the sample corpus.
        out: A CSV file to write the list to.
        overwrite: Replace `out` if it exists.
        options: `model`, `base` and the other arguments of `Subject`.
    """
    subject = Subject(train, **options)
    path = None if out is None else _claim(out, train, overwrite)
    full = subject.full_model(show_progress)
    found = label_noise(_of(full), show_progress)
    results = {"format": FORMAT, "version": VERSION, **subject.describe(full)}
    results["examples"] = [
        subject.example(index, subject.values)
        | {
            "alternative": subject.values[found.alternative[index]],
            "suspicion": float(found.suspicion[index]),
            "probability": float(found.probability[index]),
        }
        for index in np.argsort(-found.suspicion, kind="stable").tolist()
    ]
    if path is not None:
        write_text(path, _as_csv(results))
    return results
