"""From influence scores to the predictions of the evidence models and of the full model."""

import warnings
from typing import Any

import numpy as np

from iaeval_captum.data import Split
from iaeval_captum.errors import InputError
from iaeval_captum.measures.arrays import class_numbers
from iaeval_captum.modules.request import Request
from iaeval_captum.study.base_model import Base
from iaeval_captum.study.full_model import FullModel, given_classifier, tokenizer_for
from iaeval_captum.study.retrained import evidence_probabilities
from iaeval_captum.study.setup import check_base


def _training_set(request: Request) -> Split:
    labels = class_numbers(request.options["train_labels"], "train_labels", ("examples",))
    if len(labels) != len(request.train):
        raise InputError(
            f"There are {len(request.train):,} train_texts but {len(labels):,} train_labels."
        )
    if len(np.unique(labels)) < 2:
        raise InputError(f"train_labels has only one class, {labels[0]}. Training needs two.")
    return Split("train_texts", request.train, labels, 0)


def retrain(
    requirement: str, columns: dict[str, Any], options: dict[str, Any]
) -> tuple[np.ndarray, np.ndarray]:
    """The evidence models' probabilities and the full model's answers, seed after seed.

    The answers are the `references` column as it stands, or else the probabilities of `model`.
    """
    request = Request(columns, options, "train_texts", "train_labels", "base")
    settings, train = request.settings, _training_set(request)
    model, full = options.get("model"), columns.get("references")
    if (model is None) == (full is None):
        raise InputError(
            "With scores, give either model, the classifier that they explain, or references, "
            "its predictions for texts."
        )
    subsets = getattr(request.ranked()[0], requirement)
    if full is None:
        check_base(options["base"], model)
        model = given_classifier(model, request.device)
        classes = model.config.num_labels
    else:
        classes = full.shape[1] if full.ndim == 2 else int(train.labels.max()) + 1
        if full.ndim == 1 and full.max() >= classes:
            raise InputError(f"references has the class {full.max()}, which train_labels lacks.")
    if train.labels.max() >= classes:
        raise InputError(
            f"train_labels has the class {train.labels.max()}, but the full model has only "
            f"{classes}, numbered from 0."
        )
    tokenizer = options.get("tokenizer")
    data = train.texts, train.labels, classes
    base = Base(options["base"], tokenizer, *data, settings, request.device)
    if base.was_classifier:
        warnings.warn(
            f"The base, {base.name}, is a fine-tuned classifier, which flatters all evidence.",
            stacklevel=2,
        )
    if full is None:
        tokenizer = tokenizer_for(model, base, []) if tokenizer is None else tokenizer
        full = FullModel(model, tokenizer, settings.max_length, train).probabilities(request.texts)
    found = [
        evidence_probabilities(base.retrainer(seed), [subsets], request.texts, request.show)[0]
        for seed in range(settings.seed, settings.seed + settings.seeds)
    ]
    return np.concatenate(found), np.concatenate([full] * settings.seeds)
