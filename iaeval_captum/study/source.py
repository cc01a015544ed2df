"""The data of one evaluation: found, read, and sampled down if the user asks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from iaeval_captum.data import Corpus, Split, read_corpus, read_hub
from iaeval_captum.errors import InputError
from iaeval_captum.study.evidence import draw
from iaeval_captum.study.presets import PRESETS, Preset, find_preset
from iaeval_captum.study.sizes import LEAST_TRAINING, option
from iaeval_captum.text.examples import Text


@dataclass(frozen=True)
class Source:
    """`train` holds the `train_rows` of the `train_total` examples that were read."""

    title: str
    train: Split
    test: Split
    classes: Sequence[str]
    notes: Sequence[str]
    train_rows: np.ndarray
    train_total: int
    first_text: Text

    @classmethod
    def of(cls, title: str, corpus: Corpus, train_size: int | None, seed: int) -> "Source":
        train, total = corpus.train, len(corpus.train.texts)
        size = train_size or total
        if size > total:
            raise InputError(
                f"{option('train_size')} is {size:,}, but {train.source} has {total:,} examples."
            )
        if size < LEAST_TRAINING:
            raise InputError(f"An evaluation needs {LEAST_TRAINING} training examples, not {size}.")
        if len(corpus.test.texts) < 2:
            raise InputError(f"{corpus.test.source} must hold at least 2 test examples.")
        rows = np.sort(draw("train", seed).permutation(total)[:size])
        kept = replace(train, texts=[train.texts[row] for row in rows], labels=train.labels[rows])
        return cls(
            title or Path(train.source).name,
            kept,
            corpus.test,
            corpus.classes,
            corpus.notes,
            rows,
            total,
            train.texts[0],
        )


def choose_preset(dataset: str | None, train: Any, test: Any) -> Preset:
    """What `dataset` names, with the user's own `train` and `test` in place of its data."""
    if (train is None) != (test is None):
        raise InputError("Give both --train and --test.")
    preset = find_preset(dataset or "")
    if train is not None:
        if dataset and (preset is None or preset.files):
            raise InputError("Give either --dataset, or --train and --test.")
        return replace(preset or Preset(""), hub=None, files=(train, test))
    if dataset is None:
        return PRESETS["sample"]
    if preset is None:
        if Path(dataset).is_file():
            raise InputError(f"{dataset} is a file. Give files as --train and --test.")
        name, _, config = dataset.partition(":")
        return Preset(dataset, hub={"name": name, "config": config or None})
    if preset.hub is None and preset.files is None:
        raise InputError(f"{preset.title} is not public. Give your copy as --train and --test.")
    return preset


def read_preset(preset: Preset, splits: dict[str, str | None], **reading: Any) -> Corpus:
    named = {key: split for key, split in splits.items() if split is not None}
    if preset.hub is not None:
        return read_hub(**preset.hub | named, **reading)
    if named:
        raise InputError("--train-split and --test-split are for Hub datasets, not files.")
    assert preset.files is not None
    return read_corpus(*preset.files, **reading)
