"""Retraining without a prediction's evidence, to see whether it was the cause."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from iaeval_captum.models.tasks import Example
from iaeval_captum.retraining import Retrainer

#: How many random sets are removed for each prediction.
CONTROLS = 4


def verified(
    retrainer: Retrainer,
    tests: Sequence[Example],
    evidence: Sequence[Sequence[int]],
    strata: np.ndarray,
    show: bool,
) -> list[dict[str, Any]]:
    """For each test, how far its explained number falls without its `evidence`.

    Each control removes as many examples of each of the `strata` at random. All falls are measured
    from a model that is retrained on everything, so that the removal is the only change.
    """
    subsets: list[Sequence[int]] = []
    for rows in evidence:
        rng = np.random.default_rng([retrainer.recipe.seed, *rows])
        subsets += [[], rows, *(_alike(rows, strata, rng) for _ in range(CONTROLS))]
    asked = [test for test in tests for _ in range(CONTROLS + 2)]
    outputs = retrainer.outputs(subsets, asked, without=True, paired=True, show_progress=show)
    return [
        {
            "removed": len(rows),
            "retrained": whole,
            "fall": whole - without,
            "random_falls": [whole - control for control in controls],
        }
        for rows, (whole, without, *controls) in zip(
            evidence, outputs.reshape(len(tests), -1).tolist(), strict=True
        )
    ]


def _alike(rows: Sequence[int], strata: np.ndarray, rng: np.random.Generator) -> list[int]:
    return [
        row
        for stratum, count in zip(*np.unique(strata[list(rows)], return_counts=True), strict=True)
        for row in rng.choice(np.flatnonzero(strata == stratum), count, replace=False).tolist()
    ]
