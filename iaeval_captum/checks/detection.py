"""Does a ranking find the training examples that were tampered with?"""

from typing import Any

import numpy as np
from scipy.stats import rankdata

from iaeval_captum.errors import InputError
from iaeval_captum.measures.arrays import members, numbers, score_matrix


def mislabel_detection(suspicion: Any, planted: Any) -> dict[str, np.ndarray]:
    """Each measure for each wrong label, by rising index. Their means are the usual figures.

    `auc` is the ROC curve's area. `detection_area` is the area under the share of wrong labels
    found as the ranking is read down. `found` is the percentage of the `m` wrong labels that are
    among the `m` most suspicious. Equal scores count as in random order.
    """
    scores = numbers(suspicion, "suspicion", ("training examples",))
    wrong = members(planted, "planted", len(scores))
    size, count = len(scores), int(wrong.sum())
    if count == size:
        raise InputError("planted must leave some training examples out.")
    ranks = rankdata(scores)[wrong]
    above, through = (
        size - rankdata(scores, "max")[wrong],
        size + 1 - rankdata(scores, "min")[wrong],
    )
    ties = through - above
    return {
        "auc": (ranks - rankdata(scores[wrong])) / (size - count),
        # The trapezoid rule halves the first and last points.
        "detection_area": (ranks - 0.5 - 0.5 * (above == 0) / ties) / size,
        "found": 100 * ((count - above) / ties).clip(0, 1),
    }


def shortcut_precisions(scores: Any, planted: Any) -> np.ndarray:
    """For each test example, the average precision with which its scores find `planted`."""
    matrix = score_matrix(scores)
    marked = members(planted, "planted", matrix.shape[1])

    def at_least(values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        return len(values) - np.searchsorted(np.sort(values), bounds)

    return np.array(
        [(at_least(row[marked], row[marked]) / at_least(row, row[marked])).mean() for row in matrix]
    )
