"""What the labels of similarly worded examples say, with each example's own label held out."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_expit, log_softmax, logit
from sklearn import config_context
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from iaeval_captum.models.tokens import Tokens

#: For each example, the terms that it has: words, tokens, or pairs of them.
Terms = Iterable[Sequence[Hashable]]

_FOLDS = 10
_MOST_WEIGHT = 20
_MOST_REGRESSIONS = 20
_NEIGHBOURS = 20


def token_terms(tokens: Tokens) -> Terms:
    """Each example's tokens, and its pairs of neighbouring tokens as single numbers."""
    for start, stop in pairwise(tokens.offsets):
        ids = tokens.ids[start:stop].tolist()
        yield ids + [(first + 1) << 32 | second for first, second in pairwise(ids)]


def word_terms(words: Sequence[str], index: int) -> list[str]:
    """A word, its ending, whether it has a capital, and its two neighbours."""
    before, word, after = (
        words[n] if 0 <= n < len(words) else "" for n in range(index - 1, index + 2)
    )
    parts = word.lower(), word[-3:], word[:1].isupper(), before.lower(), after.lower()
    return [f"{place}:{part}" for place, part in enumerate(parts)]


def held_out(terms: Terms, targets: np.ndarray) -> np.ndarray:
    """How far the other examples put each example's `targets`, (examples, columns), from the mean.

    Ridge regression needs a fit for each column, so the nearest examples vote on many columns.
    """
    matrix = TfidfVectorizer(analyzer=list, binary=True).fit_transform(terms)
    centred = targets - targets.mean(0)
    if targets.shape[1] > _MOST_REGRESSIONS:
        return _neighbour_weights(matrix) @ centred
    folds = KFold(min(_FOLDS, len(targets)), shuffle=True, random_state=0)
    ridge = Ridge(fit_intercept=False, solver="lsqr")
    return cross_val_predict(ridge, matrix, centred, cv=folds).reshape(targets.shape)


def _neighbour_weights(matrix: Any) -> Any:
    """(examples, examples), in rows that sum to 1. No example is its own neighbour."""
    search = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, matrix.shape[0] - 1), metric="cosine")
    with config_context(working_memory=64):
        graph = search.fit(matrix).kneighbors_graph(mode="distance")
    graph.data = (1 - graph.data) ** 2
    return normalize(graph, "l1")


def tfidf_logits(terms: Terms, labels: np.ndarray, classes: int) -> np.ndarray:
    """Held-out predictions, (examples, classes), to add to a model's logits.

    They are scaled to fit the labels best, so they vanish where wording tells nothing.
    """
    own = np.arange(classes) == labels[:, None]
    others = held_out(terms, own[:, 1:].astype(np.float32))
    votes = np.column_stack([-others.sum(1), others])  # both judges are linear: rows sum to 0
    prior = np.log(own.mean(0).clip(min=1e-12), dtype=votes.dtype)
    return _scaled(votes, lambda logits: log_softmax(prior + logits, axis=1)[own].mean())


def tfidf_label_logits(terms: Terms, labels: np.ndarray) -> np.ndarray:
    """The same for examples that have any number of labels, as rows of 0 and 1."""
    prior, signs = logit(labels.mean(0).clip(1e-6, 1 - 1e-6)), 2 * labels - 1
    votes = held_out(terms, labels.astype(np.float32))
    return _scaled(votes, lambda logits: log_expit(signs * (prior + logits)).mean())


def _scaled(votes: np.ndarray, likelihood: Callable[[np.ndarray], float]) -> np.ndarray:
    best = minimize_scalar(
        lambda weight: -likelihood(float(weight) * votes),
        bounds=(0, _MOST_WEIGHT),
        options={"xatol": 0.01},
    )
    return best.x * votes
