"""How suspicious each training example's label is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logsumexp, softmax

from iaeval_captum.explain.scoring import feature_store
from iaeval_captum.explain.tfidf_judge import (
    held_out,
    tfidf_label_logits,
    tfidf_logits,
    token_terms,
    word_terms,
)
from iaeval_captum.models.inference import evaluating
from iaeval_captum.models.tasks import IGNORED
from iaeval_captum.models.tasks.sequences import Reranking
from iaeval_captum.models.trained import TrainedModel, reads_texts
from iaeval_captum.runtime.progress import progress

#: What `suspicion` is, by the kind of data. For the others it is the loss.
MEANINGS = {
    **dict.fromkeys(["class", "labels", "tags"], "log-odds"),
    "number": "standard deviations",
}


@dataclass(frozen=True)
class LabelNoise:
    """An entry of each array for each training example.

    Attributes:
        suspicion: The higher, the likelier the label is wrong.
        alternative: The likeliest other label, in the form that records have.
        probability: What the model alone gives the label.
        word: For a tagger, the index of the word that the others are about.
    """

    suspicion: np.ndarray
    alternative: np.ndarray | None = None
    probability: np.ndarray | None = None
    word: np.ndarray | None = None


def label_noise(trained: TrainedModel, show_progress: bool = False) -> LabelNoise:
    """The model can learn a wrong label by heart, so a judge that never saw it also votes.

    Where no such judge is known, as for generated text, the suspicion is the model's loss.
    """
    kind = trained.task.data
    if reads_texts(trained.task):
        with evaluating(trained.model):
            found = feature_store(trained).training(None, show_progress).logits
        logits = found.cpu().double().numpy()
        logits = expit(logits) if isinstance(trained.task, Reranking) else logits
        terms = token_terms(trained.tokens(trained.train))
        judge = {"class": _classes, "labels": _labels, "number": _numbers}[kind]
        return judge(logits, trained.labels, terms)
    examples = trained.encode(trained.train)
    with progress("Training examples", len(examples), show_progress) as advance:
        if kind == "tags":
            return _tags(trained, examples, trained.word_logits(examples, advance))
        return LabelNoise(np.array(trained.map(examples, trained.task.losses, advance), float))


def suspicion(trained: TrainedModel) -> np.ndarray:
    """One score for each training example. The higher, the likelier its label is wrong."""
    return label_noise(trained).suspicion


def _classes(logits: np.ndarray, labels: np.ndarray, terms: Any) -> LabelNoise:
    joint = logits + tfidf_logits(terms, labels, logits.shape[1])
    own = np.arange(logits.shape[1]) == labels[:, None]
    others = np.where(own, -np.inf, joint)
    odds = logsumexp(others, axis=1) - joint[own]
    return LabelNoise(odds, others.argmax(1), softmax(logits, axis=1)[own])


def _labels(logits: np.ndarray, labels: np.ndarray, terms: Any) -> LabelNoise:
    """Each label is judged apart. The most doubtful one counts, and the alternative flips it."""
    signs = 2 * labels - 1
    odds = -signs * (logits + tfidf_label_logits(terms, labels))
    flips = (odds > 0) | (odds == odds.max(1, keepdims=True))
    return LabelNoise(
        odds.max(1), np.where(flips, 1 - labels, labels), expit(signs * logits).prod(1)
    )


def _numbers(outputs: np.ndarray, labels: np.ndarray, terms: Any) -> LabelNoise:
    """How many standard deviations a label lies from the best blend of the two judges."""
    labels = labels.reshape(outputs.shape).astype(float)
    wording, ones = held_out(terms, labels), np.ones(len(labels))
    expected = np.empty_like(labels)
    for column, own in enumerate(labels.T):
        judges = np.column_stack([outputs[:, column], wording[:, column], ones])
        expected[:, column] = judges @ np.linalg.lstsq(judges, own, rcond=None)[0]
    errors = labels - expected
    return LabelNoise(np.abs(errors / errors.std(0).clip(min=1e-12)).max(1), expected)


def _tags(trained: TrainedModel, examples: Sequence[Any], logits: np.ndarray) -> LabelNoise:
    """Each word is judged as an example of its own, and a sentence by its most doubtful word."""
    words, tags, terms = [], [], []
    for record, example in zip(trained.train, examples, strict=True):
        places = zip(trained.word_indices(record), example["labels"], strict=True)
        words.append([word for word, tag in places if tag != IGNORED])
        tags += [record["tags"][word] for word in words[-1]]
        terms += [word_terms(record["tokens"], word) for word in words[-1]]
    each: Any = _classes(logits, np.array(tags), terms)
    starts = np.cumsum([0, *map(len, words)])
    # A sentence with no word that the model reads takes the entries that are appended here.
    odds, worst = np.append(each.suspicion, each.suspicion.min()), np.full(len(words), -1)
    for row in np.flatnonzero(np.diff(starts)):
        worst[row] = starts[row] + odds[starts[row] : starts[row + 1]].argmax()
    others = each.alternative, each.probability, np.concatenate(words).astype(int)
    return LabelNoise(odds[worst], *(np.append(part, 0)[worst] for part in others))
