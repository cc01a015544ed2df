"""Words, the page, and Jupyter's tables."""

import json

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pages import check_page
from small_models import BERT_TINY
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoTokenizer, PreTrainedTokenizerFast
from typer.testing import CliRunner

from iaeval_captum import InputError, KernelInfluence, explain_predictions
from iaeval_captum.cli import app
from iaeval_captum.explain.words import token_parts, word_scores
from iaeval_captum.models.tasks import task_of
from iaeval_captum.models.trained import TrainedModel

MARKUP = "good </span><script>alert(1)</script><b>film</b> " + "x" * 200


@pytest.fixture(scope="module", params=[BERT_TINY, "openai-community/gpt2"])
def tokenizer(request):
    return AutoTokenizer.from_pretrained(request.param)


@given(st.lists(st.text("aé中😀 ,'Zq", min_size=1, max_size=20), min_size=1, max_size=2))
def test_words_are_pieces_of_the_text_and_keep_their_tokens_parts(tokenizer, texts):
    texts = [" ".join(text.split()) for text in texts]
    own = [tokenizer(text, add_special_tokens=False)["input_ids"] for text in texts]
    ids = [token for part in own for token in (7, *part)]
    words = word_scores(tokenizer, texts, ids, [100 if token == 7 else 1 for token in ids])
    assert sum(word["score"] for word in words) == sum(map(len, own))
    assert all(texts[w["text"]].startswith(w["word"], w["start"]) for w in words)
    assert "".join(word["word"] for word in words) == "".join(texts).replace(" ", "")


def test_words_are_apart_where_the_tokenizer_does_not_split_at_spaces():
    core = Tokenizer(models.BPE({"▁": 0, "a": 1, "b": 2, "▁a": 3}, [("▁", "a")]))
    core.pre_tokenizer = pre_tokenizers.Metaspace(split=False)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core)
    words = word_scores(tokenizer, ["ab b a"], [3, 2, 0, 2, 3], [1, 2, 4, 8, 16])
    assert [(word["word"], word["score"]) for word in words] == [("ab", 3), ("b", 12), ("a", 16)]


def test_a_position_that_writes_a_token_counts_for_that_token():
    example = {"input_ids": [5, 6, 7, 8], "labels": [-100, -100, 7, 8]}
    _, parts = token_parts(task_of(None, "causal-lm"), example, torch.tensor([1.0, 2, 4, 8]))
    assert parts == [1, 0, 2, 12]


def test_a_words_score_is_its_part_of_the_kernels(case):
    own = case("class")
    (found,) = explain_predictions("a good film", k=1, **own.options)["predictions"]
    trained, best = TrainedModel(own.model, own.tokenizer, 16, own.records), found["for"][0]
    (test,) = trained.predicted([{"text": "a good film"}])
    parts = KernelInfluence(own.model, trained.train_dataset).token_scores(test, best["index"])
    for words, tokens in zip((best["words"], best["test_words"]), parts, strict=True):
        assert [word["score"] for word in words] == pytest.approx(tokens[1:-1].tolist(), abs=1e-4)


def test_the_page_reads_on_a_phone_and_keeps_text_as_text(case, tmp_path, browser):
    own, page = case("class"), tmp_path / "page.html"
    rows = [*own.records, {"text": MARKUP, "label": 1}]
    (tmp_path / "train.jsonl").write_text("\n".join(map(json.dumps, rows)))
    flags = [*own.flags[:2], "--train", str(tmp_path / "train.jsonl"), "--html", str(page)]
    assert f"Wrote {page}" in CliRunner().invoke(app, ["explain", MARKUP, *flags]).stdout
    assert check_page(browser, page).count(MARKUP) == 2
    assert "<script" not in page.read_text("utf-8") and 'style="--size' in page.read_text("utf-8")
    with pytest.raises(InputError, match=r"exists\. Choose another html="):
        explain_predictions("a film", html=page, **own.options)


def test_jupyter_gets_tables_and_json_gets_a_plain_dict(case):
    results = explain_predictions([MARKUP] * 11, words=1, **case("class").options)
    shown = results._repr_html_()
    assert shown.count("<table") == 20 and "first 10 of 11" in shown and "<script" not in shown
    assert json.loads(json.dumps(results)) == results
    assert ["words" in found["for"][0] for found in results["predictions"][:2]] == [True, False]
