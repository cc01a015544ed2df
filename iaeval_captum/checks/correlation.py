"""Checks that correlate a method's scores with something else, for each test example."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from iaeval_captum.errors import InputError
from iaeval_captum.measures.arrays import score_matrix
from iaeval_captum.measures.faithfulness import lds_by_example, log_odds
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
    return lds_by_example(scores, subsets, log_odds(probabilities, labels))


def randomisation_correlations(scores: Any, random_scores: Any) -> np.ndarray:
    """Spearman's correlation with the scores that a model with random weights gives."""
    trained, untrained = score_matrix(scores), score_matrix(random_scores, "random_scores")
    if trained.shape != untrained.shape:
        raise InputError(f"scores has shape {trained.shape}, but random_scores {untrained.shape}.")
    return np.array([spearman(*rows) for rows in zip(trained, untrained, strict=True)])
