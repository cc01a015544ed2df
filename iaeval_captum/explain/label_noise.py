"""How suspicious each training example's label is."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from iaeval_captum.explain.tfidf_judge import wording_logits
from iaeval_captum.models.inference import evaluating
from iaeval_captum.study.full_model import FullModel


@dataclass(frozen=True)
class Doubts:
    """For each training example: the log-odds against its label, the likeliest other class, and
    the probability that the model alone gives the label."""

    suspicion: np.ndarray
    alternative: np.ndarray
    probability: np.ndarray


def doubts(full: FullModel, show_progress: bool = False) -> Doubts:
    """The model can learn a wrong label by heart, so a judge that never saw it also votes."""
    with evaluating(full.model):
        logits = full.store.training(None, show_progress).logits.double().cpu().numpy()
    labels, classes = full.train.labels, logits.shape[1]
    joint = logits + wording_logits(full.tokens(full.train.texts), labels, classes)
    own = np.arange(classes) == labels[:, None]
    others = np.where(own, -np.inf, joint)
    return Doubts(
        logsumexp(others, axis=1) - joint[own], others.argmax(1), softmax(logits, axis=1)[own]
    )


def suspicion(full: FullModel) -> np.ndarray:
    """One score for each training example. The higher, the likelier its label is wrong."""
    return doubts(full).suspicion
