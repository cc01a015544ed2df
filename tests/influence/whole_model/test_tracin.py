"""TracIn over all layers gives autograd's dot products, and Captum's."""

import copy

import pytest
import torch
from captum.influence import TracInCP
from small_models import random_classifier
from task_models import MODELS, as_batch, flat_gradient, random_examples, small_model
from torch import nn
from torch.utils.data import TensorDataset
from transformers import AutoModelForCausalLM, AutoTokenizer

from iaeval_captum import InputError, LastLayerTracIn, TracIn
from iaeval_captum.influence.whole_model import tracin
from iaeval_captum.models import products

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def close(found, expected):
    scale = float(expected.abs().max())
    torch.testing.assert_close(found.cpu().double(), expected.double(), rtol=0, atol=2e-5 * scale)


def stock_gradients(model, examples):
    return torch.stack([flat_gradient(model(**as_batch(row)).loss, model) for row in examples])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", MODELS)
def test_scores_are_products_of_the_stock_loss_gradients(name, device):
    model = small_model(name)
    train, tests = random_examples(model, 9), random_examples(model, 4, seed=1)
    ours, theirs = stock_gradients(model, train), stock_gradients(model, tests)
    method = TracIn(model.to(device), train)
    close(method.influence(tests), theirs @ ours.T)
    close(method.influence(tests[:1]), theirs[:1] @ ours.T)
    close(method.self_influence(), ours.square().sum(1))
    close(method.compute_intermediate_quantities(tests), theirs)
    close(method.compute_intermediate_quantities(tests, aggregate=True), theirs.sum(0)[None])
    assert all(weight.grad is None for weight in model.parameters())
    assert not any(module._forward_hooks for module in model.modules())


@pytest.mark.parametrize("name", ["bert", "modernbert", "gpt2", "llama", "lora"])
def test_usual_models_run_in_batches(name):
    model, calls = small_model(name), []
    train = random_examples(model, 20)
    model.get_input_embeddings().register_forward_pre_hook(lambda _, args: calls.append(args))
    TracIn(model, train).influence(train[:2])
    assert len(calls) == 4  # two to check the factors, one for each side


def test_wide_layers_give_the_same_scores_through_onednn(monkeypatch):
    monkeypatch.setattr(products, "_PREFERS_ONEDNN", torch.backends.mkldnn.is_available())
    model = random_classifier(
        hidden_size=256, intermediate_size=256, initializer_range=0.02, classes=3
    )
    train = random_examples(model, 9)
    gradients = stock_gradients(model, train).double()
    close(TracIn(model, train).influence(train), gradients @ gradients.T)


def test_rounding_in_a_real_language_model_does_not_stop_batching():
    name = "EleutherAI/pythia-14m"
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
    texts = ["Tom has 3 apples and buys 4.", "She ran 5 miles a day.", "Half of 48 is 24, so 72."]
    rows = AutoTokenizer.from_pretrained(name)([text * 4 for text in texts])["input_ids"]
    method = TracIn(model, [{"input_ids": ids, "labels": ids} for ids in rows])
    train = method._training()
    (batch,) = method._backpropagation().batches(train, train.task.losses)
    assert len(batch.rows) == 3


def test_a_tall_weight_with_no_factors_is_multiplied_as_a_vector():
    class Table(nn.Module):
        def __init__(self):
            super().__init__()
            self.table = nn.Parameter(torch.randn(200_000, 2))

        def forward(self, ids):
            return self.table[ids].sum(1)

    model, ids, labels = Table(), torch.tensor([[1, 2], [2, 3], [4, 5]]), torch.tensor([0, 1, 0])
    losses = nn.functional.cross_entropy(model(ids), labels, reduction="none")
    gradients = torch.stack(
        [torch.autograd.grad(loss, model.table, retain_graph=True)[0].flatten() for loss in losses]
    )
    method = TracIn(model, TensorDataset(ids, labels))
    close(method.influence((ids, labels)), gradients @ gradients.T)
    close(method.self_influence(), gradients.square().sum(1))


