"""Stock classifiers, plain models, precisions and devices."""

import pytest
import torch
from influence.oracles import (
    METHODS,
    assert_close,
    feature_cosines,
    gradient_cosines,
    mlp,
    problem,
    sentences,
)
from small_models import random_classifier
from torch import nn

from iaeval_captum import (
    FeatureSimilarity,
    GradientSimilarity,
    InputError,
    RepresenterPointSelection,
)

LAST_LAYERS = {
    "bert": "classifier",
    "roberta": "classifier.out_proj",
    "distilbert": "classifier",
    "gpt2": "score",
    "electra": "classifier.out_proj",
}


def assert_matches_autograd(model, train, test, **options):
    fs, gs = (method(model, train, **options).influence(test) for method in METHODS[:2])
    assert_close(fs, feature_cosines(model, train, test))
    assert_close(gs, gradient_cosines(model, train, test))


@pytest.mark.parametrize("family", LAST_LAYERS)
@pytest.mark.parametrize("padding", [None, "right", "left"])
def test_stock_classifiers_match_float64_autograd(family, padding):
    options = {"padding": bool(padding), "padding_side": padding or "right"}
    options |= {"pairs": True, "return_token_type_ids": family in ("bert", "electra")}
    train, test = sentences(6, **options), sentences(3, seed=1, **options)
    assert_matches_autograd(random_classifier(family, 3).train(), train, test)


@pytest.mark.parametrize("gap", [30, 200])
def test_a_saturated_bert_matches_float64_autograd(gap):
    model = random_classifier(classes=3)
    model.classifier.bias.data[0] += gap + 5
    assert_matches_autograd(model, sentences(8), sentences(4, seed=1))


def test_a_decoder_with_no_pad_token_takes_a_dataset():
    model = random_classifier("gpt2", 3)
    model.config.pad_token_id = None
    assert_matches_autograd(model, sentences(8), sentences(3, seed=1))


@pytest.mark.parametrize(("family", "name"), LAST_LAYERS.items())
def test_naming_the_last_layer_changes_nothing(family, name):
    model, data = random_classifier(family, 3), sentences(3)
    expected = GradientSimilarity(model, data).influence(data)
    layer = model.get_submodule(name)
    for options in ({"layers": [name]}, {"final_fc_layer": name}, {"final_fc_layer": layer}):
        assert torch.equal(GradientSimilarity(model, data, **options).influence(data), expected)


@pytest.mark.parametrize(
    ("family", "layers", "message"),
    [
        ("roberta", ["classifier"], "such as 'classifier.out_proj'"),
        ("roberta", ["classifier.dense"], "is 'classifier.out_proj', not 'classifier.dense'"),
        ("electra", ["classifier.dense"], "is 'classifier.out_proj', not 'classifier.dense'"),
        ("bert", ["bert.pooler.dense", "classifier"], "last linear layer alone"),
        ("bert", ["head"], "no layer 'head'"),
    ],
)
def test_any_other_layer_is_refused(family, layers, message):
    with pytest.raises(InputError, match=message):
        GradientSimilarity(
            random_classifier(family, 3), sentences(3), layers=layers
        ).self_influence()


class Custom(nn.Module):
    """`head` is declared first, so only running the model shows which layer is last."""

    def __init__(self, run):
        super().__init__()
        self.head, self.body, self.other, self.run = mlp()[3], mlp()[:3], mlp(seed=1)[3], run

    def forward(self, inputs):
        return self.run(self, self.body(inputs))


def two_heads(model, features):
    logits = model.head(features)
    model.other(features)
    return logits


@pytest.mark.parametrize("batch_size", [1, 64])
@pytest.mark.parametrize(
    ("run", "options"),
    [
        (lambda model, x: model.head(x), {}),
        (lambda model, x: model.head(x).squeeze(), {}),
        (lambda model, x: (model.head(x), x), {}),
        (lambda model, x: model.head(x).log_softmax(1), {"loss_fn": nn.NLLLoss()}),
        (two_heads, {"final_fc_layer": "head"}),
    ],
    ids=["logits", "squeezed", "tuple", "log-probabilities", "two heads"],
)
def test_plain_models_are_read_by_running_them(run, options, batch_size):
    model, train, test = problem()
    custom, options = Custom(run), options | {"batch_size": batch_size}
    gs = GradientSimilarity(custom, train, **options)
    assert_close(gs.influence(test), gradient_cosines(model, train, test))
    rps = RepresenterPointSelection(custom, train, targets="labels", **options)
    expected = RepresenterPointSelection(model, train, targets="labels").influence(test)
    assert_close(rps.influence(test), expected, 1e-3)


