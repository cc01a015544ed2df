"""Choosing test examples whose prediction depends on the training data."""

from dataclasses import dataclass

import numpy as np

from iaeval_captum.data import Records
from iaeval_captum.errors import InputError
from iaeval_captum.retraining import Retrainer
from iaeval_captum.study.source import draw

FILTER_MODELS, FILTER_VOTES = 5, 4
TEST_SIZE = 100


@dataclass(frozen=True)
class Selection:
    """Rows of the test data. Of the `examined` candidates, `simple` ones were dropped."""

    rows: np.ndarray
    examined: int
    simple: int


def filter_size(train_size: int) -> int:
    return min(100, train_size // 10)


def batch_of_candidates(count: int) -> int:
    return max(1000, 10 * count)


def planned_count(test: Records, test_size: int | None) -> int:
    if test_size is not None and test_size > len(test):
        raise InputError(
            f"--test-size is {test_size:,}, but {test.source} has {len(test):,} examples."
        )
    return test_size or min(TEST_SIZE, len(test))


def choose(
    test: Records, test_size: int | None, retrainer: Retrainer | None, train_size: int, seed: int
) -> Selection:
    """A random sample of the examples that most models trained on a little data do not get right.

    With no `retrainer`, nothing is dropped. Candidates are examined in random order until there
    are enough, which gives the same sample as examining them all.
    """
    count = planned_count(test, test_size)
    order = draw("test", seed).permutation(len(test))
    if retrainer is None:
        return Selection(np.sort(order[:count]), 0, 0)
    rng = draw("filter", seed)
    subsets = [rng.permutation(train_size)[: filter_size(train_size)] for _ in range(FILTER_MODELS)]
    hard: list[int] = []
    split = test.split()
    examined = 0
    while len(hard) < count and examined < len(order):
        rows = order[examined : examined + batch_of_candidates(count)]
        predicted = retrainer.predict(subsets, [split.texts[row] for row in rows]).argmax(-1)
        hard += rows[(predicted == split.labels[rows]).sum(0) < FILTER_VOTES].tolist()
        examined += len(rows)
    if len(hard) < (test_size or 2):
        raise InputError(
            f"Only {len(hard)} of the {examined:,} examples in {test.source} are left after the "
            f"simple ones are dropped, and {test_size or 2} are needed. Give more test data, a "
            "lower --test-size, or --no-filter."
        )
    return Selection(np.sort(hard[:count]), examined, examined - len(hard))
