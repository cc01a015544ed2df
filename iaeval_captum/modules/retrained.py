"""From influence scores to the predictions of retrained models and of the full model."""

import warnings
from typing import Any

import numpy as np

from iaeval_captum.errors import InputError, for_caller
from iaeval_captum.measures.arrays import class_numbers
from iaeval_captum.models.tasks import task_of
from iaeval_captum.models.trained import text_records
from iaeval_captum.modules.request import Request
from iaeval_captum.retraining.assembly import Models, assemble, user_model
from iaeval_captum.study.evidence import evidence_probabilities


def training_labels(request: Request) -> np.ndarray:
    labels = class_numbers(request.options["train_labels"], "train_labels", ("examples",))
    if len(labels) != len(request.train):
        raise InputError(
            f"There are {len(request.train):,} train_texts but {len(labels):,} train_labels."
        )
    if len(np.unique(labels)) < 2:
        raise InputError(f"train_labels has only one class, {labels[0]}. Training needs two.")
    return labels


def models_for(request: Request, needs_recipe: bool = False) -> Models:
    """The base and the user's `model`, unless the `references` column stands in for that."""
    options, labels = request.options, training_labels(request)
    model, full = options.get("model"), request.columns.get("references")
    if (model is None) == (full is None):
        raise InputError(
            "With scores, give either model, the classifier that they explain, or references, "
            "its predictions for texts."
        )
    if full is None:
        model = user_model(model, request.device)
        if (task := task_of(model)).data != "class":
            raise InputError(
                f"From texts, a module retrains only single-label classifiers, and this model's "
                f"task is {task.name}. Use run_study."
            )
        classes = model.config.num_labels
    elif "base" not in options:
        raise InputError("With scores and no model, compute() also needs base.")
    else:
        classes = full.shape[1] if full.ndim == 2 else int(labels.max()) + 1
        if full.ndim == 1 and full.max() >= classes:
            raise InputError(f"references has the class {full.max()}, which train_labels lacks.")
    if labels.max() >= classes:
        raise InputError(
            f"train_labels has the class {labels.max()}, but the full model has only "
            f"{classes}, numbered from 0."
        )
    models = assemble(
        text_records(request.train, labels),
        list(map(str, range(classes))),
        model=model,
        base=options.get("base"),
        tokenizer=options.get("tokenizer"),
        test=text_records(request.texts),
        needs_base=True,
        needs_recipe=needs_recipe,
        options=request.settings,
        where="train_texts[{}]".format,
        test_where="texts[{}]".format,
    )
    for note in models.notes:
        warnings.warn(for_caller(note), stacklevel=2)
    return models


def full_answers(request: Request, models: Models) -> np.ndarray:
    """The `references` column as it stands, or else the probabilities of `model`."""
    if models.given is None:
        return request.columns["references"]
    return models.given.probabilities(text_records(request.texts))


def retrain(
    requirement: str, columns: dict[str, Any], options: dict[str, Any]
) -> tuple[np.ndarray, np.ndarray]:
    """The evidence models' probabilities and the full model's answers, seed after seed."""
    request = Request(columns, options, "train_texts", "train_labels")
    settings, subsets = request.settings, getattr(request.ranked()[0], requirement)
    models = models_for(request)
    recipe = settings.evidence_recipe(models.start.width)
    retrainers = (models.start.retrainer(settings.seed + n, recipe) for n in range(settings.seeds))
    found = [
        evidence_probabilities(retrainer, [subsets], request.texts, request.show)[0]
        for retrainer in retrainers
    ]
    return np.concatenate(found), np.concatenate([full_answers(request, models)] * settings.seeds)
