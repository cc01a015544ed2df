"""What a subset's result depends on, and what a Retrainer refuses."""

import copy
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from transformers import BertForMaskedLM

from iaeval_captum import InputError

SUBSET = [3, 1, 4, 15, 9, 2, 6, 5, 8, 7]
both_paths = pytest.mark.parametrize("tuned", [True, False])


@pytest.fixture(scope="module")
def data(task):
    return task()


@pytest.fixture(scope="module")
def retrainer(data):
    return data.retrainer(epochs=1)


@settings(max_examples=15)
@given(st.lists(st.integers(0, 21), min_size=1, max_size=12), st.randoms())
def test_order_indices_and_history_do_not_matter(data, retrainer, subset, random):
    shuffled = random.sample(subset, len(subset))
    alone = data.retrainer(
        texts=[data.texts[row] for row in shuffled],
        labels=[data.labels[row] for row in shuffled],
        epochs=1,
    )
    assert_array_equal(
        retrainer.predict([SUBSET, subset], data.tests)[1],
        alone.predict([range(len(subset))], data.tests)[0],
    )


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@both_paths
def test_earlier_fine_tunes_and_the_global_seed_do_not_matter(data, tuned, device):
    retrainer = data.retrainer(tuned=tuned, device=device)
    with torch.random.fork_rng():
        torch.manual_seed(1)
        first = retrainer.predict([SUBSET], data.tests)[0]
        retrainer.fit([20, 21]).classifier.weight.data.zero_()
        torch.manual_seed(2)
        second = retrainer.predict([[0, 11], SUBSET[::-1]], data.tests)[1]
    assert_allclose(first, second, rtol=0, atol=0 if device == "cpu" else 1e-5)


@both_paths
@pytest.mark.parametrize(
    "mode", [torch.no_grad, torch.inference_mode, partial(torch.autocast, "cpu")]
)
def test_the_callers_torch_modes_do_not_matter(data, mode, tuned):
    expected = data.retrainer(tuned=tuned).predict([SUBSET], data.tests)
    with mode():
        assert_array_equal(data.retrainer(tuned=tuned).predict([SUBSET], data.tests), expected)


@both_paths
def test_the_seed_drives_dropout(task, tuned):
    def gap(data):  # one example, so that the shuffle plays no part
        runs = [data.retrainer(tuned=tuned, seed=s).predict([[0]], data.tests) for s in (0, 1)]
        return np.abs(runs[0] - runs[1]).max()

    assert gap(task(dropout=0.0)) == 0
    assert gap(task(dropout=0.3)) > 1e-3


@both_paths
def test_the_callers_model_and_generator_are_untouched(task, tuned):
    data = task()
    data.model.bfloat16()
    before, config = copy.deepcopy(data.model.state_dict()), data.model.config.to_dict()
    state = torch.get_rng_state()
    assert data.retrainer(tuned=tuned, new_head=True).fit().dtype == torch.float32
    torch.testing.assert_close(data.model.state_dict(), before, atol=0, rtol=0)
    assert data.model.config.to_dict() == config
    assert not data.model.training
    assert all(weight.grad is None for weight in data.model.parameters())
    assert torch.equal(torch.get_rng_state(), state)


def test_subsets_with_the_same_content_train_once(data):
    retrainer = data.retrainer(texts=["good", "bad", "GOOD ", "good"], labels=[1, 0, 1, 0])
    result = retrainer.predict([[0, 1], [1, 0], [2, 1], [3, 1], [0, 0, 1]], data.tests)
    assert retrainer.fine_tunes == 3
    assert result.shape == (5, 9, 2)
    assert [np.array_equal(row, result[0]) for row in result] == [True, True, True, False, False]


@both_paths
def test_paired_predictions_are_the_diagonal(data, tuned):
    retrainer, subsets = data.retrainer(tuned=tuned), [SUBSET, [0, 1], SUBSET]
    paired = retrainer.predict_paired(subsets, data.tests[:3])
    assert retrainer.fine_tunes == 2
    assert_allclose(paired, retrainer.predict(subsets, data.tests[:3]).diagonal().T, atol=1e-6)


def test_arrays_tensors_and_generators_are_accepted(data):
    expected = data.retrainer(learning_rate=2**-9).predict([SUBSET], data.tests)
    retrainer = data.retrainer(
        texts=np.array(data.texts),
        labels=torch.tensor(data.labels),
        seed=np.int64(0),
        learning_rate=np.float32(2**-9),
        max_length=np.int64(128),
    )
    assert_array_equal(retrainer.predict(torch.tensor([SUBSET]), iter(data.tests)), expected)


@pytest.mark.parametrize(("family", "limit"), [("bert", 10), ("roberta", 9), ("gpt2", 10)])
def test_long_texts_are_cut_to_the_models_positions(task, family, limit):
    retrainer = task(family, max_position_embeddings=10).retrainer()
    assert retrainer.max_length == limit
    long, cut = retrainer.predict([SUBSET], ["good " * 50, "good " * (limit - 2)])[0]
    assert_allclose(long, cut, atol=1e-6)


def test_a_decoder_with_no_pad_token_borrows_the_tokenizers(task):
    data = task("gpt2")
    expected = data.retrainer().predict([SUBSET], data.tests)
    data.model.config.pad_token_id = None
    assert_array_equal(data.retrainer().predict([SUBSET], data.tests), expected)


