import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from iaeval_captum import InputError
from iaeval_captum.study.evidence import Evidence
from iaeval_captum.study.settings import Settings
from iaeval_captum.study.sizes import Sizes


def test_large_data_gets_the_papers_sizes():
    assert Sizes.fit(67_349, 100) == Sizes(100, 10, 10, 1000, 100, 1000)


@given(st.integers(20, 20_000), st.integers(2, 200))
def test_default_sizes_never_cover_most_of_the_data(train_size, test_size):
    sizes = Sizes.fit(train_size, test_size)
    assert 1 <= sizes.sufficiency_k <= sizes.top_k <= train_size / 10
    assert 1 <= sizes.completeness_k <= train_size / sizes.pieces / 2
    assert 1 <= sizes.pairs <= test_size * (test_size - 1) / 2


@pytest.mark.parametrize(
    "size", [{"top_k": 201}, {"completeness_k": 21}, {"pairs": 46}, {"pieces": 0}]
)
def test_an_explicit_size_that_cannot_be_met_is_refused(size):
    with pytest.raises(InputError, match=next(iter(size))):
        Sizes.fit(200, 10, **size)


def test_learning_rates_follow_the_models_width():
    assert Settings().evidence_recipe(768)["learning_rate"] == 5e-5
    assert Settings().evidence_recipe(128)["learning_rate"] == 3e-4
    assert Settings(learning_rate=1e-3).evidence_recipe(128)["learning_rate"] == 1e-3


def test_equal_scores_rank_by_lower_index():
    evidence = Evidence.of([np.array([1, 5, 5, 0, 5, 1], np.uint8)], 6, Sizes(2, 1, 2, 4, 1, 6), 0)
    assert evidence.top.tolist() == [[1, 2, 4, 0]]
    assert evidence.completeness.tolist() == [[[1], [4], [3]]]
