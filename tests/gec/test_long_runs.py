"""GEC scores in the cache, and on workers."""

import os
import random
import shutil

import numpy as np
import pytest
import torch
from interruptions import corrections, save_language_model, stored
from small_models import random_classifier, word_tokenizer
from typer.testing import CliRunner

from iaeval_captum import InputError, attribute_edits, plugins
from iaeval_captum.cli import app
from iaeval_captum.gec.attribution import scores
from iaeval_captum.gec.attribution.spread import _Scoring
from iaeval_captum.gec.corpus import from_texts
from iaeval_captum.gec.metrics.base import Scorer
from iaeval_captum.gec.metrics.impara import Impara
from iaeval_captum.gec.metrics.ppl import Perplexity
from iaeval_captum.gec.metrics.some import Some
from iaeval_captum.gec.run import run_gec
from iaeval_captum.runtime.cache import Shelf
from iaeval_captum.runtime.workers import payload

SOURCES, CORRECTIONS = corrections(6)


class Lengths:
    def __init__(self, stated="lengths 1"):
        self.seen, self.stated = [], stated

    def identity(self):
        return self.stated

    def score(self, sources, hypotheses, references=None):
        self.seen += hypotheses
        return [len(text) ** 0.5 for text in hypotheses]


def values(metric, sources=SOURCES, **options):
    results = attribute_edits(sources, CORRECTIONS, metric, **options)
    return [value for result in results for value in result.attributions]


def save_regressor(folder, seed=0):
    random_classifier(classes=1, seed=seed).save_pretrained(folder)
    word_tokenizer().save_pretrained(folder)
    return folder


