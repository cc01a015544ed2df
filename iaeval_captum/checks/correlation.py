"""Checks that correlate a method's scores with something else, for each test example."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from iaeval_captum.checks.inputs import labels_of, members, score_matrix
from iaeval_captum.errors import InputError
from iaeval_captum.measures.arrays import distributions, numbers
from iaeval_captum.measures.stability import spearman


def datamodeling_scores(
    scores: Any, subsets: Sequence[Any], probabilities: Any, labels: Any
) -> np.ndarray:
    """The linear datamodeling score: how well a subset's summed scores rank its model's margin.

    Args:
        subsets: Lists of training indices.
        probabilities: From a model trained on each subset, (subsets, tests, classes).
        labels: The class that each row of `scores` explains. Its log-odds are the margin.
    """
    matrix = score_matrix(scores)
    found = numbers(probabilities, "probabilities", ("subsets", "test examples", "classes"))
    if found.shape[:2] != (len(subsets), len(matrix)) or len(subsets) < 2:
        raise InputError(
            f"probabilities has shape {found.shape}, but there are {len(subsets):,} subsets and "
            f"{len(matrix):,} test examples. At least two subsets are needed."
        )
    width = found.shape[-1]
    found = distributions(found.reshape(-1, width), "probabilities").reshape(found.shape)
    classes = labels_of(labels, "labels", len(matrix))
    if classes.max() >= width:
        raise InputError(f"labels holds {classes.max()}, but there are {width} classes.")
    own = classes[:, None] == np.arange(width)
    # Summing the other classes keeps the digits that 1 - p loses for a confident model.
    odds = (found * own).sum(-1) / np.maximum((found * ~own).sum(-1), 1e-300)
    masks = (members(subset, "subsets", matrix.shape[1]) for subset in subsets)
    sums = np.stack([matrix[:, mask].sum(1, dtype=np.float64) for mask in masks], axis=1)
    return spearman(sums, odds.T)


def randomisation_correlations(scores: Any, random_scores: Any) -> np.ndarray:
    """Spearman's correlation with the scores that a model with random weights gives."""
    trained, untrained = score_matrix(scores), score_matrix(random_scores, "random_scores")
    if trained.shape != untrained.shape:
        raise InputError(f"scores has shape {trained.shape}, but random_scores {untrained.shape}.")
    return np.array([spearman(*rows) for rows in zip(trained, untrained, strict=True)])
