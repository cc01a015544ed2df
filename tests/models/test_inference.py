"""Unpadded inference gives what the stock forward pass gives for each example alone."""

import numpy as np
import pytest
import torch
from small_models import random_classifier
from torch import nn

from iaeval_captum.models import inference
from iaeval_captum.models.anatomy import anatomy_of, body_of
from iaeval_captum.models.identity import fingerprint
from iaeval_captum.models.inference import evaluating, logits, mean_states, probabilities
from iaeval_captum.models.tokens import Tokens

PACKED = ["bert", "roberta", "xlm-roberta", "electra", "distilbert"]
PLAIN = ["albert", "gpt2"]
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def examples(family="bert", lengths=(1, 7, 3, 12, 7, 2, 5, 12)):
    """Random rows, then some with the pad token inside them, then a copy."""
    rng = np.random.default_rng(0)
    ids = [rng.integers(1, 17, length).tolist() for length in lengths]
    if len(set(lengths)) > 1:
        ids += [[2, 5, 0, 0, 6, 3], [0, 7, 8]]
    ids.append(ids[1])
    types = [[int(place > len(row) / 2) for place in range(len(row))] for row in ids]
    return Tokens.from_rows(ids, None if family in ("distilbert", "gpt2") else types)


def classifier(family="bert", classes=3, **config):
    """Biases and norms start at 0 and 1, which would hide a mix-up between them."""
    model = random_classifier(family, classes, **config)
    generator = torch.Generator().manual_seed(0)
    for weight in model.parameters():
        weight.data += 0.1 * torch.randn(weight.shape, generator=generator)
    return model


@torch.no_grad()
def one_by_one(model, tokens, read=lambda output: output.logits):
    rows = (tokens.take(np.array([row])) for row in range(len(tokens)))
    return torch.cat([read(model(**row.padded(None, model.device))) for row in rows])


def assert_close(actual, expected, tolerance=2e-5):
    torch.testing.assert_close(actual, expected, atol=tolerance, rtol=0)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("classes", [1, 3])
@pytest.mark.parametrize("family", PACKED + PLAIN)
def test_logits_match_the_stock_pass(family, classes, device):
    model, tokens = classifier(family, classes).to(device), examples(family)
    assert (anatomy_of(model) is not None) == (family in PACKED)
    assert_close(logits(model, tokens), one_by_one(model, tokens))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", PACKED + PLAIN)
def test_mean_states_match_the_stock_pass(family, device):
    model, tokens = classifier(family).base_model.to(device), examples(family)
    assert (body_of(model) is not None) == (family in PACKED)
    expected = one_by_one(model, tokens, lambda output: output.last_hidden_state.mean(1))
    assert_close(mean_states(model, tokens), expected)


@pytest.mark.parametrize("budget", [1, 20, 4096])
@pytest.mark.parametrize("lengths", [(4, 4, 4), (1, 9, 4, 4)])
def test_batching_does_not_change_the_result(monkeypatch, budget, lengths):
    monkeypatch.setattr(inference, "batch_budget", lambda device: budget)
    model, tokens, counts = classifier(), examples(lengths=lengths), []
    expected = one_by_one(model, tokens).softmax(-1).numpy()
    np.testing.assert_allclose(probabilities(model, tokens, counts.append), expected, atol=1e-5)
    assert sum(counts) == len(tokens)


@pytest.mark.parametrize(
    "config", [{"num_hidden_layers": 1}, {"hidden_act": "relu"}, {"layer_norm_eps": 0.1}]
)
def test_the_packed_pass_follows_the_config(config):
    model = classifier(**config)
    assert anatomy_of(model) is not None
    assert_close(logits(model, examples()), one_by_one(model, examples()))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("dtype", "result", "tolerance"),
    [
        (torch.float64, torch.float64, 1e-10),
        (torch.float16, torch.float32, 0.03),
        (torch.bfloat16, torch.float32, 0.2),
    ],
)
def test_results_are_float32_or_better(dtype, result, tolerance, device):
    model, tokens = classifier().to(device, dtype), examples()
    assert_close(logits(model, tokens), one_by_one(model, tokens).to(result), tolerance)
    assert mean_states(model.bert, tokens).dtype == result


def test_each_distinct_example_runs_once_and_unpadded():
    model, tokens, seen = classifier(), examples(), []
    model.bert.embeddings.word_embeddings.register_forward_hook(
        lambda module, inputs, output: seen.extend(inputs[0].tolist())
    )
    logits(model, tokens)
    rows = np.split(tokens.ids, tokens.offsets[1:-1])
    assert sorted(seen) == sorted(row.tolist() for row in rows[:-1])


class Doubled(nn.Linear):
    def forward(self, values):
        return 2 * super().forward(values)


CHANGES = {
    "hook": lambda model: model.bert.pooler.register_forward_hook(lambda _, __, out: -out),
    "pre-hook": lambda model: model.classifier.register_forward_pre_hook(lambda _, x: -x[0]),
    "patched method": lambda model: setattr(model.bert.pooler, "forward", lambda x: x[:, -1]),
    "subclass": lambda model: setattr(model, "classifier", Doubled(32, 3)),
    "deeper head": lambda model: setattr(
        model, "classifier", nn.Sequential(nn.Linear(32, 8), nn.Linear(8, 3))
    ),
    "no dropout": lambda model: setattr(model, "dropout", nn.Identity()),
    "no layers": lambda model: setattr(model.bert.encoder, "layer", nn.ModuleList()),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_modified_model_runs_its_own_pass(change):
    model = classifier()
    CHANGES[change](model)
    assert anatomy_of(model) is None
    assert_close(logits(model, examples()), one_by_one(model, examples()))


def test_a_causal_bert_runs_its_own_pass():
    model = classifier(is_decoder=True)
    assert_close(logits(model, examples()), one_by_one(model, examples()))


def test_a_decoder_with_no_pad_token_runs():
    model, tokens = classifier("gpt2"), examples("gpt2")
    model.config.pad_token_id = None
    assert_close(logits(model, tokens), one_by_one(model, tokens))


@pytest.mark.parametrize("family", ["bert", "albert"])
def test_dropout_is_off_and_each_mode_comes_back(family):
    model = classifier(family)
    expected = one_by_one(model, examples())
    model.train().classifier.eval()
    modes = [module.training for module in model.modules()]
    assert_close(logits(model, examples()), expected)
    with pytest.raises(KeyError), evaluating(model):
        raise KeyError
    assert [module.training for module in model.modules()] == modes


def test_the_fingerprint_follows_weights_and_precision():
    model = classifier()
    before = fingerprint(model)
    assert before == fingerprint(classifier()) != fingerprint(classifier().bfloat16())
    model.classifier.bias.data[0] += 1e-6
    assert fingerprint(model) != before
