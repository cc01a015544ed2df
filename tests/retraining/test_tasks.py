"""Every task trains as in a textbook loop: whole, with LoRA, and without some examples."""

import copy
import json
from functools import partial

import numpy as np
import peft
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from transformers import AutoModelForMultipleChoice

from iaeval_captum import InputError, Retrainer
from iaeval_captum.models.loading import load_model, seeded
from iaeval_captum.models.tasks import Task
from iaeval_captum.models.tasks.sequences import Classification
from iaeval_captum.retraining import fit_all, training_of
from iaeval_captum.retraining.examples import content_of

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
TASKS = [
    ("classification", "bert"),
    ("multi-label", "electra"),
    ("regression", "distilbert"),
    ("token-classification", "bert"),
    ("token-classification", "modernbert"),
    ("causal-lm", "gpt2"),
    ("causal-lm", "gpt_neox"),
    ("seq2seq", "t5"),
]
REMOVED = [1, 4, 5, 12]


def stock_inputs(data, rows):
    examples = [data.task.encode(data.tokenizer, row, 128) for row in rows]
    return data.task.collate(examples, 0)


@torch.no_grad()
def outputs(data, model):
    """One example at a time, so with no padding."""
    batches = [stock_inputs(data, [test]) for test in data.tests]
    model = model.cpu().eval()
    return [data.task.outputs(model(**batch).logits, batch["labels"]).item() for batch in batches]


def textbook(data, retrainer, removed=()):
    """The stock model's own loss on what is left of each batch, and torch's AdamW."""
    model = copy.deepcopy(retrainer._job.model).cpu().train()
    encoded = retrainer._encoder.training(data.train, range(len(data.train)))
    order = np.array(sorted(range(len(encoded)), key=lambda row: content_of(encoded[row])))
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=retrainer.recipe.weight_decay)
    for places, rate in retrainer.recipe.steps(len(order)):
        whole = stock_inputs(data, [data.train[row] for row in order[places]])
        rows = [data.train[row] for row in order[places] if row not in removed]
        left = stock_inputs(data, rows) if rows else whole
        share = data.task.weights(left["labels"]).sum() / data.task.weights(whole["labels"]).sum()
        (model(**left).loss * share * bool(rows)).backward()
        optimiser.param_groups[0]["lr"] = rate
        optimiser.step()
        optimiser.zero_grad()
    return model


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("lora", [None, 4])
@pytest.mark.parametrize(("name", "family"), TASKS)
def test_each_task_agrees_with_a_textbook_loop(records, name, family, lora, device):
    data = records(name, family)
    retrainer = data.retrainer(lora=lora, device=device, learning_rate=5e-3 if lora else 1e-3)
    assert retrainer.task.name == name
    assert retrainer.tuned == (family in ("bert", "electra", "distilbert"))
    expected = [outputs(data, textbook(data, retrainer, removed)) for removed in ([], REMOVED)]
    assert np.abs(np.diff(expected, axis=0)).max() > 0.02
    found = retrainer.outputs([[], REMOVED], data.tests, without=True)
    assert_allclose(found, expected, atol=5e-4)
    fitted = retrainer.fit(REMOVED, without=True)
    assert isinstance(fitted, peft.PeftModel if lora else type(data.model))
    assert_allclose(outputs(data, fitted), expected[1], atol=5e-4)


@pytest.mark.parametrize(("name", "family"), [TASKS[0], TASKS[3], ("classification", "gpt2")])
def test_with_dropout_a_removal_is_the_only_change(records, name, family):
    """If the removed example's label plays no part, nothing else has moved with it."""
    data = records(name, family, dropout=0.2)
    # Its label would decide its place among examples with the same text.
    unique = {"text": "film " * 9, "label": 0, "tokens": ["film"] * 9, "tags": [0] * 9}
    data.train[3] = {key: unique[key] for key in data.train[3]}
    retrainer = data.retrainer()
    whole, removed = retrainer.outputs([[], [3]], data.tests, without=True)
    assert_allclose(whole, outputs(data, retrainer.fit()), atol=1e-4)
    assert_allclose(whole, retrainer.outputs([range(14)], data.tests)[0], atol=1e-4)
    assert np.abs(whole - removed).max() > 0.01
    key = data.task.target_key
    data.train[3] = data.train[3] | {key: ((np.array(data.train[3][key]) + 1) % 3).tolist()}
    again = data.retrainer().outputs([[], [3]], data.tests, without=True)
    assert np.abs(again[0] - whole).max() > 0.01
    assert_array_equal(again[1], removed)


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_a_removal_keeps_the_dropout_masks_of_the_full_model(records, family):
    """An example that has no loss is removed with no effect at all."""
    data = records("multi-label", family, dropout=0.3)
    data.train[2] = data.train[2] | {"label": [-100] * 3}
    retrainer = data.retrainer(task="multi-label", group_size=1)
    assert_array_equal(*retrainer.outputs([[], [2]], data.tests, without=True))
    assert retrainer.fine_tunes == 2