def test_many_test_examples_take_several_passes(monkeypatch):
    model = small_model("gpt2")
    train, tests = random_examples(model, 6), random_examples(model, 7, seed=1)
    expected = TracIn(model, train).influence(tests)
    monkeypatch.setattr(tracin, "_MOST_HELD", 1)
    monkeypatch.setattr(tracin, "_MOST_PRODUCTS", 1)
    close(TracIn(model, train, batch_size=2).influence(tests), expected)


def plain_model(kind):
    torch.manual_seed(0)
    layers = {
        "dense": [nn.Linear(6, 8), nn.ReLU(inplace=True), nn.LayerNorm(8), nn.Linear(8, 3)],
        "convolution": [
            *(nn.Unflatten(1, (2, 3)), nn.Conv1d(2, 4, 2), nn.BatchNorm1d(4)),
            *(nn.Flatten(), nn.Linear(8, 3)),
        ],
    }
    return nn.Sequential(*layers[kind]).eval()


@pytest.mark.parametrize("kind", ["dense", "convolution"])
@pytest.mark.parametrize("has_layers", [False, True])
def test_a_captum_program_gives_the_same_scores(kind, has_layers, tmp_path):
    model, paths = plain_model(kind), [str(tmp_path / f"{n}.pt") for n in range(2)]
    for path in paths:
        state = {k: v + 0.1 * torch.rand_like(v.float()) for k, v in model.state_dict().items()}
        torch.save(state, path)

    def load(model, path):
        model.load_state_dict(torch.load(path))
        return 0.5 if path == paths[0] else 0.1

    train = TensorDataset(torch.randn(10, 6), torch.arange(10) % 3)
    tests = torch.randn(3, 6), torch.arange(3)
    layers = ["2", str(len(model) - 1)] if has_layers else None
    loss = nn.CrossEntropyLoss(torch.tensor([1.0, 2.0, 3.0]), reduction="none")
    ours, theirs = (
        method(copy.deepcopy(model), train, paths, load, layers, loss, 4)
        for method in (TracIn, TracInCP)
    )
    close(ours.influence(tests), theirs.influence(tests))
    close(ours.self_influence(), theirs.self_influence())
    assert torch.equal(ours.influence(tests, k=3).indices, theirs.influence(tests, k=3).indices)


def test_naming_the_last_layer_takes_the_quick_path():
    model, train = plain_model("dense"), TensorDataset(torch.randn(5, 6), torch.arange(5) % 3)
    for method in TracIn(model, train, layers=["3"]), TracIn(model, train, final_fc_layer="3"):
        assert type(method) is LastLayerTracIn and isinstance(method, TracIn)
    with pytest.raises(InputError, match="no layer 'nine'"):
        TracIn(model, train, layers=["nine"])


def test_confident_predictions_keep_their_order():
    model = nn.Sequential(nn.Linear(2, 2, bias=False), nn.Linear(2, 2, bias=False))
    model[0].weight.data, model[1].weight.data = torch.eye(2), torch.eye(2)
    gaps = torch.tensor([64.0, 63.0, 62.0, 60.0, 61.0])
    train = TensorDataset(torch.stack([gaps, 0 * gaps], 1), torch.zeros(5, dtype=torch.long))
    method = TracIn(model, train)
    assert method.influence(train[:1], k=3).indices.tolist() == [[3, 4, 2]]
    assert method.influence(train[:1]).argsort(descending=True).tolist() == [[3, 4, 2, 1, 0]]


def test_a_broken_example_is_named():
    train = TensorDataset(torch.randn(5, 6), torch.arange(5) % 3)
    train.tensors[0][3, 0] = torch.nan
    with pytest.raises(InputError, match="example"):
        TracIn(plain_model("dense"), train).influence(train[:2])
