"""Sufficiency: does a model trained on the evidence alone predict what the full model does?"""

from typing import Any

import numpy as np

from iaeval_captum.errors import InputError
from iaeval_captum.measures.arrays import distributions


def sufficiency_by_example(predictions: Any, references: Any) -> dict[str, np.ndarray]:
    """Each measure for each example, from the evidence and full models' probabilities."""
    evidence, full = (
        distributions(predictions, "predictions"),
        distributions(references, "references"),
    )
    if evidence.shape != full.shape:
        raise InputError(f"predictions has shape {evidence.shape}, but references {full.shape}.")
    predicted, rows = full.argmax(1), np.arange(len(full))
    squared = np.square(evidence - full).sum(1)
    lengths = np.linalg.norm(evidence, axis=1) * np.linalg.norm(full, axis=1)
    return {
        "sufficiency": 100.0 * (evidence.argmax(1) == predicted),
        "dis_euc": np.sqrt(squared),
        "dis_euc_squared": squared,
        "dis_cos": np.maximum(0, 1 - (evidence * full).sum(1) / lengths),
        "p_diff": full[rows, predicted] - evidence[rows, predicted],
    }


def sufficiency(predictions: Any, references: Any) -> dict[str, float]:
    """The means of `sufficiency_by_example`."""
    measures = sufficiency_by_example(predictions, references)
    return {key: float(values.mean()) for key, values in measures.items()}