def test_removing_one_of_two_copies_leaves_the_other(records):
    data = records(*TASKS[0])
    retrainer = data.retrainer(texts=[*data.train, data.train[0]])
    one, other, twice, both = retrainer.outputs(
        [[0], [14], [0, 0], [0, 14]], data.tests, without=True
    )
    assert retrainer.fine_tunes == 2
    assert_array_equal([one, one], [other, twice])
    assert np.abs(one - both).max() > 1e-3


def test_outputs_are_log_odds_that_do_not_saturate(records):
    data = records(*TASKS[0])
    texts, labels = ([test[key] for test in data.tests] for key in ("text", "label"))
    retrainer = data.retrainer()
    chances = retrainer.predict([[0, 1]], texts)[0, range(5), labels]
    found = retrainer.outputs([[0, 1]] * 5, data.tests, paired=True)
    assert_allclose(found[:, 0], np.log(chances / (1 - chances)), atol=1e-5)
    data.model.classifier.weight.data *= 1000
    assert 100 < np.abs(data.retrainer().outputs([[0, 1]], data.tests)).max() < np.inf


def test_a_target_chooses_among_the_records_own_tags(records):
    data = records(*TASKS[3])
    whole = {"tokens": ["good", "film"], "tags": [2, 1]}
    encoded = data.task.encode(data.tokenizer, whole, 128)
    tests = [whole | {"target": 0}, whole | {"target": "film"}, whole, encoded]
    first, second, both, again = data.retrainer().outputs([[0, 1]], tests)[0]
    assert first + second == pytest.approx(both, abs=1e-5)
    assert again == pytest.approx(both, abs=1e-5)


LORA = peft.LoraConfig(r=2, lora_dropout=0.1)


@pytest.mark.parametrize(
    ("name", "family", "lora"),
    [(*TASKS[n], None) for n in (0, 2, 5)] + [(*TASKS[n], LORA) for n in (0, 3, 5, 7)],
)
def test_a_saved_model_says_how_to_train_it_again(records, tmp_path, name, family, lora):
    data = records(name, family, dropout=0.1)
    base = data.model if data.task.target_key == "completion" else data.model.base_model
    for part in (base, data.tokenizer):
        part.save_pretrained(tmp_path / "base")
    fitted = Retrainer(tmp_path / "base", data.train, epochs=1, seed=3, lora=lora).fit()
    fitted.save_pretrained(tmp_path / "fitted")
    model = load_model(tmp_path / "fitted")
    training = json.loads(json.dumps(training_of(model)))
    assert (training["task"], training["examples"]) == (name, 14)
    again = Retrainer(training["base"], data.train, **training["options"]).fit()
    assert_allclose(outputs(data, again), outputs(data, model), atol=1e-4)
    for weight in model.parameters():
        weight.data += 1e-4
    assert training_of(model) is None
    assert training_of(data.model) is None


def test_a_language_model_keeps_its_head(records):
    data = records("causal-lm", "gpt_neox")
    found = (data.retrainer(new_head=new).outputs([[0]], data.tests) for new in (True, False))
    assert_array_equal(*found)


class Choice(Task):
    architecture = "ForMultipleChoice"

    def encode(self, tokenizer, record, max_length):
        return {**tokenizer(record["choices"]), "labels": record["label"]}


def choices(records, dropout=0.0):
    """The inputs of these examples have the shape (choices, tokens)."""
    data = records(*TASKS[0], dropout=dropout)
    with seeded(0):
        data.model = AutoModelForMultipleChoice.from_config(data.model.config)
    data.task = Choice()
    data.train, data.tests = (
        [{"choices": [row["text"], "a dull book"], "label": row["label"] % 2} for row in rows]
        for rows in (data.train, data.tests)
    )
    data.retrainer = partial(data.retrainer, base_model=data.model, texts=data.train, task=Choice)
    return data


@pytest.mark.parametrize("lora", [None, 4])
def test_a_users_task_trains_like_any_other(records, tmp_path, lora):
    data = choices(records)
    data.model.base_model.save_pretrained(tmp_path)
    retrainer = data.retrainer(base_model=tmp_path, lora=lora, learning_rate=5e-3 if lora else 1e-3)
    expected = [outputs(data, textbook(data, retrainer, removed)) for removed in ([], REMOVED)]
    assert np.abs(np.diff(expected, axis=0)).max() > 0.02
    assert_allclose(retrainer.outputs([[], REMOVED], data.tests, without=True), expected, atol=5e-4)
    assert_allclose(outputs(data, retrainer.fit()), expected[0], atol=5e-4)


