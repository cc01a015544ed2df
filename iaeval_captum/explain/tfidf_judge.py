"""What the labels of similarly worded examples say, with each example's own label held out."""

import numpy as np
from scipy import sparse
from scipy.optimize import minimize_scalar
from scipy.sparse.linalg import lsqr
from scipy.special import log_softmax

from iaeval_captum.models.tokens import Tokens

_FOLDS = 10
_MOST_WEIGHT = 20


def _tf_idf(tokens: Tokens) -> sparse.csr_array:
    """Which tokens and token pairs each example has, weighted by rarity, in rows of length 1."""
    rows = np.repeat(np.arange(len(tokens)), tokens.lengths)
    singles = tokens.ids.astype(np.int64)
    inside = rows[1:] == rows[:-1]
    pairs = ((singles[:-1] + 1) << 32 | singles[1:])[inside]
    columns = np.unique(np.concatenate([singles, pairs]), return_inverse=True)[1]
    places = np.concatenate([rows, rows[1:][inside]]), columns
    matrix = sparse.csr_array((np.ones(len(columns)), places))
    counts = np.bincount(matrix.indices)
    matrix.data = np.log((1 + len(tokens)) / counts)[matrix.indices]
    matrix.data /= np.repeat(np.sqrt(matrix.power(2).sum(1)), np.diff(matrix.indptr))
    return matrix


def wording_logits(tokens: Tokens, labels: np.ndarray, classes: int) -> np.ndarray:
    """Cross-validated ridge predictions, (examples, classes), to add to a model's logits.

    They are scaled to fit the labels best, so they vanish where wording tells nothing.
    """
    matrix, own = _tf_idf(tokens), np.arange(classes) == labels[:, None]
    shares = own.mean(0)
    folds = np.random.default_rng(0).permutation(len(labels)) % _FOLDS
    held_out = np.zeros(own.shape)
    for fold in np.unique(folds):
        held = folds == fold
        known, asked = matrix[~held], matrix[held]
        for column, targets in enumerate((own - shares)[~held].T[1:], 1):
            held_out[held, column] = asked @ lsqr(known, targets, damp=1, atol=1e-4, btol=1e-4)[0]
    held_out[:, 0] = -held_out.sum(1)  # the targets sum to zero, and ridge is linear
    prior = np.log(shares.clip(min=1e-12))
    weight = minimize_scalar(
        lambda weight: -log_softmax(prior + weight * held_out, axis=1)[own].mean(),
        bounds=(0, _MOST_WEIGHT),
    ).x
    return weight * held_out
