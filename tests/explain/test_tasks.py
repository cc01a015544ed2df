"""Explanations and audits of every kind of model."""

import csv
import json

import numpy as np
import pytest
import torch
from small_models import WORDS, random_classifier, word_tokenizer
from transformers import AutoModelForMultipleChoice
from typer.testing import CliRunner

from iaeval_captum import InputError, Retrainer, audit_labels, explain_predictions
from iaeval_captum.cli import app
from iaeval_captum.models.tasks import Task

RECIPE = {"full_epochs": 3, "full_learning_rate": 5e-3, "full_batch_size": 16, "workers": 1}


def first(case, texts, **options):
    return explain_predictions(texts, **case.options | options)["predictions"][0]


def test_the_command_finds_a_planted_copy_first_with_no_further_option(each_case, tmp_path):
    (tmp_path / "test.jsonl").write_text(json.dumps(each_case.records[each_case.planted]))
    command = ["explain", "--test", str(tmp_path / "test.jsonl"), *each_case.flags]
    results = json.loads(
        CliRunner().invoke(app, [*command, "--json"], catch_exceptions=False).stdout
    )
    assert (results["task"], results["method"]) == (each_case.task, "kernel")
    (prediction,) = results["predictions"]
    best = prediction["for"][0]
    assert (best["row"], best["text"]) == (each_case.planted + 1, prediction["text"])
    assert all(example["score"] < 0 for example in prediction["against"])
    written = " ".join(best["text"]).split()
    assert [word["word"] for word in best["words"]] == written
    assert [word["word"] for word in best["test_words"]] == written
    assert "Words that matter" in CliRunner().invoke(app, command).stdout


@pytest.mark.parametrize("kind", ["completion", "lora", "seq2seq", "chat"])
def test_with_no_completion_the_greedy_one_is_explained(case, kind):
    own, prompt = case(kind), "the film was good"
    text = f"[CLS] {prompt} [SEP] [MASK]" if kind == "chat" else prompt
    ids = own.tokenizer(text, add_special_tokens=kind != "chat", return_tensors="pt")["input_ids"]
    written = own.model.generate(
        input_ids=ids, max_new_tokens=64, output_logits=True, return_dict_in_generate=True
    )
    new = written.sequences[0, -len(written.logits) :]
    likelihood = torch.cat(written.logits).log_softmax(1).gather(1, new[:, None]).sum()
    found = first(own, prompt, words=0)
    greedy = own.tokenizer.decode(new, skip_special_tokens=True) or own.tokenizer.decode(new)
    assert found["text"] == [prompt, greedy] and found["predicted"] == greedy
    assert found["output"] == pytest.approx(likelihood.item(), abs=1e-3)


@pytest.mark.parametrize(
    ("kind", "text", "target", "explained"),
    [
        ("class", "a good film", "0", "0"),
        ("labels", "a good film", "bad", "bad"),
        ("tags", "a good film", "film", "film: THING"),
        ("tags", "a good film", 0, "a: O"),
        ("completion", ("a good film", " dull book"), "book", "book"),
        ("seq2seq", ("a good film", "dull book"), "dull", "dull"),
    ],
)
def test_a_target_chooses_what_is_explained(case, kind, text, target, explained):
    found = first(case(kind), [text], target=target, words=0)
    assert found["explained"] == explained
    assert found["for"] != first(case(kind), [text], words=0)["for"]


def test_a_rows_own_target_goes_before_the_option(case):
    queries = [{"text": "a good film", "target": "film"}, {"text": "a good film"}]
    results = explain_predictions(queries, target="bad", **case("labels").options)
    assert [found["explained"] for found in results["predictions"]] == ["film", "bad"]
    assert results["predictions"][0]["predicted"] == ["good", "film"]


class Choice(Task):
    architecture = "ForMultipleChoice"

    def encode(self, tokenizer, record, max_length):
        pairs = [record["question"]] * len(record["choices"]), record["choices"]
        example = dict(tokenizer(*pairs, truncation=True, max_length=max_length))
        return example | ({"labels": record["label"]} if "label" in record else {})