@both_paths
def test_distilbert_ignores_segment_ids(task, data, tuned):
    retrainers = [
        task("distilbert", pairs=True).retrainer(tuned=tuned, **options)
        for options in ({}, {"tokenizer": data.tokenizer})
    ]
    assert_array_equal(*(one.predict([[0]], [("good", "bad")]) for one in retrainers))


def test_progress_goes_to_standard_error(data, retrainer, capsys):
    retrainer.predict([[0], [0], [1]], data.tests, show_progress=True)
    output = capsys.readouterr()
    assert "2/2" in output.err
    assert not output.out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": [0, 1]}, "22 texts but 2 labels"),
        ({"labels": [0] * 21 + [-1]}, r"labels\[21\] is -1"),
        ({"labels": [0] * 21 + [2]}, r"labels\[21\] is 2; it must be from 0 to 1"),
        ({"labels": [0.5] * 22}, "labels must be a list of whole numbers"),
        ({"labels": ["yes"] * 22}, "labels must be a list of whole numbers"),
        ({"texts": ["good"] * 21 + [None]}, r"texts\[21\] must be a string"),
        ({"num_classes": 0}, "num_classes must be"),
        ({"num_classes": 3}, "has 2 classes, the labels have 3"),
        ({"max_length": 2}, "max_length must be"),
        ({"epochs": 0}, "epochs must be"),
        ({"device": "abacus"}, "device 'abacus'"),
        ({"tokenizer": None}, "pass its tokenizer"),
        ({"base_model": torch.nn.Linear(2, 2)}, "not a Linear"),
    ],
)
def test_bad_settings_are_refused(data, options, message):
    with pytest.raises(InputError, match=message):
        data.retrainer(**options)


def test_models_that_cannot_learn_classes_are_refused(task, data):
    for model, message in [
        (data.model.bert, "not a BertModel"),
        (BertForMaskedLM(data.model.config), "BertForMaskedLM that does not give 2 logits"),
        (task(classes=1).model, "at least 2"),
        (task().model.requires_grad_(False), "is frozen"),
    ]:
        with pytest.raises(InputError, match=message):
            data.retrainer(base_model=model)


@pytest.mark.parametrize(
    ("subsets", "tests", "message"),
    [
        ([], ["good"], "subsets is empty"),
        ([[0], []], ["good"], r"subsets\[1\] must be"),
        ([0, 1], ["good"], r"subsets\[0\] must be"),
        ([[True, False]], ["good"], r"subsets\[0\] must be"),
        ([[0, [1, 2]]], ["good"], r"subsets\[0\] must be"),
        ([[0], [1, 22]], ["good"], r"subsets\[1\]\[1\] is 22"),
        ([[-1]], ["good"], r"subsets\[0\]\[0\] is -1"),
        ([[0]], [], "test_texts is empty"),
        ([[0]], "good", "not one string"),
        ([[0]], [("good", "bad")], "both be pairs"),
    ],
)
def test_bad_requests_are_refused_before_training(retrainer, subsets, tests, message):
    before = retrainer.fine_tunes
    with pytest.raises(InputError, match=message):
        retrainer.predict(subsets, tests)
    assert retrainer.fine_tunes == before


def test_paired_requests_need_one_text_a_subset(retrainer):
    with pytest.raises(InputError, match="2 subsets but 1 test texts"):
        retrainer.predict_paired([[0], [1]], ["good"])


def test_ids_that_the_model_lacks_are_refused(task, data):
    wider = task()
    wider.tokenizer.add_tokens(["novel"])
    retrainer = wider.retrainer(texts=["good", "bad", "a novel"], labels=[0, 1, 0])
    with pytest.raises(InputError, match=r"^texts\[2\] has token id 17"):
        retrainer.predict([[0], [0, 2]], ["good"])
    with pytest.raises(InputError, match=r"test_texts\[1\] has token id 17"):
        retrainer.predict([[0]], ["good", "novel"])
    assert retrainer.fine_tunes == 0
    with pytest.raises(InputError, match=r"texts\[0\] has segment id 1"):
        task("roberta", pairs=True, type_vocab_size=1).retrainer(tokenizer=data.tokenizer)


def test_a_text_with_no_tokens_is_refused(task):
    data = task("gpt2")
    data.tokenizer.backend_tokenizer.post_processor = None
    with pytest.raises(InputError, match=r"test_texts\[1\] has no tokens"):
        data.retrainer().predict([[0]], ["good", ""])


@both_paths
def test_divergence_stops_the_work_at_once(data, tuned):
    retrainer = data.retrainer(learning_rate=1e30, tuned=tuned)
    with pytest.raises(InputError, match="diverged"):
        retrainer.predict([SUBSET, [0, 1]], data.tests)
    assert retrainer.fine_tunes == 0
    with pytest.raises(InputError, match="diverged"):
        retrainer.fit()


def test_training_compiles_no_kernel_for_each_batch_shape(task, capfd):
    def uses_onednn(work):
        with torch.backends.mkldnn.verbose(torch.backends.mkldnn.VERBOSE_ON):
            work()
        return "eltwise" in capfd.readouterr().out

    if not torch.backends.mkldnn.is_available() or not uses_onednn(
        lambda: torch.nn.functional.gelu(torch.ones(3, 4))
    ):
        pytest.skip("GELU does not go to oneDNN here")
    data = task()
    retrainer = data.retrainer(device="cpu", batch_size=4)
    assert not uses_onednn(lambda: retrainer.predict([range(8)], data.tests))
