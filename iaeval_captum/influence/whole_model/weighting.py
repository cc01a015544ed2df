"""What the kernel differentiates for each task, and how much each training example counts."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from iaeval_captum.influence.base import LossFunction
from iaeval_captum.influence.whole_model.examples import Examples
from iaeval_captum.influence.whole_model.objectives import PerExample, cross_entropy, loss_of
from iaeval_captum.models.inference import widen
from iaeval_captum.models.tasks.base import log_odds
from iaeval_captum.models.tokens import to_device

#: How far fine-tuning moves a token's log-probability, as fitted for pythia-14m on GSM8K.
_GAIN_PER_TOKEN = 0.15
#: A classifier that has learnt nothing still gets scores of the right sign.
_LEAST_MARGIN = 0.1


def _log_odds(logits: Tensor, labels: Tensor) -> Tensor:
    cross_entropy(logits, labels)  # refuses a single logit
    return log_odds(logits, labels.reshape(-1).long())


def minus(loss: PerExample, logits: Tensor, labels: Tensor) -> Tensor:
    return -loss(logits, labels)


def _softened(loss: PerExample, logits: Tensor, labels: Tensor) -> Tensor:
    """Minus the loss of a model that is half as sure, as it was while it learnt."""
    return -loss(logits / 2, labels)


def _halfway(loss: PerExample, centre: np.ndarray, logits: Tensor, labels: Tensor) -> Tensor:
    """Minus the loss of a regression that has come half the way from the mean label."""
    return -loss((logits + to_device(centre, logits.device)) / 2, labels)


def _kind(examples: Examples, loss_fn: LossFunction | None) -> str:
    if loss_of(examples.task, loss_fn) is cross_entropy and examples.choices is not None:
        return "choice"  # of one class, or of one answer among several
    return examples.task.explains if examples.task and loss_fn is None else "loss"


def training_function(train: Examples, loss_fn: LossFunction | None) -> PerExample:
    """What training on an example raises."""
    kind, loss = _kind(train, loss_fn), loss_of(train.task, loss_fn)
    if kind == "choice":
        return _log_odds  # the loss's own direction, and it never underflows
    if kind == "output":
        labels = np.array([item["labels"].reshape(-1) for item in train.items], np.float64)
        return partial(_halfway, loss, labels.mean(0).astype(np.float32))
    return partial(_softened if kind == "log-odds" else minus, loss)


def explained_function(tests: Examples, loss_fn: LossFunction | None) -> tuple[PerExample, bool]:
    """The explained number, or minus the caller's loss; and whether it is that loss."""
    kind = _kind(tests, loss_fn)
    if kind == "loss":
        return partial(minus, loss_of(tests.task, loss_fn)), True
    return (_log_odds if tests.task is None else tests.task.outputs), False


def effects(
    model: nn.Module,
    train: Examples,
    loss_fn: LossFunction | None,
    values: Tensor,
    is_ensemble: bool,
) -> Callable[[Tensor, Tensor], Tensor | float]:
    """How far an example would move its own output if no other example taught the same.

    `values` are the training function's. The result takes an example's size at the logits, and its
    value. This is the target of the ridge regression, and it gives the scores their units.
    """
    kind = _kind(train, loss_fn)
    if kind == "output":
        return lambda sizes, _: sizes
    if kind != "choice":
        return lambda *_: _GAIN_PER_TOKEN if kind == "log-likelihood" else 1.0
    chance = -math.log(train.take([0]).run(model)[0].shape[-1] - 1)
    margin = max(_LEAST_MARGIN, float(values.mean()) - chance)
    if not is_ensemble:  # one model's errors are too noisy to weigh examples by
        return lambda *_: margin
    usual = torch.sigmoid(-values / 2).mean().clamp(min=1e-30)
    return lambda _, own: margin * torch.sigmoid(-own / 2) / usual


def class_shares(model: nn.Module, tests: Examples, batch_size: int | None) -> Tensor | None:
    """How much each class's examples count for each test example: (tests, classes).

    The explained class has 1, and the others share 1 by how likely the model finds them. Gradients
    of unrelated classes overlap by chance, and with many classes that noise would drown the scores.
    """
    is_classifier = tests.task is None or tests.task.data == "class"
    if not is_classifier or tests.choices is None:
        return None
    if tests.task is not None and model.config.num_labels <= 2:  # type: ignore[union-attr,operator]
        return None
    order, shares = [], []
    for rows in tests.batches(model, batch_size):
        logits, labels = tests.take(rows).run(model)
        own = labels.reshape(-1, 1).long()
        others = (widen(logits) / 2).scatter(1, own, -torch.inf).softmax(1)
        order.append(rows)
        shares.append(others.scatter(1, own, 1.0))
    return torch.cat(shares)[np.argsort(np.concatenate(order))] if logits.shape[1] > 2 else None
