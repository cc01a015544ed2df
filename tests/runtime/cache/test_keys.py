"""Nothing is reused after a change to anything that determines it."""

import psutil
import pytest
import torch
from sentence_transformers import SentenceTransformer
from small_models import WORDS, random_classifier, word_tokenizer

from iaeval_captum import FeatureSimilarity, InputError, Retrainer
from iaeval_captum.explain.scoring import feature_store
from iaeval_captum.models.embedding import Embedder
from iaeval_captum.models.trained import TrainedModel, text_records
from iaeval_captum.runtime.cache import Cache, folder
from iaeval_captum.text.pieces import tokenizer_identity

TEXTS = ["good film", "bad book", "very fine", "the film is not very good the book is very dull"]
LABELS = [1, 0, 1, 0]


def changed(change):
    model = random_classifier()
    change(model)
    return model


def fine_tunes(cache, tests=("a film",), **changes):
    arguments = {"base_model": random_classifier(), "texts": TEXTS, "labels": LABELS, "epochs": 1}
    arguments |= {"tokenizer": word_tokenizer(), "cache": cache, "workers": 1}
    retrainer = Retrainer(**arguments | changes)
    retrainer.predict([range(4)], tests)
    retrainer.fit()
    return retrainer.fine_tunes


def test_a_fine_tune_is_reused_only_when_nothing_has_changed(tmp_path):
    assert fine_tunes(tmp_path) == 2
    assert fine_tunes(tmp_path, texts=TEXTS[::-1], labels=LABELS[::-1]) == 0
    assert fine_tunes(tmp_path, tests=["a book"]) == 1
    for changes in [
        {"texts": ["good book", *TEXTS[1:]]},
        {"labels": [1, 0, 1, 1]},
        {"base_model": changed(lambda model: model.bert.pooler.dense.bias.data[0].add_(1e-6))},
        {"base_model": random_classifier(hidden_dropout_prob=0.2)},
        {"base_model": changed(lambda model: setattr(model.dropout, "p", 0.3))},
        {"base_model": changed(lambda model: model.bert.pooler.requires_grad_(False))},
        {"base_model": random_classifier(num_attention_heads=4)},
        {"epochs": 2},
        {"learning_rate": 1e-3},
        {"batch_size": 2},
        {"seed": 1},
        {"weight_decay": 0.1},
        {"schedule": "linear"},
        {"precision": "bf16"},
        {"max_length": 8},
    ]:
        assert fine_tunes(tmp_path, **changes) == 2, changes


def test_a_model_with_code_of_its_own_is_not_cached(tmp_path):
    model = changed(lambda model: model.dropout.register_forward_hook(lambda *_: None))
    assert fine_tunes(tmp_path, base_model=model) == 2
    assert not any(tmp_path.iterdir())


def store(cache, model, texts=TEXTS):
    train = text_records([(text,) for text in texts], LABELS)
    return feature_store(TrainedModel(model, word_tokenizer(), 16, train, cache=cache))


def test_features_are_mapped_from_a_file_of_their_own_model_and_data(tmp_path):

    batch = word_tokenizer()(["a film"], return_tensors="pt")
    cases = [(0, TEXTS), (0, TEXTS), (1, TEXTS), (0, TEXTS[::-1])]
    for seed, texts in cases:
        model = random_classifier(seed=seed)
        cached, plain = store(tmp_path, model, texts), store(None, model, texts)
        scores = [FeatureSimilarity(model, each).influence(batch) for each in (cached, plain)]
        assert torch.equal(*scores)
    assert len(list(tmp_path.rglob("*.features.npy"))) == 3
    address = cached.training(None).features.data_ptr()
    (path,) = (
        region.path
        for region in psutil.Process().memory_maps(grouped=False)
        if address in range(*(int(end, 16) for end in region.addr.split("-")))
    )
    assert path.endswith(".features.npy")


def test_a_tokenizer_is_known_by_its_rules_and_not_by_its_past():
    used = word_tokenizer()
    used(WORDS, truncation=True, max_length=4, padding=True)
    assert tokenizer_identity(used) == tokenizer_identity(word_tokenizer())
    used.add_tokens(["new"])
    others = [word_tokenizer(do_lower_case=False), word_tokenizer(truncation_side="left"), used]
    assert len(set(map(tokenizer_identity, [word_tokenizer(), *others]))) == 4


def test_an_encoder_is_known_by_its_configuration_and_the_width_asked_for(tmp_path):
    def known(name, truncate_dim=None, **config):
        random_classifier(**config).bert.save_pretrained(tmp_path / name)
        word_tokenizer().save_pretrained(tmp_path / name)
        model = SentenceTransformer(str(tmp_path / name), truncate_dim=truncate_dim, device="cpu")
        return Embedder(model, torch.device("cpu")).identity

    assert known("a") == known("b")
    assert len({known("a"), known("c", truncate_dim=8), known("d", num_attention_heads=4)}) == 3


def test_another_release_gets_other_places(tmp_path, monkeypatch):
    before = Cache.of(tmp_path).path("models", 1)
    releases = folder.software() | {"torch": "0"}
    monkeypatch.setattr(folder, "software", lambda: releases)
    assert Cache.of(tmp_path).path("models", 1) != before


def test_the_usual_folder_is_private_and_a_bad_one_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("IAEVAL_CACHE", str(tmp_path / "usual"))
    assert Cache.of(True).folder == tmp_path / "usual"
    assert (tmp_path / "usual").stat().st_mode & 0o077 == 0
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot write to"):
        Cache.of(tmp_path / "file")
