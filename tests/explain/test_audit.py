import csv
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_models import WORDS, random_classifier, word_tokenizer
from studies import sample
from typer.testing import CliRunner

from iaeval_captum import InputError, audit_labels
from iaeval_captum.cli import app
from iaeval_captum.explain import audit
from iaeval_captum.explain.label_noise import suspicion
from iaeval_captum.explain.tfidf_judge import tfidf_logits, token_terms
from iaeval_captum.models.tokens import Tokens
from iaeval_captum.models.trained import TrainedModel, text_records

CONTENT = "text\tlabel\n=1+1 good\t1\nbook\t\nbad, dull\t0\nfine\t1\n"


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random_classifier(id2label={0: "no", 1: "yes"}).save_pretrained("model")
    word_tokenizer().save_pretrained("model")
    (tmp_path / "train.csv").write_text(CONTENT)
    start = ["audit", "--model", "model", "--train", "train.csv"]
    return lambda *arguments: CliRunner().invoke(app, [*start, *arguments])


def test_flipped_labels_rise_to_the_top_after_fine_tuning():
    texts, labels = sample("train", 400)
    flipped = np.arange(400) % 10 == 0
    results = audit_labels((texts, labels ^ flipped), full_epochs=3, show_progress=False)
    ranks = np.flatnonzero([flipped[example["index"]] for example in results["examples"]])
    assert np.median(ranks) < 130  # 200 by chance


@settings(max_examples=5)
@given(st.integers(2, 4), st.integers(0, 99))
def test_wording_finds_wrong_labels_that_the_model_cannot(classes, seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=200)
    texts = [(" ".join([WORDS[label], *rng.choice(WORDS[4:], 2)]),) for label in labels]
    labels[:10] = (labels[:10] + 1) % classes
    train = text_records(texts, labels)
    scores = suspicion(
        TrainedModel(random_classifier(classes=classes), word_tokenizer(), 16, train)
    )
    assert scores[:10].min() > np.quantile(scores[10:], 0.95)


def test_wording_that_tells_nothing_has_no_say():
    rng = np.random.default_rng(0)
    tokens = Tokens.from_rows(rng.integers(5000, size=(2000, 8)).tolist(), None)
    labels = rng.choice(3, 2000, p=[0.8, 0.1, 0.1])
    assert np.abs(tfidf_logits(token_terms(tokens), labels, 3)).mean() < 0.05


def test_many_classes_are_judged_by_their_neighbours():
    rng = np.random.default_rng(0)
    labels = np.arange(3000) % 500
    words = np.column_stack([labels, 500 + labels, rng.integers(1000, 2000, size=(3000, 3))])
    labels[:20] += 1
    logits = tfidf_logits(token_terms(Tokens.from_rows(words.tolist())), labels, 500)
    assert (logits.argmax(1) == words[:, 0]).all()


def test_two_audits_at_once_write_two_lists(command, tmp_path, monkeypatch):
    """The second runs from start to end while the first is at work."""
    judge = audit.label_noise

    def interrupted(*arguments):
        monkeypatch.setattr(audit, "label_noise", judge)
        with ThreadPoolExecutor() as pool:
            pool.submit(command).result()
        return judge(*arguments)

    monkeypatch.setattr(audit, "label_noise", interrupted)
    command()
    lists = sorted((tmp_path / "iaeval-results").iterdir())
    assert [path.name for path in lists] == ["audit-1.csv", "audit-2.csv"]
    assert all("suspicion" in path.read_text("utf-8") for path in lists)


def test_the_list_is_ranked_safe_and_in_the_files_own_terms(command, tmp_path):
    examples = json.loads(command("--out", "list.csv", "--json").stdout)["examples"]
    with (tmp_path / "list.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    scores = [float(row["suspicion"]) for row in rows]
    assert scores == sorted((example["suspicion"] for example in examples), reverse=True)
    assert {row["line"]: (row["text"], row["label"], row["alternative"]) for row in rows} == {
        "2": ("'=1+1 good", "1", "0"),
        "4": ("bad, dull", "0", "1"),
        "5": ("fine", "1", "0"),
    }


def test_a_reviewed_list_and_the_training_data_are_never_replaced_by_surprise(command, tmp_path):
    assert "bad, dull" in command().stdout
    reviewed = tmp_path / "iaeval-results" / "audit-1.csv"
    reviewed.write_text("checked")
    assert "audit-2.csv" in command().stdout
    assert "exists" in command("--out", str(reviewed)).stderr
    assert reviewed.read_text() == "checked"
    assert "is the training data" in command("--out", "train.csv", "--overwrite").stderr
    assert (tmp_path / "train.csv").read_text() == CONTENT
    command("--out", str(reviewed), "--overwrite")
    assert "suspicion" in reviewed.read_text(encoding="utf-8")


def test_one_class_is_refused():
    with pytest.raises(InputError, match="only one class"):
        audit_labels((["good", "fine"], [1, 1]))
