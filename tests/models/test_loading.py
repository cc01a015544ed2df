"""Loading models and tokenizers, and the forms that texts come in."""

import json

import numpy as np
import pytest
import torch
from small_models import random_classifier
from transformers.utils import logging

from iaeval_captum import InputError
from iaeval_captum.models.loading import load_tokenizer, load_trained, seeded
from iaeval_captum.text.examples import as_texts


def test_a_bare_encoder_is_not_a_trained_classifier(tmp_path):
    random_classifier().bert.save_pretrained(tmp_path)
    with pytest.raises(InputError, match=r"not a fine-tuned classifier: it has no classifier\."):
        load_trained(tmp_path)


def test_a_folder_with_no_tokenizer_is_refused(tmp_path):
    random_classifier().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="Save the tokenizer beside the model"):
        load_tokenizer(tmp_path)


def test_a_damaged_model_is_named_and_logging_comes_back(tmp_path):
    random_classifier().save_pretrained(tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    before = logging.get_verbosity(), logging.is_progress_bar_enabled()
    with pytest.raises(InputError, match=f"Cannot load the model .*{tmp_path.name}"):
        load_trained(tmp_path)
    assert (logging.get_verbosity(), logging.is_progress_bar_enabled()) == before


def test_a_model_that_needs_its_own_code_is_refused(tmp_path):
    classes = {"AutoConfig": "own.Config", "AutoModelForSequenceClassification": "own.Model"}
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    with pytest.raises(InputError, match="custom code"):
        load_trained(tmp_path)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_seeded_blocks_repeat_and_leave_no_trace(device):
    def draw(seed):
        with seeded(seed, torch.device(device)):
            return torch.rand(3, device=device).tolist()

    with seeded(5, torch.device(device)):
        assert draw(1) == draw(1) != draw(2)
        assert torch.rand(3, device=device).tolist() == draw(5)


@pytest.mark.parametrize("form", [list, iter, np.array])
def test_texts_and_pairs_become_tuples(form):
    assert as_texts(form(["a", ""]), "texts") == [("a",), ("",)]
    assert as_texts(form([["a", "b"], ("c", "d")]), "texts") == [("a", "b"), ("c", "d")]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ("one", "not one string"),
        (None, "not a NoneType"),
        ({"text": ["a"]}, "not a dict"),
        ({"a", "b"}, "not a set"),
        ([], "texts is empty"),
        (["a", float("nan")], r"texts\[1\] must be a string"),
        ([("a", "b", "c")], r"texts\[0\] must be a string or a pair"),
        (["a", ("b", "c")], r"texts\[1\]: single texts and pairs"),
    ],
)
def test_other_forms_of_text_are_refused(texts, message):
    with pytest.raises(InputError, match=message):
        as_texts(texts, "texts")


def test_a_table_is_not_read_as_its_column_names():
    import pandas as pd

    table = pd.DataFrame({"text": ["a", "b"]})
    assert as_texts(table["text"], "texts") == [("a",), ("b",)]
    with pytest.raises(InputError, match="not a DataFrame"):
        as_texts(table, "texts")


@pytest.mark.parametrize(
    ("capital", "stated", "expected"),
    [("Good", None, ["Good"]), ("Good", True, ["good"]), ("[unused1]", None, ["good"])],
)
def test_a_cased_vocabulary_is_lowered_only_if_its_folder_says_so(
    tmp_path, capital, stated, expected
):
    random_classifier().config.save_pretrained(tmp_path)
    (tmp_path / "vocab.txt").write_text(f"[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\ngood\n{capital}\n")
    if stated:
        (tmp_path / "tokenizer_config.json").write_text('{"do_lower_case": true}')
    assert load_tokenizer(tmp_path).tokenize("Good") == expected
