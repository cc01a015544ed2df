"""Shortcuts through a model's own forward pass change no result, even with dropout."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from small_models import word_tokenizer
from torch.nn import functional as F

from iaeval_captum.models import products


@pytest.fixture(autouse=True)
def onednn_for_every_product(monkeypatch):
    monkeypatch.setattr(products, "_PREFERS_ONEDNN", torch.backends.mkldnn.is_available())
    monkeypatch.setattr(products, "_LEAST_WORK", 1)


@pytest.mark.parametrize(
    ("name", "family", "unpadded", "words", "head"),
    [
        ("classification", "modernbert", True, True, False),
        ("classification", "deberta-v2", True, True, False),
        ("classification", "albert", True, True, False),
        ("classification", "gpt2", True, True, False),
        ("classification", "fnet", False, True, False),  # mixes padding into every token
        ("causal-lm", "gpt2", True, False, True),  # its head is its word embeddings
        ("causal-lm", "llama", True, True, True),
        ("causal-lm", "gemma2", True, False, False),  # caps its logits
        ("seq2seq", "t5", True, False, True),
        ("seq2seq", "bart", True, False, False),
    ],
)
def test_shortcuts_give_the_plain_paths_outputs(records, name, family, unpadded, words, head):
    data = records(name, family, dropout=0.1)
    quick, plain = (data.retrainer(tuned=tuned, weight_decay=5.0) for tuned in (True, False))
    assert list(map(bool, vars(quick._job.shortcuts).values())) == [unpadded, words, head]
    assert plain._job.shortcuts is None
    found, expected = (one.outputs([range(8), range(3, 9)], data.tests) for one in (quick, plain))
    assert np.abs(expected[0] - expected[1]).max() > 0.05
    np.testing.assert_allclose(found, expected, atol=2e-4)


def test_word_embeddings_that_also_serve_for_segments_train_whole(records):
    data = records("classification", "gpt2")
    quick, plain = (data.retrainer(tokenizer=word_tokenizer(), tuned=on) for on in (True, False))
    found, expected = (one.outputs([range(8)], data.tests) for one in (quick, plain))
    np.testing.assert_allclose(found, expected, atol=2e-4)


@pytest.mark.parametrize("lora", [None, 2])
def test_the_packed_pass_is_the_same_through_either_matrix_library(records, monkeypatch, lora):
    data = records("classification", "bert", dropout=0.1)
    quick = data.retrainer(lora=lora).outputs([range(14), range(9), range(1, 10)], data.tests)
    monkeypatch.setattr(products, "_PREFERS_ONEDNN", False)
    usual = data.retrainer(lora=lora).outputs([range(14), range(9), range(1, 10)], data.tests)
    np.testing.assert_allclose(quick, usual, atol=1e-4)


@settings(max_examples=20)
@given(st.integers(1, 300), st.integers(1, 40), st.integers(1, 40), st.booleans())
def test_a_linear_layer_has_torchs_values_and_gradients(rows, inputs, outputs, transposed):
    generator = torch.Generator().manual_seed(rows)
    shapes = (products.round_rows(rows), inputs), (outputs, inputs), (outputs,)
    values, weight, bias = (torch.randn(shape, generator=generator) for shape in shapes)
    weight = weight.T.contiguous().T if transposed else weight
    given = [tensor.requires_grad_() for tensor in (values, weight, bias)]
    found, expected = (
        (result := layer(*given), *torch.autograd.grad(result.sin().sum(), given))
        for layer in (products.linear, F.linear)
    )
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_loss_over_a_vocabulary_has_torchs_value_and_gradients(device):
    generator = torch.Generator().manual_seed(0)
    shapes = (2500, 5), (11, 5), (11,), (2500,)
    *given, shares = (torch.rand(shape, generator=generator).to(device) for shape in shapes)
    given = [tensor.requires_grad_() for tensor in given]
    targets = torch.randint(11, (2500,), generator=generator).to(device)
    losses = F.cross_entropy(F.linear(*given), targets, reduction="none")
    torch.testing.assert_close(products.token_losses(*given, targets), losses)
    found, expected = (
        (loss, *torch.autograd.grad(loss / 100, given))
        for loss in (products.vocabulary_loss(*given, targets, shares), losses @ shares)
    )
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-4)


def test_a_language_model_in_bf16_is_close_to_float32(records):
    data = records("causal-lm", "gpt_neox")
    exact, rounded = (
        data.retrainer(precision=precision).outputs([range(8)], data.tests)
        for precision in ("float32", "bf16")
    )
    assert 1e-5 < np.abs(rounded / exact - 1).max() < 0.02
