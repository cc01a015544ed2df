"""The content of `results.json`: the figures, and all that is needed to read and repeat them."""

from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import numpy as np

from iaeval_captum.measures.verdict import recommend
from iaeval_captum.models.identity import fingerprint
from iaeval_captum.outputs import digest
from iaeval_captum.study.selection import Selection
from iaeval_captum.study.settings import LOGISTICS
from iaeval_captum.study.setup import Setup
from iaeval_captum.study.sizes import SIZE_NAMES, Sizes
from iaeval_captum.study.trial import Trial

FORMAT, VERSION = "iaeval-run", 2

_EXAMPLES = 6
_PACKAGES = ("iaeval-captum", "torch", "transformers", "captum", "sentence-transformers", "numpy")


def _recipe(recipe: dict[str, Any] | None) -> dict[str, Any] | None:
    """With an adapter's configuration as its rank."""
    return recipe and {key: getattr(value, "r", value) for key, value in recipe.items()}


def _settings(setup: Setup) -> dict[str, Any]:
    """The settings, with names for objects and the recipes that were used."""
    settings, base, given = setup.settings, setup.models.pretrained, setup.models.given
    similarity = setup.similarity if settings.wants("stability", "plausibility") else None
    in_recipes = ("epochs", "learning_rate", "batch_size")
    return {
        **{
            key: value
            for key, value in vars(settings).items()
            if not key.endswith(in_recipes) and key not in LOGISTICS
        },
        "requirements": list(settings.requirements),
        "device": str(setup.device),
        "max_length": (given or setup.models.start).max_length,
        "base": base and base.name,
        "model": given and given.name,
        "encoder": similarity and similarity.embedder.name,
        "parser": similarity and similarity.parser and similarity.parser.name,
        "evidence_recipe": base and settings.evidence_recipe(base.width),
        "full_recipe": _recipe(given.recipe if given else setup.models.start.full_recipe),
    }


def _software() -> dict[str, str]:
    return {name: version(name) for name in _PACKAGES}


def inputs_digest(setup: Setup) -> str:
    """It covers the code too, so that figures from other code never share a folder with these."""
    source, models = setup.source, setup.models
    similarity = setup.settings.wants("stability", "plausibility") and setup.similarity
    return digest(
        [repr(split.records) for split in (source.train, source.test)],
        _settings(setup),
        {method.name: method.identity for method in setup.methods},
        [_software(), source.task.identity()],
        models.pretrained and models.pretrained.fingerprint,
        models.given and (models.given.identity or fingerprint(models.given.model)),
        similarity and similarity.embedder.identity,
        similarity and similarity.parser and similarity.parser.identity(),
    )


def _split(setup: Setup, name: str) -> dict[str, Any]:
    split = getattr(setup.source, name)
    facts = {"source": split.source, "rows": len(split), "unlabelled": split.unlabelled}
    if setup.source.has_classes:
        labels = getattr(setup.source, f"{name}_labels")
        facts["class_counts"] = np.bincount(labels, minlength=len(split.names)).tolist()
    return facts | {"truncated": setup.models.cut[name]}


def shown_examples(trial: Trial) -> list[dict[str, Any]]:
    """Each method's top evidence for a few test examples."""
    source, examples, shown = trial.setup.source, trial.examples(), []
    evidence = {method.name: trial.evidence(method.name) for method in trial.setup.methods}
    for place in np.unique(np.linspace(0, len(trial.rows) - 1, _EXAMPLES).astype(int)):
        row = int(trial.rows[place])
        example = {
            "row": row,
            "text": list(source.test_texts[row]),
            "predicted": trial.describe(examples[place]),
            "evidence": {
                name: [
                    trial.training_example(index) | {"score": float(score)}
                    for index, score in zip(own.shown[place], own.shown_scores[place], strict=True)
                ]
                for name, own in evidence.items()
            },
        }
        if source.has_classes:
            example["label"] = source.train.names[source.test_labels[row]]
            example["probability"] = float(trial.probabilities[place].max())
        shown.append(example)
    return shown


def build_results(
    setup: Setup, selection: Selection, sizes: Sizes, figures: dict[str, Any]
) -> dict[str, Any]:
    source = setup.source
    in_train = set(source.train_texts)
    shared = np.array([text in in_train for text in source.test_texts])
    results = {
        "format": FORMAT,
        "version": VERSION,
        "software": _software(),
        "task": {"name": source.task.name, "explains": source.task.explains},
        "data": {
            "title": source.title,
            "classes": list(source.train.names),
            "train": _split(setup, "train") | {"sampled_from": source.train_total},
            "test": _split(setup, "test") | {"also_in_train": int(shared.sum())},
        },
        "settings": _settings(setup) | asdict(sizes) | {"test_size": len(selection.rows)},
        "scaled_down": {
            name: getattr(Sizes, name)
            for name in SIZE_NAMES
            if getattr(setup.settings, name) is None
            and getattr(sizes, name) < getattr(Sizes, name)
            and setup.settings.requirements != ("faithfulness",)
        },
        "test_examples": {
            "rows": selection.rows.tolist(),
            "examined": selection.examined,
            "simple": selection.simple,
            "also_in_train": int(shared[selection.rows].sum()),
        },
        **figures,
        "left_out": setup.left_out,
        "notes": setup.notes,
    }
    return results | {"verdict": recommend(results)}
