"""The content of `results.json`: the figures, and all that is needed to read and repeat them."""

from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import numpy as np

from iaeval_captum.data import Split
from iaeval_captum.models.inference import fingerprint
from iaeval_captum.models.tokens import tokenize
from iaeval_captum.outputs import digest
from iaeval_captum.study.evidence import FORMAT, VERSION
from iaeval_captum.study.selection import Selection
from iaeval_captum.study.settings import LOGISTICS
from iaeval_captum.study.setup import Setup
from iaeval_captum.study.sizes import SIZE_NAMES, Sizes
from iaeval_captum.study.summary import summarise
from iaeval_captum.study.trial import Trial

_EXAMPLES = 6
_PACKAGES = ("iaeval-captum", "torch", "transformers", "captum", "sentence-transformers", "numpy")


def _settings(setup: Setup) -> dict[str, Any]:
    """The settings, with names for objects and the recipes that were used."""
    base, similarity = setup.base, setup.similarity
    in_recipes = ("epochs", "learning_rate", "batch_size")
    return {
        **{
            key: value
            for key, value in vars(setup.settings).items()
            if not key.endswith(in_recipes) and key not in LOGISTICS
        },
        "requirements": list(setup.settings.requirements),
        "device": str(setup.device),
        "base": base and base.name,
        "model": setup.given and setup.given.name,
        "encoder": similarity and similarity.embedder.name,
        "parser": similarity and similarity.parser and similarity.parser.name,
        "evidence_recipe": base and base.evidence_recipe,
        "full_recipe": None if setup.given else base and base.full_recipe,
    }


def inputs_digest(setup: Setup) -> str:
    source, similarity = setup.source, setup.similarity
    return digest(
        [(split.texts, split.labels.tolist()) for split in (source.train, source.test)],
        _settings(setup),
        {method.name: method.identity for method in setup.methods},
        setup.base and setup.base.fingerprint,
        setup.given and fingerprint(setup.given.model),
        similarity and similarity.embedder.identity,
        similarity and similarity.parser and similarity.parser.identity(),
    )


def _split(setup: Setup, split: Split) -> dict[str, Any]:
    reader: Any = setup.given or setup.base
    lengths = tokenize(reader.tokenizer, split.texts, reader.max_length + 1).lengths
    return {
        "source": split.source,
        "rows": len(split.texts),
        "unlabelled": split.unlabelled,
        "truncated": int((lengths > reader.max_length).sum()),
        "class_counts": np.bincount(split.labels, minlength=len(setup.source.classes)).tolist(),
    }


def _examples(setup: Setup, rows: np.ndarray, trial: Trial) -> list[dict[str, Any]]:
    """The first seed's top evidence for a few test examples."""
    source, explained = setup.source, trial.explained

    def example(split: Split, row: int) -> dict[str, Any]:
        return {"text": list(split.texts[row]), "label": source.classes[split.labels[row]]}

    return [
        {
            "row": int(rows[place]),
            **example(source.test, rows[place]),
            "predicted": source.classes[explained.probabilities[place].argmax()],
            "probability": float(explained.probabilities[place].max()),
            "evidence": {
                name: [
                    {
                        "row": int(source.train_rows[row]),
                        **example(source.train, row),
                        "score": score,
                    }
                    for row, score in zip(
                        own.shown[place], own.shown_scores[place].tolist(), strict=True
                    )
                ]
                for name, own in explained.evidence.items()
            },
        }
        for place in np.unique(np.linspace(0, len(rows) - 1, _EXAMPLES).astype(int))
    ]


def build_results(
    setup: Setup,
    inputs: str,
    selection: Selection,
    pairs: np.ndarray | None,
    sizes: Sizes,
    trials: Sequence[Trial],
) -> dict[str, Any]:
    source = setup.source
    in_train = set(source.train.texts)
    shared = np.array([text in in_train for text in source.test.texts])
    predicted = [trial.explained.probabilities.argmax(1) for trial in trials]
    return {
        "format": FORMAT,
        "version": VERSION,
        "inputs": inputs,
        "software": {name: version(name) for name in _PACKAGES},
        "data": {
            "title": source.title,
            "classes": list(source.classes),
            "train": _split(setup, source.train) | {"sampled_from": source.train_total},
            "test": _split(setup, source.test) | {"also_in_train": int(shared.sum())},
        },
        "settings": _settings(setup) | asdict(sizes) | {"test_size": len(selection.rows)},
        "scaled_down": {
            name: getattr(Sizes, name)
            for name in SIZE_NAMES
            if getattr(setup.settings, name) is None and getattr(sizes, name) < getattr(Sizes, name)
        },
        "test_examples": {
            "rows": selection.rows.tolist(),
            "examined": selection.examined,
            "simple": selection.simple,
            "also_in_train": int(shared[selection.rows].sum()),
        },
        "full_model": {
            "accuracy": [trial.explained.accuracy for trial in trials],
            "predicted": [labels.tolist() for labels in predicted],
        },
        **summarise([trial.values for trial in trials], len(selection.rows), pairs),
        "examples": _examples(setup, selection.rows, trials[0]),
        "notes": setup.notes,
    }
