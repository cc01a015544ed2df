"""Refusing a model, a base and training data that plainly do not belong together."""

import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.special import bdtr, expit, softmax
from torch.nn import functional as F

from iaeval_captum.errors import InputError
from iaeval_captum.models.loading import base_of, name_of
from iaeval_captum.models.tasks import IGNORED
from iaeval_captum.models.tasks.sequences import Regression
from iaeval_captum.models.trained import TrainedModel
from iaeval_captum.runtime.cache import key_of

#: The highest chance that luck alone makes another order of the classes look far better.
_RISK = 0.005
#: Standard errors that count as beyond doubt.
_SURE = 3


def check_ancestry(model: Any, base: Any) -> None:
    """Refuse a loaded `base` that `model` cannot have been fine-tuned from.

    Fine-tuning turns a weight matrix only slightly, while matrices that were trained apart are
    nearly orthogonal.
    """
    own, start = _matrices(model), _matrices(base)
    kinds = model.config.model_type, base.config.model_type
    words = base.get_input_embeddings().weight
    # Tokens may have been added, and the pooler belongs to the head.
    names = [
        n for n in start.keys() | own.keys() if start.get(n) is not words and "pooler" not in n
    ]
    if kinds[0] != kinds[1]:
        cause = f"the one is a {kinds[0]} model, the other a {kinds[1]} model"
    elif any(n not in own or n not in start or own[n].shape != start[n].shape for n in names):
        cause = "their layers differ in number or size"
    elif np.mean([_cosine(own[name], start[name]) for name in names]) < 0.1:
        cause = "their weights are unrelated"
    else:
        return
    raise InputError(
        f"{name_of(model)} was not fine-tuned from {name_of(base)}: {cause}. Give the pretrained "
        "model that it started from as --base."
    )


def has_frozen_layers(model: Any, base: Any) -> bool:
    """Whether a matrix of the body is still as in `base`, which full fine-tuning never leaves."""
    own = _matrices(model)
    return any(
        start.requires_grad and "pooler" not in name and own[name].to(start).equal(start)
        for name, start in _matrices(base).items()
    )


def _matrices(model: Any) -> dict[str, torch.Tensor]:
    """The weight matrices of a model's body by their stock names, without any adapter's."""
    adapters = getattr(model, "peft_config", {})
    return {
        name.replace(".base_layer", "").replace(".original_module", ""): weight
        for name, weight in base_of(model).base_model.named_parameters()
        if weight.ndim == 2 and not any(part in adapters for part in name.split("."))
    }


def _cosine(first: torch.Tensor, second: torch.Tensor) -> float:
    first, second = (matrix.detach()[:64].float().cpu().flatten() for matrix in (first, second))
    return float(F.cosine_similarity(first, second, dim=0))


def check_training_data(trained: TrainedModel, classes: Sequence[str]) -> None:
    """Refuse data whose `classes` are in another order than the model's, or that it never saw.

    A sample decides. A language model passes, as fine-tuning leaves no plain mark on its loss.
    """
    kind = trained.task.data
    if kind not in ("class", "labels", "number", "tags"):
        return
    logits, labels = _sample(trained)
    if kind == "number":
        cause = _unrelated_outputs(logits, labels)
    else:
        if kind == "labels":
            chances = expit(logits)
            guesses = chances > 0.5
            _check_order(trained.name, labels.T @ guesses, labels.sum(0), classes)
            sureness = np.maximum(chances, 1 - chances)
            constant = np.maximum(labels.mean(0), 1 - labels.mean(0)).mean()
        else:
            guesses, sureness = logits.argmax(1), softmax(logits, 1).max(1)
            confusion = np.zeros((logits.shape[1],) * 2)
            np.add.at(confusion, (labels, guesses), 1)
            _check_order(trained.name, confusion, confusion.sum(1), classes)
            constant = np.bincount(labels).max() / len(labels)
        cause = _sure_but_wrong(sureness.mean(), (guesses == labels).mean(), constant, len(labels))
    if cause:
        raise InputError(
            f"{trained.name} was not trained on this data: {cause}. Give the data that it was "
            "fine-tuned on as --train, and check --text-column and --label-column."
        )


