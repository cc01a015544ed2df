import json
from pathlib import Path

import numpy as np
import pytest
from pages import check_page
from small_models import BERT_TINY
from studies import QUICK, sample
from typer.testing import CliRunner

from iaeval_captum import InputError, Retrainer, checks, compare_studies, run_study
from iaeval_captum.cli import app
from iaeval_captum.data import read_corpus
from iaeval_captum.report.analyses import sections
from iaeval_captum.retraining.pretrained import TrainingOptions
from iaeval_captum.study.evaluations import ANALYSES
from iaeval_captum.study.source import draw

TRAIN, TEST = sample("train", 40), sample("test", 8)
HOSTILE = "=<img src=x>\x1b[2J[bold]|$\\frac$"
SCORES = np.random.default_rng(0).random((8, 40))
SMALL = QUICK | {"train": TRAIN, "test": TEST, "filter": False, "epochs": 1, "full_epochs": 2}
SMALL |= {"methods": {"gs": "gs", "rps": "rps", HOSTILE: SCORES}}
ASKED = [
    *("all", "removal:k=[1,8],tests=2", "reduction:k=2", "shortcut:fraction=0.9"),
    "sweep:sufficiency_k=[2,4],completeness_k=10,top_k=[4,8]",
]


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    return SMALL | {"cache": tmp_path_factory.mktemp("cache")}


@pytest.fixture(scope="module")
def plain(options, tmp_path_factory):
    return run_study(out=tmp_path_factory.mktemp("plain"), **options)


@pytest.fixture(scope="module")
def results(options, plain, tmp_path_factory):
    return run_study(analyses=ASKED, out=tmp_path_factory.mktemp("all"), **options)


def test_analyses_add_to_the_results_and_change_nothing_else(plain, results):
    assert "analyses" not in plain
    assert list(results["analyses"]) == list(ANALYSES)
    assert all(results[key] == plain[key] for key in set(plain) - {"plan", "seconds", "folder"})


def test_the_plan_counts_the_added_fine_tunes(plain, results):
    faithfulness, removal, reduction, planted = 4 * 2, 1 + 2 * 2 * 6, 2 * 3 + 3, 2
    assert results["plan"]["full_models"] == 1 + faithfulness + removal + reduction + planted
    assert results["plan"]["small_fine_tunes"] == plain["plan"]["small_fine_tunes"] + 4 * 6


def test_a_sweep_at_the_runs_own_sizes_gives_its_figures(results):
    sweep = results["analyses"]["sweep"]
    for step in (sweep["sufficiency_k"][1], sweep["completeness_k"][0], sweep["top_k"][0]):
        for name, figures in step["methods"].items():
            assert figures
            assert figures == {key: results["methods"][name][key] for key in figures}


def test_checks_of_a_score_matrix_are_the_plain_functions(results):
    analyses, rows = results["analyses"], results["test_examples"]["rows"]
    top = np.argsort(-SCORES[rows])
    distinct = analyses["cardinality"]["methods"][HOSTILE]["cardinality"]["mean"]
    assert distinct == pytest.approx(checks.cardinality(top[:, :10]))
    rates = checks.same_class_rates(top[:, :5], TRAIN[1], np.array(TEST[1])[rows])
    assert analyses["same_class"]["methods"][HOSTILE]["labelled"]["mean"] == rates.mean()
    assert analyses["same_class"]["methods"]["same_label"]["predicted"]["mean"] == 100


def test_the_exported_subset_trains_to_the_reported_accuracy(results):
    reduction = results["analyses"]["reduction"]
    rows = checks.reduced_set(np.argsort(-SCORES)[:, :2])
    assert reduction["subsets"][HOSTILE] == rows.tolist()
    file = Path(results["folder"], reduction["files"][2])
    subset = read_corpus(file, TEST).train
    assert subset.texts == [(TRAIN[0][row],) for row in rows]
    recipe = TrainingOptions(full_epochs=2).default_recipe(128, len(rows))
    trainer = Retrainer(BERT_TINY, subset.texts, subset.labels, new_head=True, **recipe)
    predicted = trainer.predict([range(len(rows))], TEST[0])[0].argmax(1)
    assert reduction["methods"][HOSTILE]["accuracy"]["mean"] == 100 * (predicted == TEST[1]).mean()


def test_removal_is_retraining_without_the_top_examples(results):
    recipe = TrainingOptions(full_epochs=2).default_recipe(128, 40)
    trainer = Retrainer(BERT_TINY, *TRAIN, new_head=True, **recipe)
    chosen, falls = draw("removal", 0).permutation(4)[:2], []
    for place in chosen:
        row = results["test_examples"]["rows"][place]
        test = {"text": TEST[0][row], "label": results["full_model"]["predicted"][0][place]}
        before, after = trainer.outputs([[], np.argsort(-SCORES[row])[:8]], [test], without=True)
        falls.append(before - after)
    step = results["analyses"]["removal"]["k"][1]
    assert step["size"] == 8
    assert step["methods"][HOSTILE]["fall"]["mean"] == pytest.approx(np.mean(falls), abs=1e-4)
    assert set(step["methods"]["signed_tfidf"]) == {"fall", "flipped"}


