import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from iaeval_captum.measures.ranking import top_k

FEW_VALUES = st.sampled_from([-np.inf, -1.0, -0.0, 0.0, 0.5, 1.0, np.inf])
MATRICES = arrays(
    np.float32, array_shapes(min_dims=2, max_dims=2, max_side=12), elements=FEW_VALUES
)


def assert_is_a_stable_sort(scores, k, largest, device="cpu"):
    expected = np.argsort(-scores if largest else scores, axis=1, kind="stable")[:, :k]
    given = torch.tensor(scores, device=device)
    indices, values = top_k(given, k, largest)
    assert indices.tolist() == expected.tolist()
    assert values.tolist() == np.take_along_axis(scores, expected, 1).tolist()
    assert given.tolist() == scores.tolist()


@given(MATRICES, st.integers(1, 14), st.booleans())
def test_top_k_is_the_start_of_a_stable_sort(scores, k, largest):
    assert_is_a_stable_sort(scores, k, largest)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("k", [1, 100, 3000, 5000])
@pytest.mark.parametrize("largest", [True, False])
def test_long_rows_break_ties_by_index(device, k, largest):
    scores = np.random.default_rng(0).normal(size=(3, 5000)).round().astype(np.float32)
    assert_is_a_stable_sort(scores, k, largest, device)