def gives_log_odds(trained: TrainedModel) -> bool:
    """Whether a regression model's one output is the logit of its label, and not the label."""
    if type(trained.task) is not Regression or trained.model.config.num_labels != 1:
        return False
    logits, labels = _sample(trained)
    plain, squashed = (np.square(guess - labels).mean() for guess in (logits, expit(logits)))
    # No output from 0 to 1 has an error above 1. An untrained model does no better than the mean.
    is_clear = plain > 1 or squashed < 0.8 * labels.var()
    return bool(is_clear and squashed < plain and 0 <= labels.min() <= labels.max() <= 1)


def _sample(trained: TrainedModel) -> tuple[np.ndarray, np.ndarray]:
    """The logits and labels of some training examples, or of their words. The cache keeps them."""
    size = max(200, 10 * trained.model.config.num_labels)
    rows = np.random.default_rng(0).permutation(len(trained.train))[: min(size, 5000)]
    records = [trained.train[row] for row in rows]
    examples = trained.encode(records)
    labels = [np.array(example["labels"]) for example in examples]
    known = trained.cache.folder and trained.identity
    shelf = trained.cache.shelf("samples", known, trained.task.identity()) if known else None
    key = key_of(json.dumps(examples, default=np.ndarray.tolist))
    is_tags = trained.task.data == "tags"
    if shelf and (kept := shelf.get([key])):
        logits = np.frombuffer(kept[key], "<f4").reshape(-1, trained.model.config.num_labels)
    else:
        logits = trained.word_logits(examples) if is_tags else trained.logits(records).numpy()
        if shelf:
            shelf.put({key: logits.astype("<f4").tobytes()})
    if not np.isfinite(logits).all():
        raise InputError(f"{trained.name} gives NaN or infinity for training examples.")
    if is_tags:
        return logits, np.concatenate([own[own != IGNORED] for own in labels])
    return logits, np.stack(labels)


def _check_order(name: str, hits: np.ndarray, counts: np.ndarray, classes: Sequence[str]) -> None:
    """`hits[i, j]` counts the examples with the label `i` for which the model says `j`.

    The best order falls into cycles of classes that trade places. Each is judged by a sign test,
    which allows for the number of cycles that there were to choose from.
    """
    size = len(hits)
    stay = np.arange(size)
    best = linear_sum_assignment(hits + 1e-6 * np.eye(size), maximize=True)[1]
    _, cycles = connected_components(csr_array((np.ones(size), (stay, best)), shape=hits.shape))
    is_plain = False
    for cycle in (stay[cycles == number] for number in np.unique(cycles[best != stay])):
        gained, lost = hits[cycle, best[cycle]].sum(), hits[cycle, cycle].sum()
        chance = bdtr(lost, int(gained + lost), 0.5)
        choices = math.log(math.perm(size, len(cycle)) // len(cycle))
        is_lucky = chance > 0 and math.log(chance) + choices > math.log(_RISK)
        is_plain |= gained >= max(1.5 * lost, counts[cycle].sum() / 2) and not is_lucky
    if is_plain:
        names = classes if len(classes) == size else stay
        order = ",".join(str(names[label]) for label in np.argsort(best))
        now, then = (hits[stay, columns].sum() / counts.sum() for columns in (stay, best))
        raise InputError(
            f"The labels are in another order than the classes of {name}. It gets {now:.0%} of a "
            f"sample of the training labels right, and {then:.0%} with --labels '{order}'. Give "
            "that option, or correct the model's id2label if it names the classes wrongly."
        )


def _sure_but_wrong(sureness: float, accuracy: float, constant: float, count: int) -> str:
    """A weak model is unsure of its training data. One that is sure and wrong never saw it."""
    gap = sureness - accuracy - _SURE * math.sqrt(0.25 / count)
    if sureness < 0.75 or gap < 0.1 or accuracy > constant + 0.1:
        return ""
    return (
        f"it is {sureness:.0%} sure of its answers for a sample, but gets {accuracy:.0%} right, "
        f"where always giving the same answer gets {constant:.0%}"
    )


def _unrelated_outputs(outputs: np.ndarray, labels: np.ndarray) -> str:
    """A weak regression gives nearly the same number for every example, so it passes."""
    spread = labels.std(0).mean()
    if not spread or outputs.std(0).mean() < spread / 2:
        return ""
    correlation = np.corrcoef((outputs - outputs.mean(0)).ravel(), labels.ravel())[0, 1]
    if correlation + _SURE / math.sqrt(len(labels)) > 0.35:
        return ""
    return f"its outputs for a sample have a correlation of {correlation:.2f} with the labels"
