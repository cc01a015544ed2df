import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

from iaeval_captum import InputError
from iaeval_captum.measures.completeness import completeness, subset_ranks
from iaeval_captum.measures.plausibility import plausibility_by_example
from iaeval_captum.measures.stability import similar_pairs, stability_by_pair
from iaeval_captum.measures.sufficiency import sufficiency


@pytest.mark.parametrize("convert", [list, np.array, torch.tensor])
def test_sufficiency_matches_values_worked_by_hand(convert):
    found = sufficiency(convert([[0.75, 0.25], [1.0, 0.0]]), convert([[1.0, 0.0], [0.0, 1.0]]))
    assert found == pytest.approx(
        {
            "sufficiency": 50,
            "dis_euc": (math.sqrt(0.125) + math.sqrt(2)) / 2,
            "dis_euc_squared": (0.125 + 2) / 2,
            "dis_cos": (1 - 0.75 / math.sqrt(0.625) + 1) / 2,
            "p_diff": (0.25 + 1) / 2,
        }
    )


def test_p_diff_is_negative_where_the_evidence_model_is_surer():
    assert sufficiency([[0.9, 0.1]], [[0.6, 0.4]])["p_diff"] == pytest.approx(-0.3)


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        ([[2.0, -1.0]], "softmax"),
        ([0.5, 0.5], r"shape \(examples, classes\)"),
        ([[0.5, 0.5], [1.0]], "differ in length"),
        ([[float("nan"), 1.0]], r"predictions\[0, 0\] is nan"),
        ("abc", "must be numbers"),
        ([[0.2, 0.3, 0.5]], "but references"),
    ],
)
def test_malformed_probabilities_are_refused(predictions, message):
    with pytest.raises(InputError, match=message):
        sufficiency(predictions, [[0.5, 0.5]])


def test_completeness_matches_values_worked_by_hand():
    found = completeness([[1, 1, 0, 0], [2, 2, 2, 1]], [1, 2])
    assert found == {"completeness": pytest.approx(250 / 3), "curve": [100, 100, 50, 0], "split": 3}


def test_a_fractional_label_is_refused():
    with pytest.raises(InputError, match=r"predictions\[0, 1\] is 1.7"):
        completeness([[1, 1.7]], [1])


@given(st.lists(st.lists(st.integers(0, 1), min_size=6, max_size=6), min_size=1, max_size=5))
def test_completeness_is_the_best_of_all_cuts(labels):
    found = completeness(labels, [1] * len(labels))
    curve = 100 * np.mean(labels, axis=0)
    gaps = [curve[:cut].mean() - curve[cut:].mean() for cut in range(1, 6)]
    assert found["completeness"] == pytest.approx(max(gaps))
    assert gaps[found["split"] - 1] == pytest.approx(max(gaps))


def test_subsets_are_the_top_and_the_end_of_each_piece():
    assert subset_ranks(11, 3, 2).tolist() == [[0, 1], [1, 2], [5, 6], [9, 10]]


@given(st.integers(20, 5000), st.integers(1, 10))
def test_pieces_are_near_equal_and_reach_the_last_rank(train_size, pieces):
    ends = subset_ranks(train_size, pieces, 1)[1:, 0] + 1
    assert ends[-1] == train_size
    assert np.ptp(np.diff(ends, prepend=0)) <= 1


def test_pairs_are_unordered_and_closest_first():
    angles = np.array([0.0, 1.0, 0.1, 1.3])
    vectors = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    assert similar_pairs(vectors, 3).tolist() == [[0, 2], [1, 3], [1, 2]]


@given(st.integers(0, 1000))
def test_stability_correlates_scores_as_scipy_does(seed):
    scores = np.random.default_rng(seed).integers(0, 8, (2, 30))
    found = stability_by_pair(np.array([[0, 1, 2, 3], [3, 9, 8, 7]]), scores, np.array([[0, 1]]))
    assert found["overlap"].tolist() == [25]
    assert found["spearman"][0] == pytest.approx(spearmanr(*scores).statistic)


def test_constant_scores_correlate_zero():
    scores = np.array([[1.0, 1.0, 1.0], [1.0, 2.0, 3.0]])
    assert stability_by_pair(np.array([[0], [0]]), scores, np.array([[0, 1]]))["spearman"] == 0


def test_plausibility_matches_values_worked_by_hand():
    vectors = np.array([[1.0, 0.0], [0.6, 0.8], [0.0, 1.0]])
    root, subject = ("root", 0), ("nsubj", 1)
    trees = [(subject, root), (("nsubj", 2), ("aux", 1), root), (root,)]
    found = plausibility_by_example(vectors, trees, [0], [[1, 2]])
    assert found["cosine"] == pytest.approx([0.3])
    assert found["levenshtein"].tolist() == [1.5]