@pytest.mark.parametrize("batch_size", [3, 64])
@pytest.mark.parametrize(
    ("run", "message"),
    [
        (lambda model, x: model.head(x) + x[:, :3], "not a function of its last linear layer"),
        (two_heads, "Name the layer with final_fc_layer"),
        (lambda model, x: model.head(x) + model.head(-x), "runs more than once"),
        (lambda model, x: model.head(x[:, None].expand(-1, 2, -1)), "one row of logits"),
        (lambda model, x: {"scores": model.head(x)}, "must return a tensor"),
        (lambda model, x: model.head(x / 0), "NaN or infinity for test example 0"),
    ],
)
def test_models_that_the_definitions_do_not_cover_are_refused(run, message, batch_size):
    _, train, test = problem()
    with pytest.raises(InputError, match=message):
        FeatureSimilarity(Custom(run), train, batch_size=batch_size).influence(test)


def test_a_model_with_no_linear_layer_is_refused():
    _, train, test = problem()
    with pytest.raises(InputError, match=r"no torch\.nn\.Linear"):
        FeatureSimilarity(nn.LayerNorm(5), train).influence(test)


def case(family):
    if family == "plain":
        return problem()
    return random_classifier(family, 3), sentences(12), sentences(4, seed=1)


@pytest.mark.parametrize("family", ["plain", "bert", "gpt2"])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_models_run_in_their_own_precision_and_score_in_float32_or_better(family, dtype):
    model, train, test = case(family)
    tolerance = max(1e-4, 10 * torch.finfo(dtype).eps)
    expected = gradient_cosines(model.to(dtype), train, test)
    gs, rps = GradientSimilarity(model, train), RepresenterPointSelection(model, train)
    scores = gs.influence(test)
    assert scores.dtype == torch.promote_types(dtype, torch.float32)
    assert_close(scores, expected, tolerance)
    assert_close(gs.influence(train).diagonal(), torch.ones(len(train)), 1e-5)
    labels = test[1] if family == "plain" else test[:]["label"]
    assert_close(rps.influence(test).sum(1), rps.refitted_logits(test)[range(len(labels)), labels])
    assert {weight.dtype for weight in model.parameters()} == {dtype}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "context", [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu")]
)
def test_the_callers_context_changes_no_score(method, context):
    expected = method(*problem()[:2]).influence(problem()[2])
    model = mlp()
    with context():
        _, train, test = problem()
        scores = method(model, train).influence(test)
    assert torch.equal(scores, expected) and not scores.requires_grad


def test_data_parallel_is_unwrapped():
    model, train, test = problem()
    expected = gradient_cosines(model, train, test)
    gs = GradientSimilarity(nn.DataParallel(model), train, layers=["module.3"])
    assert_close(gs.influence(test), expected)


@pytest.mark.gpu
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("family", ["plain", "bert", "gpt2"])
@pytest.mark.parametrize("loss_fn", [None, nn.CrossEntropyLoss(torch.tensor([0.5, 1.0, 2.0]))])
def test_a_gpu_model_takes_data_from_the_cpu(method, family, loss_fn, tmp_path):
    model, train, test = case(family)
    torch.save(model.state_dict(), tmp_path / "weights.pt")
    expected = method(model, train, loss_fn=loss_fn).influence(test)
    scorer = method(model.cuda(), train, tmp_path, loss_fn=loss_fn)
    scores, top = scorer.influence(test), scorer.influence(test, k=3)
    assert scores.is_cuda and all(weight.is_cuda for weight in model.parameters())
    assert_close(scores, expected, 1e-3 * expected.abs().max().item())
    assert torch.equal(top.indices, scores.argsort(dim=1, descending=True, stable=True)[:, :3])
