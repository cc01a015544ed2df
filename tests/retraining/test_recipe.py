"""The steps of a fine-tune."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from iaeval_captum import InputError
from iaeval_captum.retraining import Recipe
from iaeval_captum.retraining.optimiser import AdamW


@given(st.integers(1, 60), st.integers(1, 4), st.integers(1, 20), st.integers(0, 2**64 - 1))
def test_each_epoch_visits_every_example_once(size, epochs, batch_size, seed):
    recipe = Recipe(epochs, 0.1, batch_size, seed=seed)
    batches, rates = zip(*recipe.steps(size), strict=True)
    assert len(batches) == recipe.count_steps(size)
    assert max(map(len, batches)) == min(size, batch_size)
    assert (np.sort(np.concatenate(batches).reshape(epochs, size)) == np.arange(size)).all()
    assert set(rates) == {0.1}


@given(st.integers(1, 300))
def test_the_linear_schedule_rises_to_the_rate_then_falls(size):
    rates = np.array([rate for _, rate in Recipe(1, 0.1, 1, schedule="linear").steps(size)])
    peak = rates.argmax()
    assert rates[peak] == 0.1
    assert peak <= 0.06 * size <= peak + 1
    assert (np.diff(rates[: peak + 1]) > 0).all()
    assert (np.diff(rates[peak:]) < 0).all()
    assert rates.min() > 0


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("epochs", 1.5),
        ("batch_size", 0),
        ("seed", -1),
        ("seed", 2**64),
        ("learning_rate", 0),
        ("learning_rate", float("nan")),
        ("learning_rate", "5e-5"),
        ("weight_decay", -0.1),
        ("weight_decay", None),
        ("schedule", "cosine"),
    ],
)
def test_bad_settings_are_refused(name, value):
    with pytest.raises(InputError, match=f"{name} must be"):
        Recipe(**{name: value})


def test_an_unread_weight_trains_as_in_torch_with_no_subnormal_state():
    ours, theirs = (torch.ones(2, requires_grad=True) for _ in range(2))
    mean = torch.zeros(2)
    optimiser = AdamW([ours], [mean], [torch.zeros(2)], Recipe(), early=False)
    stock = torch.optim.AdamW([theirs], 1e-3)
    for step in range(1000):
        gradient = torch.tensor([1.0, step == 0])
        optimiser.step([ours @ gradient], 1e-3)
        theirs.grad = gradient
        stock.step()
    assert 0 < stock.state[theirs]["exp_avg"][1] < torch.finfo().tiny
    assert mean[1] == 0
    torch.testing.assert_close(ours, theirs)