def test_a_task_of_ones_own_is_explained_and_audited():
    rng = np.random.default_rng(0)
    model = AutoModelForMultipleChoice.from_config(random_classifier().config).eval()
    train = []
    for words in (rng.choice(WORDS, 5, replace=False).tolist() for _ in range(30)):
        record = {"question": " ".join(words[:3]), "choices": words[3:]}
        logits = Choice().logits_of(model, Choice().encode(word_tokenizer(), record, 16))
        train.append(record | {"label": int(logits.argmax())})
    options = {"train": train, "model": model, "tokenizer": word_tokenizer(), "task": Choice}
    (found,) = explain_predictions([train[7]], **options)["predictions"]
    assert (found["for"][0]["index"], found["label"]) == (7, train[7]["label"])
    assert max(e["suspicion"] for e in audit_labels(**options)["examples"]) < np.log(2)

    with pytest.raises(InputError, match=r"index 0: .* needs the column 'choices'"):
        explain_predictions([{"question": "a film"}], **options)
    with pytest.raises(InputError, match="no known task"):
        explain_predictions("a film", train=train, model=model.bert)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        (
            "completion",
            {"texts": [("a " * 40, " film")], "max_length": 16},
            "index 0.*leaves nothing",
        ),
        ("chat", {"texts": "a " * 40, "max_length": 16}, "index 0.*leaves nothing"),
        ("completion", {"texts": [("a", " film")], "target": "book"}, "not in the completion"),
        ("completion", {"texts": "a", "train": [{"text": "a", "label": 0}]}, "needs prompts"),
        ("tags", {"texts": "a film", "train": [{"prompt": "a", "completion": "b"}]}, "tag"),
        ("class", {"texts": "a film", "target": "maybe"}, "not among"),
        ("class", {"texts": "a film", "verify": True}, "needs base="),
    ],
)
def test_unsuitable_input_is_refused(case, kind, options, message):
    with pytest.raises(InputError, match=message):
        explain_predictions(**case(kind).options | options)


def test_a_method_that_does_not_suit_the_task_is_refused_before_training(case, monkeypatch):
    own = case("completion")
    monkeypatch.setattr(Retrainer, "__init__", lambda *_, **__: pytest.fail("training began"))
    with pytest.raises(InputError, match=r"cannot score a causal-lm model.*Use kernel"):
        explain_predictions("a film", train=own.records, base=own.base, method="gs")


@pytest.mark.parametrize(
    ("kind", "count"), [("tags", 15), ("completion", 13), ("chat", 11), ("seq2seq", 15)]
)
def test_cut_examples_of_every_task_are_counted(case, kind, count):
    own = case(kind)
    train = [*own.records, own.record_of(["good"] * count)]
    notes = audit_labels(**own.options | {"train": train, "max_length": 16})["notes"]
    assert "1 of 41 training examples are cut to the limit of 16 tokens." in notes


def test_every_task_is_verified_with_an_ensemble(each_case):
    options = {"base": each_case.base, "verify": True, "ensemble": 1, "k": 2, "words": 0}
    found = first(each_case, [each_case.records[3]], **options, **RECIPE | {"full_epochs": 1})
    check = found["verification"]
    assert check["removed"] == 2 and check["fall"] != 0
    assert len({check["fall"], *check["random_falls"]}) > 2


@pytest.mark.parametrize(("kind", "key"), [("tags", "tags"), ("labels", "label")])
def test_tags_and_labels_in_another_order_are_refused(case, kind, key):
    own, order = case(kind), [0, 2, 1]
    train = [
        r | {key: [order[t] for t in r[key]] if kind == "tags" else [r[key][n] for n in order]}
        for r in own.records
    ]
    with pytest.raises(InputError, match=r"another order.*labels="):
        audit_labels(**own.options | {"train": train})


def spoiled(record, other):
    """The record with the target of another that differs."""
    if "messages" in record:
        return {"messages": [record["messages"][0], {"role": "assistant", "content": "a a a"}]}
    if "completion" in record:
        return record | {"completion": " a a a"}
    if "tags" in record:
        return record | {"tags": [*record["tags"][:3], (record["tags"][3] + 1) % 3]}
    return record | {"label": np.subtract(other, record["label"]).tolist()}


def test_an_audit_puts_a_spoiled_example_on_top(each_case, tmp_path):
    train = list(each_case.records)
    train[9] = spoiled(train[9], 5.5 if each_case.task == "regression" else 1)
    options = each_case.options | {"train": train, "out": tmp_path / "list.csv"}
    results = audit_labels(**options)
    examples = results["examples"]
    assert 9 in [
        example["index"] for example in examples[: 1 + 5 * hasattr(each_case.model, "peft_config")]
    ]
    with options["out"].open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [int(row["index"]) for row in rows] == [example["index"] for example in examples]
    assert examples[0]["text"][0] in rows[0].values()
    assert examples[0]["text"][0] in results._repr_html_()
    if "tags" in train[9]:
        word, right = train[9]["tokens"][3], each_case.records[9]["tags"][3]
        assert (rows[0]["word"], rows[0]["alternative"]) == (word, str(right))


@pytest.mark.parametrize(
    ("kind", "task"),
    [("tags", "token-classification"), ("number", "regression"), ("seq2seq", "seq2seq")],
)
def test_with_no_model_the_data_and_the_base_give_the_task(case, kind, task):
    own = case(kind)
    named = [
        r | {"tags": [own.model.config.id2label[t] for t in r["tags"]]} if "tags" in r else r
        for r in own.records
    ]
    results = explain_predictions("a good film", train=named, base=own.base, **RECIPE)
    assert results["task"] == task
    if kind == "tags":
        assert results["predictions"][0]["explained"] in ("good: VIEW", "film: THING")
