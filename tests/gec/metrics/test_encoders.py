"""`impara` and `some` against plain implementations, on small models of the authors' form."""

import pickle

import numpy as np
import pytest
import torch
from small_models import random_classifier, word_tokenizer
from stand_in import StandIn

from iaeval_captum import InputError, attribute_edits, plugins
from iaeval_captum.gec.metrics import encoders
from iaeval_captum.gec.metrics.base import Scorer
from iaeval_captum.models import inference

LONG = "the film is not very good the book is very dull a film"
SOURCES = ["the film is bad"] * 4 + ["a book", "", LONG, "good"]
TEXTS = ["the film is bad", "the film was bad", "dull", "", "a good book", "fine", "the film", LONG]
CUT = 12
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def save(model, folder):
    model.save_pretrained(folder)
    word_tokenizer().save_pretrained(folder)
    return model


def save_in_the_old_format(model, folder):
    model.config.save_pretrained(folder)
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    vocabulary = word_tokenizer().get_vocab()
    (folder / "vocab.txt").write_text("\n".join(sorted(vocabulary, key=vocabulary.get)))
    return model


@torch.no_grad()
def run(model, *texts):
    columns = ([text] for text in texts)
    return model(**word_tokenizer()(*columns, truncation=True, max_length=CUT, return_tensors="pt"))


@pytest.fixture
def impara(tmp_path):
    quality = save(random_classifier(classes=1), tmp_path / "qe")
    encoder = save(random_classifier(seed=1).bert, tmp_path / "se")
    paths = {"quality_model": tmp_path / "qe", "similarity_model": tmp_path / "se"}
    return quality, encoder, {**paths, "max_length": CUT}


@pytest.fixture
def some(tmp_path):
    return [
        save_in_the_old_format(random_classifier(classes=1, seed=seed), tmp_path / name)
        for seed, name in enumerate(["grammer", "fluency", "meaning"])
    ]


@pytest.mark.parametrize("device", DEVICES)
def test_impara_equals_the_plain_formula(impara, device):
    quality, encoder, options = impara
    expected = []
    for pair in zip(SOURCES, TEXTS, strict=True):
        means = [run(encoder, text).last_hidden_state.mean(1) for text in pair]
        is_close = torch.cosine_similarity(*means).item() >= 0.9
        expected.append(is_close * run(quality, pair[1]).logits.sigmoid().item())
    assert 1 < np.count_nonzero(expected) < len(expected)
    metric = plugins.gec_metric("impara", device=device, **options)
    np.testing.assert_allclose(metric.score(SOURCES, TEXTS), expected, atol=1e-5)
    unlike = expected.index(0)
    assert metric.score([SOURCES[unlike]], [TEXTS[unlike]]).tolist() == [0]


def test_impara_encodes_each_source_once(impara, monkeypatch):
    counts, mean_states = [], encoders.mean_states

    def counting(model, tokens):
        counts.append(len(tokens))
        return mean_states(model, tokens)

    monkeypatch.setattr(encoders, "mean_states", counting)
    plugins.gec_metric("impara", **impara[2]).score(SOURCES, TEXTS)
    assert counts == [len({*SOURCES, *TEXTS})]


def test_impara_tells_which_hypotheses_it_cuts(impara):
    scorer = Scorer(plugins.gec_metric("impara", **impara[2]))
    fits, over = "a " * (CUT - 2), "a " * (CUT - 1)
    assert scorer.truncated([fits, fits, over], [fits, over, fits]) == [False, True, False]


@pytest.mark.parametrize("device", DEVICES)
def test_some_equals_the_plain_formula(some, tmp_path, device):
    def rescaled(model, *texts):
        return (run(model, *texts).logits.item() - 1) / 3

    grammar, fluency, meaning = some
    expected = [
        0.55 * rescaled(grammar, h) + 0.43 * rescaled(fluency, h) + 0.02 * rescaled(meaning, s, h)
        for s, h in zip(SOURCES, TEXTS, strict=True)
    ]
    metric = plugins.gec_metric("some", weights=tmp_path, max_length=CUT, device=device)
    np.testing.assert_allclose(metric.score(SOURCES, TEXTS), expected, atol=1e-5)


def test_a_gpu_is_waited_for_once_for_each_model(some, impara, tmp_path, monkeypatch):
    monkeypatch.setattr(inference, "batch_budget", lambda device: 2 * CUT)
    for name, options in ("some", {"weights": tmp_path}), ("impara", impara[2] | {"threshold": -1}):
        metric = plugins.gec_metric(name, **options)
        with StandIn() as gpu:
            metric.move_to(gpu.device)
            metric.score(SOURCES, TEXTS)
        assert len(gpu.waits) == {"some": 3, "impara": 2}[name]


def test_an_edit_past_the_cut_of_some_is_marked(some, tmp_path):
    metric = plugins.gec_metric("some", weights=tmp_path, max_length=CUT)
    with pytest.warns(UserWarning, match="stops reading"):
        (result,) = attribute_edits([f"bad {LONG} bad"], [f"good {LONG} good"], metric)
    assert list(result.past_cut) == [False, True]


def test_some_reads_case_unless_its_folder_says_otherwise(some, tmp_path):
    texts = ["the film"] * 2, ["the film", "The film"]
    cased = plugins.gec_metric("some", weights=tmp_path)
    assert len(set(cased.score(*texts))) == 2
    assert len(set(pickle.loads(pickle.dumps(cased)).score(*texts))) == 2
    (tmp_path / "fluency/tokenizer_config.json").write_text('{"do_lower_case": true}')
    uncased = plugins.gec_metric("some", weights=tmp_path)
    assert len(set(uncased.score(*texts))) == 1 and uncased.identity() != cased.identity()


def test_some_says_where_its_weights_go(tmp_path):
    with pytest.raises(InputError, match=r"no folder .*grammer.*some:weights=FOLDER"):
        plugins.gec_metric("some", weights=tmp_path)


def test_an_untrained_or_many_output_quality_model_is_refused(impara, tmp_path):
    save(random_classifier(classes=3), tmp_path / "three")
    for folder, message in ("se", "not a trained regressor"), ("three", "has 3 outputs"):
        with pytest.raises(InputError, match=message):
            plugins.gec_metric("impara", **{**impara[2], "quality_model": tmp_path / folder})


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"max_length": 513}, "positions for 512"),
        ({"max_length": 2}, "max_length must be"),
        ({"threshold": 90}, "threshold is a cosine"),
    ],
)
def test_impossible_settings_are_refused(impara, option, message):
    with pytest.raises(InputError, match=message):
        plugins.gec_metric("impara", **{**impara[2], **option})