@pytest.mark.parametrize("seed", range(3))
def test_an_interrupted_job_resumes_with_the_same_values(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(scores, "CHUNK", 32)
    metric = Perplexity(save_language_model(tmp_path / "lm"))
    expected = values(metric, cache=tmp_path / "whole")
    left, put = iter(range(random.Random(seed).randint(1, 4))), Shelf.put

    def interrupted(*arguments):
        if next(left, None) is None:
            raise KeyboardInterrupt
        put(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Shelf, "put", interrupted)
        values(metric, cache=tmp_path / "cut")
    assert stored(tmp_path / "cut")
    assert values(Perplexity(tmp_path / "lm"), cache=tmp_path / "cut") == expected
    assert stored(tmp_path / "cut") == stored(tmp_path / "whole")


def test_a_system_more_scores_only_its_new_texts(tmp_path):
    def run(systems, cache=tmp_path):
        metric, corpus = Lengths(), from_texts("t", SOURCES, systems, [])
        return run_gec(corpus, metric, save=False, cache=cache), sorted(metric.seen)

    both = {"a": CORRECTIONS, "b": [f"{text} film" for text in CORRECTIONS]}
    (_, first), (results, second) = run({"a": CORRECTIONS}), run(both)
    assert second and (results, sorted(first + second)) == run(both, cache=False)
    assert run(both) == (results, [])


def test_other_sources_references_or_identities_are_scored_anew(tmp_path):
    values(Lengths(), cache=tmp_path)
    for metric, options in [
        (Lengths("lengths 2"), {}),
        (Lengths(), {"references": [["a"]] * len(SOURCES)}),
        (Lengths(), {"references": [["b"]] * len(SOURCES)}),
        (Lengths(), {"sources": [f"{text} film" for text in SOURCES]}),
    ]:
        values(metric, cache=tmp_path, **options)
        assert set(CORRECTIONS) <= set(metric.seen)


def test_a_metric_that_states_no_identity_of_its_own_is_never_cached(tmp_path):
    class Heir(Lengths):
        pass

    for metric in Heir(), Lengths(None), Lengths().score:
        values(metric, cache=tmp_path)
    assert not any(tmp_path.iterdir())
    with pytest.raises(InputError, match="must give a string"):
        values(Lengths(3), cache=tmp_path)


def test_ppl_is_known_by_its_weights_and_tokenizer_and_not_by_its_name(tmp_path):
    def known(folder=tmp_path / "lm"):
        metric = Perplexity(folder)
        before = metric.identity()
        metric.score(SOURCES, SOURCES)
        assert metric.identity() == before
        return before

    first = known(save_language_model(tmp_path / "lm"))
    assert known(shutil.copytree(tmp_path / "lm", tmp_path / "copy")) == first
    word_tokenizer(do_lower_case=False).save_pretrained(tmp_path / "lm")
    assert len({first, known(), known(save_language_model(tmp_path / "lm", seed=1))}) == 3


def test_impara_and_some_are_known_by_every_model_and_option(tmp_path):
    one, two = save_regressor(tmp_path / "grammer"), save_regressor(tmp_path / "fluency", 1)
    save_regressor(tmp_path / "meaning")
    metrics = [Impara(one, one), Impara(one, two), Impara(two, one), Impara(one, one, 0.5)]
    metrics += [Impara(one, one, max_length=9), Some(tmp_path), Some(tmp_path, 9)]
    known = [Scorer(metric).identity() for metric in metrics]
    save_regressor(tmp_path / "meaning", 2)
    assert None not in known and len({*known, Scorer(Some(tmp_path)).identity()}) == 8
    assert Scorer(Impara(one, one)).identity() == known[0]


def test_only_the_model_free_metrics_of_gec_metrics_are_cached():
    pytest.importorskip("gec_metrics")
    metrics = [plugins.gec_metric(name, n=n) for name in ("gleu", "green") for n in (3, 4, 4)]
    assert len({metric.identity() for metric in metrics}) == 4
    metrics[0].name = "bertscore"
    assert metrics[0].identity() is None


def test_results_of_other_weights_under_one_name_are_not_overwritten(tmp_path):
    arguments = ["gec", SOURCES[0], CORRECTIONS[0], "--metric", f"ppl:model={tmp_path / 'lm'}"]
    arguments += ["--out", str(tmp_path / "out"), "--cache", str(tmp_path / "cache")]
    save_language_model(tmp_path / "lm")
    assert CliRunner().invoke(app, [*arguments, "--no-cache"]).exit_code == 0
    assert not (tmp_path / "cache").exists()
    assert CliRunner().invoke(app, arguments).exit_code == 0
    assert stored(tmp_path / "cache")
    save_language_model(tmp_path / "lm", seed=1)
    assert "--overwrite" in CliRunner().invoke(app, arguments).stderr


@pytest.mark.parametrize(
    ("home", "away"),
    [
        ("cpu", "cpu"),
        pytest.param("cpu", "cuda", marks=pytest.mark.gpu),
        pytest.param("cuda", "cpu", marks=pytest.mark.gpu),
        pytest.param("cuda", "cuda", marks=pytest.mark.gpu),
    ],
)
def test_a_metric_travels_without_its_files(tmp_path, home, away):
    regressor = save_regressor(tmp_path / "regressor")
    metrics = [
        Perplexity(save_language_model(tmp_path / "lm"), home),
        Impara(regressor, regressor, 0, device=home),
    ]
    shutil.rmtree(tmp_path)
    for metric in metrics:
        expected = metric.score(SOURCES, CORRECTIONS)
        score = payload.start(payload.pack(_Scoring(Scorer(metric))), torch.device(away))
        np.testing.assert_allclose(score((SOURCES, CORRECTIONS, None)), expected, rtol=1e-4)


def test_processes_give_the_values_of_one(tmp_path, monkeypatch):
    monkeypatch.setattr(scores, "CHUNK", 4)

    def lengths(sources, hypotheses):
        (tmp_path / str(os.getpid())).touch()
        return [len(text) ** 0.5 for text in hypotheses]

    assert values(lengths, workers=2) == values(lengths)
    assert len(list(tmp_path.iterdir())) == 3
