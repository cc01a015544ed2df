"""Models that train as one stack end as they would alone."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from iaeval_captum import InputError
from iaeval_captum.retraining import optimiser
from iaeval_captum.retraining.plain import PlainEngine
from iaeval_captum.retraining.stacked import StackedEngine
from iaeval_captum.retraining.subsets import Subset, in_groups

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
SUBSETS = [np.random.default_rng(seed).permutation(22)[: 11 + seed // 5] for seed in range(7)]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert"])
@pytest.mark.parametrize("large", [1, 2**17])
def test_a_stack_gives_the_plain_loops_probabilities(task, family, device, large, monkeypatch):
    monkeypatch.setattr(optimiser, "_LARGE", 64 * large)  # with and without early updates
    data = task(family, classes=3, pairs=True, dropout=0.0)
    stacked = data.retrainer(group_size=4, device=device).predict(SUBSETS, data.tests)
    plain = data.retrainer(tuned=False).predict(SUBSETS, data.tests)
    assert np.abs(plain[0] - plain[1]).max() > 0.05
    np.testing.assert_allclose(stacked, plain, atol=1e-4)


@pytest.mark.parametrize("device", DEVICES)
def test_with_dropout_a_result_depends_on_neither_group_nor_device(task, device):
    data = task()
    subsets = [*SUBSETS, SUBSETS[0], SUBSETS[0]]
    together = data.retrainer(group_size=8, device=device).predict_paired(subsets, data.tests)
    alone = data.retrainer(group_size=1).predict(subsets, data.tests)
    np.testing.assert_allclose(together, alone[range(9), range(9)], atol=1e-4)


def limit_memory(monkeypatch, engine, room):
    """Room for so many examples at once. It runs out after a step, with the weights changed."""
    tried, train = [], engine.train

    def limited(self, group, parts, advance):
        def check(_):
            if len(group.rows) * 8 / parts > room:
                raise torch.OutOfMemoryError

        tried.append((len(group.rows), parts))
        train(self, group, parts, check)

    monkeypatch.setattr(engine, "train", limited)
    return tried


@pytest.mark.parametrize(
    ("room", "expected"),
    [(16, [(5, 1), (2, 1), (2, 1), (1, 1)]), (2, [(5, 1), (2, 1), (1, 1), (1, 2), *[(1, 4)] * 5])],
)
def test_running_out_of_memory_halves_the_stack_and_then_the_batch(
    task, monkeypatch, room, expected
):
    data = task()
    whole = data.retrainer().predict(SUBSETS[:5], data.tests)
    tried = limit_memory(monkeypatch, StackedEngine, room)
    found = data.retrainer(group_size=8).predict(SUBSETS[:5], data.tests)
    assert tried == expected
    np.testing.assert_allclose(found, whole, atol=1e-4)


def test_a_full_model_of_any_architecture_splits_its_batches(task, monkeypatch):
    data = task("gpt2", dropout=0.0)
    whole = data.retrainer().fit()
    tried = limit_memory(monkeypatch, PlainEngine, room=4)
    split = data.retrainer().fit()
    assert tried == [(1, 1), (1, 2)]
    torch.testing.assert_close(split.score.weight, whole.score.weight, atol=1e-4, rtol=0)


def test_no_room_for_one_example_is_a_clear_error(task, monkeypatch):
    data = task()
    limit_memory(monkeypatch, StackedEngine, room=0)
    with pytest.raises(InputError, match="does not fit"):
        data.retrainer().predict(SUBSETS, data.tests)


@pytest.mark.parametrize("device", DEVICES)
def test_each_model_of_a_stack_has_its_own_gradient_clipped(task, device):
    data = task(dropout=0.0)
    stacked, plain, unclipped = (
        data.retrainer(device=device, **options).predict(SUBSETS, data.tests)
        for options in ({"max_grad_norm": 0.5}, {"max_grad_norm": 0.5, "tuned": False}, {})
    )
    assert np.abs(plain - unclipped).max() > 0.01
    np.testing.assert_allclose(stacked, plain, atol=1e-4)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("tuned", [True, False])
def test_bf16_is_close_to_float32(task, device, tuned):
    data = task(dropout=0.0)
    exact, rounded = (
        data.retrainer(precision=precision, tuned=tuned, device=device, learning_rate=3e-4).predict(
            SUBSETS[:2], data.tests
        )
        for precision in ("float32", "bf16")
    )
    assert 1e-5 < np.abs(exact - rounded).max() < 0.05


@given(st.integers(1, 99), st.integers(1, 12), st.integers(1, 5))
def test_stacks_share_evenly_among_workers(count, most, workers):
    subsets = [Subset(b"", np.arange(3), tokens, np.arange(0)) for tokens in range(count)]
    groups = list(in_groups(subsets, lambda subset: most, workers))
    sizes = list(map(len, groups))
    assert [subset.tokens for group in groups for subset in group] == list(range(count))
    assert max(sizes) <= min(most, min(sizes) + 1)
    assert len(groups) % workers == 0 or max(sizes) == 1
