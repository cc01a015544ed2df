"""The training examples that the requirements take from a ranking, and models trained on them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from iaeval_captum.measures.completeness import subset_ranks
from iaeval_captum.retraining import Retrainer
from iaeval_captum.study.sizes import Sizes
from iaeval_captum.study.source import draw

#: How many of a test example's top training examples a report shows.
SHOWN = 5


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


def for_and_against(log_odds: np.ndarray) -> np.ndarray:
    """An explained answer's log-odds as the probabilities of two classes: not it, and it."""
    return expit(np.multiply.outer(log_odds.astype(np.float64), [-1, 1]))


def paired_probabilities(
    retrainer: Retrainer, subsets: Sequence[Any], tests: Sequence[Any], **options: bool
) -> np.ndarray:
    """Each subset's probabilities for its own test example: a classifier's text, or encoded."""
    if retrainer.task.data == "class":
        return retrainer.predict_paired(subsets, tests, **options)
    return for_and_against(retrainer.outputs(subsets, tests, paired=True, **options)[:, 0])


def evidence_probabilities(
    retrainer: Retrainer, groups: Sequence[np.ndarray], tests: Sequence[Any], show: bool = False
) -> list[np.ndarray]:
    """For each group of subsets, (tests, ..., size), their predictions, (tests, ..., classes).

    The groups go together so that a subset that several of them hold is trained once.
    """
    subsets, texts = [], []
    for group in groups:
        for text, own in zip(tests, group.reshape(len(tests), -1, group.shape[-1]), strict=True):
            subsets += list(own)
            texts += [text] * len(own)
    flat = paired_probabilities(retrainer, subsets, texts, show_progress=show)
    ends = np.cumsum([group[..., 0].size for group in groups])
    parts = zip(groups, np.split(flat, ends[:-1]), strict=True)
    return [part.reshape(*group.shape[:-1], -1) for group, part in parts]
