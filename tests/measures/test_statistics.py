import numpy as np
import pytest
from scipy.stats import binomtest

from iaeval_captum.measures.completeness import separation
from iaeval_captum.measures.statistics import Bootstrap, holm, wilson


def test_wilson_matches_scipy():
    expected = binomtest(7, 20).proportion_ci(method="wilson")
    assert wilson(np.float64(35), 20) == pytest.approx((100 * expected.low, 100 * expected.high))


def test_holm_matches_values_worked_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_a_perfect_score_is_not_certain():
    figure = Bootstrap(1, 24).summarise(np.full((1, 24), 100.0), binary=True)
    assert figure == pytest.approx({"mean": 100, "low": 86.2, "high": 100}, abs=0.01)


def test_intervals_cover_when_seeds_and_examples_both_vary():
    rng, bootstrap = np.random.default_rng(0), Bootstrap(5, 30)
    covered = 0
    for _ in range(100):
        values = 0.3 * rng.normal(size=(5, 1)) + rng.normal(size=30) + rng.normal(size=(5, 30))
        figure = bootstrap.summarise(values)
        covered += figure["low"] <= 0 <= figure["high"]
    assert covered >= 90


def test_intervals_cover_when_pairs_share_examples():
    rng = np.random.default_rng(0)
    pairs = np.stack(np.triu_indices(14, 1), axis=1)
    bootstrap, covered = Bootstrap(1, 14, pairs), 0
    for _ in range(100):
        figure = bootstrap.summarise(rng.normal(size=14)[pairs].sum(1)[None])
        covered += figure["low"] <= 0 <= figure["high"]
    assert covered >= 85  # treating the pairs as independent covers about half


def test_pairing_finds_a_small_steady_difference():
    first = np.random.default_rng(0).normal(size=(1, 30)) * 100
    found = Bootstrap(1, 30).compare(first + 1, first)
    assert found["difference"] == pytest.approx(1)
    assert found["p"] < 0.001


def test_three_examples_cannot_be_significant():
    assert Bootstrap(1, 3).compare(np.ones((1, 3)), np.zeros((1, 3)))["p"] > 0.2


def test_equal_methods_do_not_differ():
    values = np.random.default_rng(0).random((2, 10, 4))
    found = Bootstrap(2, 10).compare(values, values, separation)
    assert (found["difference"], found["p"]) == (0, 1)


def test_chance_differences_in_completeness_are_rarely_significant():
    rng, bootstrap = np.random.default_rng(0), Bootstrap(1, 20)
    curves = 100.0 * rng.integers(2, size=(40, 2, 1, 20, 4))
    assert sum(bootstrap.compare(a, b, separation)["p"] < 0.05 for a, b in curves) <= 4


def test_intervals_cover_with_ten_examples():
    bootstrap = Bootstrap(1, 10)
    figure = bootstrap.summarise(np.random.default_rng(0).normal(size=(1, 10, 1000)))
    assert np.mean(np.multiply(figure["low"], figure["high"]) <= 0) > 0.93  # plain ones cover 0.9