class Doubled(Classification):
    def losses(self, logits, labels):
        return super().losses(2 * logits, labels)


def test_the_cache_tells_tasks_adapters_labels_and_removals_apart(records, tmp_path):
    data = records(*TASKS[0])

    def fine_tunes(subset=(0,), tests=data.tests, without=True, **options):
        retrainer = data.retrainer(cache=tmp_path, epochs=1, **options)
        retrainer.outputs([subset], tests, without=without)
        retrainer.fit(subset, without=without)
        return retrainer.fine_tunes

    relabelled = [row | {"label": 2 - row["label"]} for row in data.train]
    changes = [{}, {"subset": [1]}, {"without": False}, {"lora": 2}, {"lora": 3}]
    changes += [{"lora": peft.LoraConfig(r=2, lora_alpha=1)}, {"texts": relabelled}]
    changes += [{"tuned": False}, {"task": Doubled}]
    assert [fine_tunes(**change) for change in changes] == [2] * len(changes)
    assert [fine_tunes(**change) for change in changes] == [0] * len(changes)
    assert fine_tunes(tests=[row | {"label": 0} for row in data.tests]) == 1
    for path in tmp_path.rglob("*.safetensors"):
        path.write_bytes(path.read_bytes()[:-4] + b"\1\2\3\4")
    assert fine_tunes() == 1


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {"processes": False, "n_workers": 1, "dashboard_address": None}
    with distributed.Client(**options, threads_per_worker=torch.get_num_threads()) as client:
        yield client


@pytest.mark.parametrize("place", [0, 1, 2, 3, 5, 7, None])
def test_a_cluster_and_the_cache_give_each_tasks_outputs(records, client, tmp_path, place):
    data = choices(records, 0.1) if place is None else records(*TASKS[place], dropout=0.1)
    ways = {}, {"scheduler": client, "cache": tmp_path}, {"cache": tmp_path}
    retrainers = [data.retrainer(epochs=1, **options) for options in ways]
    here, *others = (one.outputs([[0], [1]], data.tests, without=True) for one in retrainers)
    assert_array_equal(others, [here, here])
    assert [one.fine_tunes for one in retrainers] == [2, 2, 0]


@pytest.mark.parametrize(("name", "family"), [TASKS[3], TASKS[5]])
def test_a_cluster_gives_the_models_of_this_process(records, client, name, family):
    data = records(name, family, dropout=0.1)
    here, there = (
        [data.retrainer(lora=2, epochs=1, seed=seed, scheduler=where) for seed in (0, 1)]
        for where in (None, client)
    )
    expected = [one.fit() for one in here] + [here[0].fit([0]), here[0].fit([1, 2])]
    found = fit_all(there) + there[0].fit_each([[0], [1, 2]])
    assert_array_equal(*([outputs(data, model) for model in own] for own in (found, expected)))


@pytest.mark.parametrize(
    ("place", "row", "message"),
    [
        (3, {"tokens": ["good"], "tags": [0, 1]}, r"texts\[14\] must have one of its tags"),
        (3, {"tokens": ["good"], "tags": [3]}, r"texts\[14\]\['tags'\]\[0\] is 3"),
        (1, {"text": "good", "label": [1, 0]}, r"texts\[14\] has the label \[1.0, 0.0\]"),
        (2, {"text": "good"}, r"texts\[14\] has no 'label'"),
        (5, {"prompt": "good " * 200, "completion": "film"}, r"texts\[14\]: The limit of 128"),
        (5, {"prompt": "good"}, r"texts\[14\] has no 'completion'"),
        (7, {"completion": "good"}, r"texts\[14\] has no 'prompt'"),
        (7, "good", r"texts\[14\] must be a dict"),
    ],
)
def test_a_record_that_does_not_suit_the_task_is_named(records, place, row, message):
    data = records(*TASKS[place])
    with pytest.raises(InputError, match=message):
        data.retrainer(texts=[*data.train, row], task=data.task).fit()


def test_requests_that_do_not_suit_the_task_are_refused(records, tmp_path):
    data = records(*TASKS[5])
    with pytest.raises(InputError, match="no class probabilities"):
        data.retrainer().predict([[0]], ["good"])
    with pytest.raises(InputError, match=r"tests\[0\] has no 'completion'"):
        data.retrainer().outputs([[0]], [{"prompt": "good"}])
    with pytest.raises(InputError, match="lora"):
        data.retrainer(lora=0)
    with pytest.raises(InputError, match="is not a causal language model"):
        data.retrainer(base_model=records(*TASKS[0]).model)
