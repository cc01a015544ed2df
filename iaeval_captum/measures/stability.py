"""Stability: do similar test examples get similar evidence?"""

import numpy as np
from scipy.stats import rankdata


def similar_pairs(embeddings: np.ndarray, count: int) -> np.ndarray:
    """The `count` closest unordered pairs of unit vectors, (count, 2), closest first."""
    first, second = np.triu_indices(len(embeddings), 1)
    cosines = (embeddings @ embeddings.T)[first, second]
    order = np.argsort(-cosines, kind="stable")[:count]
    return np.stack([first[order], second[order]], axis=1)


def overlap_by_pair(evidence: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    shared = [len(np.intersect1d(evidence[a], evidence[b], assume_unique=True)) for a, b in pairs]
    return 100.0 * np.array(shared) / evidence.shape[1]


def _unit(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean(-1, keepdims=True)
    return centred / np.maximum(np.linalg.norm(centred, axis=-1, keepdims=True), 1e-300)


def pearson(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Along the last axis. A constant row correlates 0 with any other."""
    return (_unit(first) * _unit(second)).sum(-1).clip(-1, 1)


def spearman(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return pearson(*(rankdata(own, axis=-1).astype(np.float64) for own in (first, second)))


def stability_by_pair(
    evidence: np.ndarray, sample_scores: np.ndarray, pairs: np.ndarray
) -> dict[str, np.ndarray]:
    """Each measure for each pair of test examples.

    Args:
        evidence: Each test example's top training indices, (tests, k).
        sample_scores: Its scores for one fixed sample of training examples, (tests, sample).
    """
    return {
        "overlap": overlap_by_pair(evidence, pairs),
        "spearman": spearman(sample_scores[pairs[:, 0]], sample_scores[pairs[:, 1]]),
    }
