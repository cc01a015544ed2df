"""Annotation checking as one call, and its list for review."""

from os import PathLike
from pathlib import Path
from typing import Any, cast

import numpy as np

from iaeval_captum.data.records import GENERATED
from iaeval_captum.errors import InputError
from iaeval_captum.explain.display import Audit, as_words
from iaeval_captum.explain.inputs import Inputs
from iaeval_captum.explain.label_noise import MEANINGS, LabelNoise, label_noise
from iaeval_captum.outputs import claim_file, write_text
from iaeval_captum.report.spreadsheet import csv_text

FORMAT, VERSION = "iaeval-audit", 1


def audit_labels(
    train: Any = None,
    *,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    show_progress: bool = True,
    **options: Any,
) -> Audit:
    """Rank the training examples by how likely their label is wrong, most suspicious first.

    Args:
        train: A file, a `datasets.Dataset`, a `DataFrame`, `(texts, labels)` or a list of records.
            By default the sample corpus.
        out: A CSV file to write the list to.
        overwrite: Replace `out` if it exists.
        options: `model`, `base` and the other keywords of `Inputs`.
    """
    inputs = Inputs(train, options)
    models = inputs.models()
    path = None if out is None else _claim(out, train, overwrite)
    trained = models.trained(inputs.options.seed, show_progress)
    noise = label_noise(trained, show_progress)
    results = Audit(format=FORMAT, version=VERSION, **inputs.describe(trained))
    results["suspicion"] = MEANINGS.get(inputs.task.data, "loss")
    order = np.argsort(-noise.suspicion, kind="stable").tolist()
    results["examples"] = [_entry(inputs, noise, index) for index in order]
    if path is not None:
        write_text(path, _as_csv(results, inputs))
    return results


def _claim(out: str | PathLike[str], train: Any, overwrite: bool) -> Path:
    """A list that exists may hold a reviewer's work, so equal inputs do not replace it either."""
    path = Path(out).expanduser()
    if path.suffix.lower() != ".csv" or path.is_dir():
        raise InputError(f"--out must name a .csv file, not {path}.")
    if path.exists() and isinstance(train, str | PathLike) and path.samefile(train):
        raise InputError(f"--out is the training data, {path}. Choose another file.")
    return claim_file(path, overwrite)


def _entry(inputs: Inputs, noise: LabelNoise, index: int) -> dict[str, Any]:
    values = inputs.train.values
    entry = inputs.example(index, values)
    other, probability = (
        None if part is None else part[index].squeeze().tolist()
        for part in (noise.alternative, noise.probability)
    )
    if noise.word is None:
        other = inputs.spelled(other, values)
    else:
        word = int(noise.word[index])
        entry["word"] = inputs.train.records[index]["tokens"][word]
        entry |= {"word_index": word, "label": entry["label"][word]}
        other = values[cast(int, other)]
    suspicion = float(noise.suspicion[index])
    return entry | {"alternative": other, "suspicion": suspicion, "probability": probability}


def _as_csv(results: Audit, inputs: Inputs) -> str:
    """A chat's last turn is its completion, and the turns before it are its prompt."""
    examples, first = results["examples"], inputs.train.records[0]
    names = ["text", "text_pair"][: len(examples[0]["text"])]
    if inputs.task.data in GENERATED and "text" not in first:
        names = ["prompt", "completion"]
    elif inputs.task.data == "record":
        names = ["text"]
    known = "word", "word_index", "label", "alternative", "suspicion", "probability"
    keys = tuple(key for key in known if examples[0].get(key) is not None)

    def row(rank: int, example: dict[str, Any]) -> list[Any]:
        start = len(example["text"]) + 1 - len(names)
        texts = "\n".join(example["text"][:start]), *example["text"][start:]
        cells = (as_words(c) if isinstance(c := example[key], list) else c for key in keys)
        return [rank, example["row"], *texts, *cells]

    rows = (row(rank, example) for rank, example in enumerate(examples, 1))
    return csv_text(["rank", results["row_unit"], *names, *keys], rows)
