"""The verdict on real retraining, the controls, every task, and code that changes."""

import importlib
import random
import sys
from functools import partial

import numpy as np
import pytest
from interruptions import Chains, save_base, save_language_model
from small_models import WORDS
from studies import QUICK

from iaeval_captum import InputError, Retrainer, read_study, run_study
from iaeval_captum.data import read_records
from iaeval_captum.measures.faithfulness import stratified_subsets
from iaeval_captum.models.tasks import IGNORED, task_of
from iaeval_captum.plugins import code
from iaeval_captum.plugins.discovery import registry
from iaeval_captum.study.controls import Controls
from iaeval_captum.study.evaluations.faithfulness import label_strata
from iaeval_captum.study.source import Source

RECIPE = {"epochs": 20, "learning_rate": 2e-3, "batch_size": 32}


def sentences(count, seed):
    rng = random.Random(seed)
    return [rng.choices(WORDS, k=rng.randint(2, 6)) for _ in range(count)]


def classified(count, seed, classes=2):
    words = sentences(count, seed)
    return [" ".join(own) for own in words], [WORDS.index(own[0]) % classes for own in words]


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return save_base(tmp_path_factory.mktemp("base"))


@pytest.fixture
def study(base, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    usual = {"train": classified(24, 0), "test": classified(30, 1), "base": base, "subsets": 4}
    usual |= {key: QUICK[key] for key in ("language", "seeds", "workers", "show_progress")}
    usual |= {f"full_{key}": value for key, value in RECIPE.items()} | {"filter": False}
    return lambda **options: run_study(**usual | {"requirements": "faithfulness"} | options)


@pytest.mark.parametrize(("seed", "classes"), [(0, 2), (5, 3)])
def test_an_oracle_is_recommended_no_fake_is_and_more_methods_cost_no_fine_tune(
    study, base, monkeypatch, seed, classes
):
    (texts, labels), test = classified(24, seed, classes), classified(30, seed + 1, classes)
    tests, study = test[0], partial(study, train=(texts, labels), test=test, seed=seed)
    trainer = Retrainer(base, texts, labels, schedule="linear", new_head=True, **RECIPE)
    model = trainer.fit()
    predicted = trainer.predict([range(24)], tests)[0].argmax(1)
    subsets = stratified_subsets(labels, 80, seed=123)
    records = [{"text": text, "label": int(y)} for text, y in zip(tests, predicted, strict=True)]
    outputs, masks = trainer.outputs(subsets, records), np.eye(24)[subsets].sum(1)
    oracle = np.linalg.lstsq(masks - masks.mean(0), outputs - outputs.mean(0), rcond=1e-6)[0].T
    match, rng = np.equal(predicted[:, None], labels) - 0.5, np.random.default_rng(0)
    fakes = {
        "label": match,
        "label and length": match * [len(text.split()) for text in texts],
        "fixed": np.tile(rng.random(24), (30, 1)),
        "noise": rng.random((30, 24)),
        "negative": -oracle,
    }
    found = study(model=model, methods=fakes, subsets=30)
    assert found["verdict"]["recommended"] == []
    assert found["methods"]["label"]["lds"] == {"mean": 0, "low": 0, "high": 0}

    made, start = [], Retrainer.__init__
    monkeypatch.setattr(
        Retrainer, "__init__", lambda own, *a, **k: (made.append(own), start(own, *a, **k))[1]
    )
    found = study(model=model, methods=fakes | {"oracle": oracle}, subsets=30)
    assert found["verdict"]["recommended"] == ["oracle"]
    assert found["verdict"]["summary"][0].startswith("Use oracle")
    assert [own.fine_tunes for own in made if own.recipe.epochs == RECIPE["epochs"]] == [0, 0]
    assert "<td" in found._repr_html_()


def test_a_model_of_unknown_recipe_is_not_retrained_by_a_guess(study, base):
    model = Retrainer(base, *classified(24, 0), **RECIPE).fit()
    del model.config.iaeval_training
    options = {f"full_{key}": None for key in RECIPE} | {"model": model, "methods": ["gs"]}
    with pytest.raises(InputError, match="no recipe"):
        study(**options)
    small = {"encoder": base, "parser": Chains(), "test_size": 2, "pieces": 2, "epochs": 1}
    found = study(**options, **small, requirements=None)
    assert "lds" not in found["methods"]["gs"]
    assert found["verdict"]["reasons"] == ["not_measured"]
    assert "no recipe" in found["verdict"]["summary"][2]


def rows(kind, count, seed):
    def row(words):
        text, marks = " ".join(words), [WORDS.index(word) % 3 for word in words]
        return {
            "multi-label": {"text": text, "labels": ["abc"[mark] for mark in set(marks[:2])]},
            "regression": {"text": text, "label": float(np.mean(marks)) + 0.01},
            "token-classification": {
                "tokens": words,
                "tags": [("O", "B-X", "B-Y")[m] for m in marks],
            },
            "causal-lm": {"prompt": text, "completion": f" {words[0]} {words[-1]}"},
        }[kind]

    return list(map(row, sentences(count, seed)))


@pytest.mark.parametrize(
    ("task", "left_out"),
    [
        ("multi-label", set()),
        ("token-classification", set()),
        ("regression", {"sufficiency", "completeness"}),
        ("causal-lm", {"sufficiency", "completeness"}),
    ],
)
def test_each_task_gets_the_requirements_that_have_a_meaning(study, base, tmp_path, task, left_out):
    found = study(
        train=rows(task, 20, 0),
        test=rows(task, 2, 1),
        base=save_language_model(tmp_path / "lm") if task == "causal-lm" else base,
        task=task if task == "multi-label" else None,
        analyses=["removal:k=2", "suspects:count=2", "randomisation"],
        **{"requirements": None, "encoder": base, "parser": Chains(), "filter": True},
        **{"pieces": 1, "epochs": 1, "full_epochs": 1, "methods": ["kernel"], "seeds": 2},
    )
    assert found["task"]["name"] == task
    assert set(found["left_out"]) == left_out
    assert {"lds", "overlap", "cosine"} <= set(found["methods"]["kernel"])
    assert ("sufficiency" in found["methods"]["kernel"]) == (not left_out)
    assert ("same_label" in found["methods"]) == (task != "causal-lm")
    removal = found["analyses"]["removal"]["k"][0]["methods"]["kernel"]
    assert ("flipped" in removal) == (not left_out)
    assert removal["fall"]["mean"] != 0
    assert "LABEL_" not in str(found["examples"])


def test_a_requirement_with_no_meaning_is_refused_where_it_is_named(study):
    data = {"train": rows("regression", 20, 0), "test": rows("regression", 2, 1)}
    with pytest.raises(InputError, match=r"Cannot measure sufficiency\. The task regression"):
        study(**data, requirements="sufficiency")


def source_of(task, data):
    task = task_of(None, task)
    train = read_records(data, task.data)
    return Source.of("", task, train, train, None, 0)


@pytest.mark.parametrize("task", ["multi-label", "regression", "token-classification"])
def test_halves_even_out_the_labels_of_every_task(task):
    source = source_of(task, rows(task, 400, 0))
    if task == "token-classification":
        tags = [record["tags"] for record in source.train.records]
        usual = np.bincount(np.concatenate(tags)).argmax()
        amounts = np.array([np.not_equal(own, usual).sum() for own in tags])
    else:
        amounts = source.train_labels.reshape(400, -1)[:, 0]
    even, plain = (stratified_subsets(strata, 40) for strata in (label_strata(source), 400))
    assert amounts[even].sum(1).std() < 0.6 * amounts[plain].sum(1).std()
    assert 200 <= even.shape[1] <= 210


def controls(task, data):
    return Controls(source_of(task, data), word_overlap=True)


def test_same_label_puts_the_predicted_class_first_in_a_new_order_each_time():
    labels = np.arange(60) % 3
    own = controls("classification", (["a film"] * 60, labels))
    first, second = (np.argsort(-row) for row in own.scores("same_label", [(), ()], [2, 2], 0))
    assert set(labels[first[:20]]) == set(labels[second[:20]]) == {2}
    assert first.tolist() != second.tolist()


def test_same_label_reads_the_explained_tag():
    data = [{"tokens": ["a", "b"], "tags": tags} for tags in (["O", "O"], ["B-X", "O"])] * 10
    own = controls("token-classification", data)
    tag = read_records(data, "tags").names.index("B-X")
    (scores,) = own.scores("same_label", [()], [[IGNORED, tag]], 0)
    assert scores == pytest.approx([0, 1] * 10)


def test_word_overlap_counts_against_other_labels_in_any_script():
    own = controls(
        "classification", (["好电影", "好电影", "bad film", "dull"] * 5, [1, 0, 1, 1] * 5)
    )
    chinese, english = own.scores("signed_tfidf", [("电影",), ("Film",)], [1, 1], 0)
    assert chinese[0] == -chinese[1] > 0 == chinese[2]
    assert english[2] > 0 == english[3]


PLUGIN = """
from iaeval_captum import GradientSimilarity
from iaeval_captum.plugins import hookimpl

class Mine:
    def __init__(self, model, train_dataset):
        self.inner = GradientSimilarity(model, train_dataset)

    def influence(self, inputs):
        return {sign} * self.inner.influence(inputs)

@hookimpl
def register_influence_methods(register):
    register("mine", Mine)
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs or replaces a plugin, which is then imported as a new process would import it."""
    info = tmp_path / "site/mine.dist-info"
    info.mkdir(parents=True)
    monkeypatch.syspath_prepend(info.parent)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        sys.modules.pop("mine", None)
        registry.cache_clear()
        code._source.cache_clear()
        importlib.invalidate_caches()

    def install(sign, version):
        (info.parent / "mine.py").write_text(PLUGIN.format(sign=sign))
        (info / "METADATA").write_text(f"Name: mine\nVersion: {version}\n")
        (info / "entry_points.txt").write_text("[iaeval_captum]\nmine = mine\n")
        forget()

    yield install
    forget()


def test_an_edited_plugin_is_refused_the_old_folder_or_replaces_all_of_it(study, install, tmp_path):
    options = {"methods": ["mine"], "out": tmp_path / "out", "test_size": 2, "full_epochs": 2}
    install(sign=1, version="1.0")
    old = study(analyses="cardinality", **options)
    install(sign=1, version="1.0")
    assert len(study(analyses="same_class", **options)["analyses"]) == 2
    for version in "1.0", "2.0":
        install(sign=-1, version=version)
        with pytest.raises(InputError, match="overwrite"):
            study(**options)
    assert read_study(options["out"])["methods"] == old["methods"]
    new = study(overwrite=True, **options)
    assert "analyses" not in read_study(options["out"])
    assert new["methods"]["mine"]["lds"]["mean"] == -old["methods"]["mine"]["lds"]["mean"] != 0


def test_a_model_whose_classes_are_the_other_way_round_is_refused_until_they_are_named(study, base):
    texts, labels = classified(60, 0)
    model = Retrainer(base, texts, labels, **RECIPE | {"epochs": 40}).fit()
    options = {"model": model, "methods": ["gs"], "test_size": 2, "full_epochs": 1}
    right = study(train=(texts, labels), test=(texts, labels), **options)
    swapped = dict.fromkeys(["train", "test"], (texts, [1 - label for label in labels]))
    with pytest.raises(InputError, match=r"another order.* labels=.*1.*0"):
        study(**swapped, **options)
    assert study(**swapped, **options, labels=["1", "0"])["methods"] == right["methods"]