def test_pages_pass_in_a_browser_and_keep_text_as_text(browser, results, tmp_path):
    assert "=<img src=x>" in check_page(browser, Path(results["folder"], "report.html"))
    old = Path(__file__).parents[1] / "stored/run-1-seeds"
    compare_studies([results["folder"], old], out=tmp_path)
    text = check_page(browser, tmp_path / "report.html")
    assert "=<img src=x>" in text
    assert "did not measure faithfulness" in text


def test_checks_that_need_another_model_say_whom_they_leave_out(results):
    for name in ("mislabels", "shortcut", "randomisation"):
        assert "tied to one model" in results["analyses"][name]["skipped"][HOSTILE]
        assert HOSTILE not in results["analyses"][name]["methods"]
    mislabels = results["analyses"]["mislabels"]
    assert "same for every example" in mislabels["skipped"]["gs"]
    assert list(mislabels["methods"]) == ["rps", "iaeval audit", "training loss", "random"]


def test_large_gradients_lead_the_evidence_of_rps(results):
    shares = results["analyses"]["diagnosis"]["methods"]
    assert shares["rps"]["rps"]["mean"] > 2 * shares["random"]["rps"]["mean"]


def test_the_report_has_each_section_and_keeps_text_as_text(results):
    page = Path(results["folder"], "report.html").read_text(encoding="utf-8")
    headings = [section.title for section in sections(results)]
    assert len(headings) == len(ANALYSES)
    assert all(f"<h2>{heading}</h2>" in page for heading in headings)
    assert "<img src=x" not in page


def test_a_folder_keeps_its_analyses_until_its_inputs_change(options, plain, tmp_path):
    options = options | {"out": tmp_path, "requirements": "stability"}
    run_study(analyses="reduction:k=2", **options)
    again = run_study(analyses="same-class", **options)
    assert list(again["analyses"]) == ["reduction", "same_class"]
    with pytest.raises(InputError, match="other options"):
        run_study(analyses="reduction:k=3", **options)
    assert len(list(tmp_path.glob("subset-*"))) == 3
    assert "analyses" not in run_study(**options | {"test_size": 5, "overwrite": True})
    assert not list(tmp_path.glob("subset-*"))


def test_a_planted_shortcut_is_learnt_and_found(options, tmp_path):
    options = options | {"requirements": "stability", "methods": ["fs"], "full_epochs": 8}
    options |= {"train": sample("train", 120), "test": sample("test", 40), "test_size": 16}
    found = run_study(analyses="shortcut:fraction=0.7", out=tmp_path, **options)["analyses"]
    figures = found["shortcut"]["methods"]
    assert found["shortcut"]["misled"] > 0
    assert figures["fs"]["precision"]["mean"] > figures["random"]["precision"]["high"]


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ("lsd", "no analysis 'lsd'"),
        ("lds", "the requirement faithfulness"),
        ("removal:size=3", "no option 'size'"),
        ("removal:k=40", "at most 39"),
        ("removal:k=[]", "at least 1"),
        (["removal", "removal:k=4"], "twice"),
        ("mislabels:fraction=10", "be below 1"),
        ("reduction:targets=9", "at most 8"),
        ("sweep:top_k=[1,2.5]", "whole number"),
        ("sweep:sufficiency_k=4", "measure sufficiency"),
        ("shortcut:word=🦓", "cannot read"),
        ("shortcut:label=maybe", "the classes are 0, 1"),
    ],
)
def test_bad_requests_are_refused_before_any_work(asked, message):
    with pytest.raises(InputError, match=message):
        run_study(analyses=asked, dry_run=True, **SMALL | {"requirements": "stability"})


def test_runs_are_compared_side_by_side(plain, results, tmp_path):
    other = tmp_path / "other.json"
    other.write_text(json.dumps(plain | {"settings": plain["settings"] | {"base": HOSTILE}}))
    command = ["compare", results["folder"], str(other), "--out", str(tmp_path / "out")]
    done = CliRunner().invoke(app, command)
    assert done.exit_code == 0, done.output
    assert "\x1b" not in done.stdout
    saved = json.loads((tmp_path / "out/results.json").read_bytes())
    assert list(saved["runs"]) == [BERT_TINY, HOSTILE]
    figure = plain["methods"]["rps"]["cosine"]["mean"]
    assert (tmp_path / "out/tables.csv").read_text("utf-8").count(f"RPS,Cosine ↑,{figure},") == 2
    assert "<img src=x" not in (tmp_path / "out/report.html").read_text("utf-8")
    onto_a_run = CliRunner().invoke(app, [*command[:-1], results["folder"], "--overwrite"])
    assert "one of the compared runs" in onto_a_run.stderr
