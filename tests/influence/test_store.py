"""Training features are computed once, without padding, and shared."""

import pytest
import torch
from datasets import Dataset
from influence.oracles import METHODS, assert_close, mlp, problem, sentences
from small_models import random_classifier
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode
from torch.utils.data import DataLoader, TensorDataset

from iaeval_captum import FeatureSimilarity, FeatureStore, GradientSimilarity, InputError


class Counted(TensorDataset):
    reads = 0

    def __getitem__(self, index):
        self.reads += 1
        return super().__getitem__(index)


class RowsThrough(TorchFunctionMode):
    """Counts the rows that a layer gets. A hook would take the model off the packed path."""

    def __init__(self, layer):
        super().__init__()
        self.weight, self.rows = layer.weight, 0

    def __torch_function__(self, func, types, args=(), kwargs=None):
        if func is F.linear and args[1] is self.weight:
            self.rows += args[0].shape[:-1].numel()
        return func(*args, **kwargs or {})


@pytest.mark.parametrize("checkpoints", [None, [1, 2]])
def test_all_methods_share_one_pass_for_each_checkpoint(checkpoints):
    model, train, test = problem()
    counted = Counted(*train.tensors)
    store = FeatureStore(model, counted)
    assert counted.reads == 0

    def load(model, seed):
        model.load_state_dict(mlp(seed=seed).state_dict())

    for method in METHODS:
        shared = method(model, store, checkpoints, load)
        expected = method(model, train, checkpoints, load).influence(test)
        assert torch.equal(shared.influence(test), expected)
        shared.influence(counted, k=2)
        shared.self_influence()
    assert counted.reads == len(train) * len(checkpoints or [None])


def test_padding_and_copies_cost_no_work():
    model = random_classifier(classes=3)
    distinct = sentences(10, pairs=True, padding="max_length", max_length=64)
    store = FeatureStore(model, distinct.select(list(range(10)) * 3))
    with RowsThrough(model.bert.encoder.layer[0].intermediate.dense) as counter:
        for method in METHODS:
            method(model, store).self_influence()
    tokens = sum(map(sum, distinct["attention_mask"]))
    assert tokens <= counter.rows < 1.25 * tokens  # a batch is filled up to a round size


@pytest.mark.parametrize("method", METHODS)
def test_new_weights_give_new_features(method):
    model, train, test = problem()
    scorer = method(model, train)
    before = scorer.influence(test)
    model[0].weight.data += 0.3
    assert_close(scorer.influence(test), method(model, train).influence(test), 0)
    assert not torch.allclose(scorer.influence(test), before)


def test_a_bad_training_label_is_named_before_the_long_pass():
    model, train = random_classifier(classes=3), sentences(20)
    train = Dataset.from_dict(train[:] | {"label": [0] * 19 + [7]})
    with (
        RowsThrough(model.classifier) as counter,
        pytest.raises(InputError, match="training example 19 is 7"),
    ):
        GradientSimilarity(model, train).influence(sentences(1))
    assert counter.rows == 1


def test_batch_size_bounds_a_forward_pass_but_a_loader_keeps_its_own():
    model, train, _ = problem()
    sizes = []
    model.register_forward_pre_hook(lambda _, args: sizes.append(len(args[0])))
    FeatureSimilarity(model, train, batch_size=3).self_influence()
    assert max(sizes) == 3
    FeatureSimilarity(model, DataLoader(train, 8), batch_size=3).self_influence()
    assert max(sizes) == 8
    with pytest.raises(InputError, match="batch_size must be a whole number"):
        FeatureStore(model, train, batch_size=0)


def test_a_store_belongs_to_one_model_and_layer():
    model, train, _ = problem()
    with pytest.raises(InputError, match="another model"):
        FeatureSimilarity(mlp(), FeatureStore(model, train))
    with pytest.raises(InputError, match="give final_fc_layer to the store"):
        FeatureSimilarity(model, FeatureStore(model, train, "3"), final_fc_layer="0")


class SmallMemory(TorchFunctionMode):
    """Fails as a full GPU does, when a linear layer gets more than so many rows."""

    def __init__(self, rows):
        super().__init__()
        self.rows, self.failures = rows, 0

    def __torch_function__(self, func, types, args=(), kwargs=None):
        if func is F.linear and args[0].shape[:-1].numel() > self.rows:
            self.failures += 1
            raise torch.OutOfMemoryError("CUDA out of memory")
        return func(*args, **kwargs or {})


@pytest.mark.parametrize("family", ["plain", "bert", "electra"])
def test_running_out_of_memory_halves_the_batch(family):
    model, train = (
        problem()[:2] if family == "plain" else (random_classifier(family, 3), sentences(20))
    )
    expected = GradientSimilarity(model, train).influence(train)
    with SmallMemory(9) as memory:
        assert_close(GradientSimilarity(model, train).influence(train), expected)
    assert memory.failures
    with SmallMemory(0), pytest.raises(torch.OutOfMemoryError):
        GradientSimilarity(model, train).influence(train)
