"""What the requirements need of a method's scores, without keeping the score matrix."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from iaeval_captum.measures.completeness import subset_ranks
from iaeval_captum.study.sizes import Sizes

#: How many of a test example's top training examples a report shows.
SHOWN = 5
CONTROLS = ("random", "same_label")
FORMAT, VERSION = "iaeval-run", 1

# A purpose's place seeds its stream, so new ones go last.
_PURPOSES = (
    *("train", "test", "filter", "spearman", "random", "same_label"),
    *("targets", "matched", "lds", "mislabels", "shortcut", "randomisation"),
)


def draw(purpose: str, seed: int) -> np.random.Generator:
    """A random stream for one purpose, so that no choice shifts another."""
    return np.random.default_rng([seed, _PURPOSES.index(purpose)])


def ranking(scores: np.ndarray) -> np.ndarray:
    """Training indices by falling score. Equal scores rank by lower index."""
    return np.argsort(-scores.astype(np.float64, copy=False), kind="stable")


@dataclass(frozen=True)
class Evidence:
    """Training indices and scores, with one row for each test example."""

    sufficiency: np.ndarray
    completeness: np.ndarray  # (tests, pieces + 1, size)
    top: np.ndarray
    sample_scores: np.ndarray
    shown: np.ndarray
    shown_scores: np.ndarray

    @classmethod
    def of(cls, rows: Iterable[np.ndarray], train_size: int, sizes: Sizes, seed: int) -> "Evidence":
        """From each test example's scores."""
        ranks = subset_ranks(train_size, sizes.pieces, sizes.completeness_k)
        sample = draw("spearman", seed).permutation(train_size)[: sizes.spearman_sample]
        kept = []
        for row in rows:
            scores = row.astype(np.float64)
            order = ranking(scores)
            parts = (
                order[: sizes.sufficiency_k],
                order[ranks],
                order[: sizes.top_k],
                scores[sample],
                order[:SHOWN],
                scores[order[:SHOWN]],
            )
            kept.append([part.copy() for part in parts])  # a view would keep the whole row
        return cls(*map(np.stack, zip(*kept, strict=True)))
