import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

from iaeval_captum import InputError
from iaeval_captum.measures.faithfulness import (
    faithfulness,
    lds_by_example,
    lds_by_subset,
    log_odds,
    noise_ceiling,
    removal_by_example,
    stratified_subsets,
)

RNG = np.random.default_rng(0)
LABELS = np.arange(60) % 3
SUBSETS = stratified_subsets(LABELS, 30)
EFFECTS = RNG.normal(size=(12, 60))
OUTPUTS = EFFECTS[:, SUBSETS].sum(-1).T


@given(st.lists(st.integers(0, 3), min_size=9, max_size=40), st.integers(0, 99))
def test_subsets_have_equal_class_counts_and_more_of_them_keep_the_first(labels, seed):
    subsets = stratified_subsets(labels, 5, seed=seed)
    assert len({tuple(np.bincount(np.array(labels)[own], minlength=4)) for own in subsets}) == 1
    assert all(len(set(own)) == len(own) for own in subsets)
    assert np.array_equal(stratified_subsets(labels, 8, seed=seed)[:5], subsets)


def test_a_task_with_no_classes_gets_plain_halves():
    assert stratified_subsets(10, 3).shape == (3, 5)


def test_lds_is_spearmans_correlation_with_the_seeds_mean():
    scores, outputs = RNG.normal(size=(12, 60)), OUTPUTS + RNG.normal(size=(3, 30, 12))
    sums = scores[:, SUBSETS].sum(-1)
    expected = [spearmanr(sums[t], outputs.mean(0)[:, t])[0] for t in range(12)]
    assert lds_by_example(scores, SUBSETS, outputs) == pytest.approx(expected)
    assert lds_by_subset(scores, SUBSETS, outputs).mean(0) == pytest.approx(expected)


def test_jackknife_values_are_those_of_leaving_each_subset_out_also_with_ties():
    scores, outputs = RNG.integers(2, size=(12, 60)), OUTPUTS.round(-1)
    without = np.array(
        [
            lds_by_example(scores, np.delete(SUBSETS, n, 0), np.delete(outputs, n, 0))
            for n in range(30)
        ]
    )
    expected = lds_by_example(scores, SUBSETS, outputs) + 29 * (without.mean(0) - without)
    assert lds_by_subset(scores, SUBSETS, outputs) == pytest.approx(expected)


def test_the_true_effects_score_one_and_labels_alone_zero():
    assert faithfulness(EFFECTS, SUBSETS, OUTPUTS) == pytest.approx(
        {"lds": 1, "low": 1, "high": 1, "ceiling": None}
    )
    labels_only = np.tile(np.array([0.1, -0.7, 0.3])[LABELS], (12, 1))
    assert not lds_by_example(labels_only, SUBSETS, OUTPUTS).any()


def test_the_ceiling_is_what_the_true_effects_reach():
    subsets = stratified_subsets(LABELS, 400)
    outputs = EFFECTS[:, subsets].sum(-1).T + RNG.normal(scale=6, size=(4, 400, 12))
    reached = lds_by_example(EFFECTS, subsets, outputs).mean()
    assert reached < 0.85
    assert noise_ceiling(outputs) == pytest.approx(reached, abs=0.03)


def test_removal_gives_the_fall_in_log_odds_and_flips():
    found = removal_by_example([[0.1, 0.9], [0.8, 0.2]], [[0.5, 0.5], [0.8, 0.2]], [1, 0])
    assert found["fall"] == pytest.approx([np.log(9), 0])
    assert found["flipped"].tolist() == [100, 0]
    assert removal_by_example([3, 1], [1, 2])["fall"].tolist() == [2, -1]


def test_log_odds_keep_the_order_of_confident_models():
    odds = log_odds(np.float32([[[1, 1e-12]], [[1, 1e-20]]]), [0])
    assert odds[:, 0] == pytest.approx(np.log([1e12, 1e20]))


@pytest.mark.parametrize(
    ("subsets", "outputs", "message"),
    [
        (SUBSETS, OUTPUTS.T, "30 subsets and 12 test examples"),
        (SUBSETS[:3], OUTPUTS[:3], "At least 4"),
        (SUBSETS + 1, OUTPUTS, "from 0 to 59"),
        (SUBSETS, [[1, 2], [1]], "differ in length"),
    ],
)
def test_inputs_that_do_not_fit_are_refused(subsets, outputs, message):
    with pytest.raises(InputError, match=message):
        faithfulness(EFFECTS, subsets, outputs)


def test_subsets_that_are_even_in_length_leave_a_reader_of_lengths_nothing_to_predict():
    rng = np.random.default_rng(0)
    labels, lengths = rng.integers(3, size=601), rng.geometric(0.1, 601)
    scores = np.where(labels == 0, lengths, -lengths)[None]
    effects = scores[0] / scores.std() + 2 * rng.normal(size=601)
    found = {}
    for name, known in ("by class", None), ("by length too", lengths):
        subsets = stratified_subsets(labels, 400, lengths=known)
        assert len({tuple(np.bincount(labels[subset])) for subset in subsets}) == 1
        assert np.all(np.diff(subsets) > 0)
        assert np.abs(np.bincount(subsets.ravel()) / 400 - 0.5).max() < 0.15
        found[name] = faithfulness(scores, subsets, effects[subsets].sum(1)[:, None])["lds"]
    assert found["by class"] > 0.2 > 0.1 > abs(found["by length too"])
    with pytest.raises(InputError, match="601 labels, but 2 lengths"):
        stratified_subsets(labels, 4, lengths=[1, 2])
