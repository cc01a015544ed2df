"""A whole cache folder that 0.1.0 wrote, beside the tiny random models that it came from."""

import shutil
from pathlib import Path

import datasets
import numpy as np
import pytest
from small_models import word_tokenizer

from iaeval_captum import FeatureSimilarity, FeatureStore, Retrainer, attribute_edits
from iaeval_captum.gec.metrics.ppl import Perplexity
from iaeval_captum.runtime.cache import Shelf, is_intact
from iaeval_captum.runtime.cache.usage import clear, usage

STORED = Path(__file__).parents[2] / "stored/cache-folder-1"
TEXTS, LABELS = ["good film", "bad book", "very fine", "dull"], [1, 0, 1, 0]


@pytest.fixture
def cache(tmp_path):
    return shutil.copytree(STORED / "cache", tmp_path / "cache")


def values(cache, kind):
    """All that the one shelf of this kind holds."""
    (log,) = cache.glob(f"v1/{kind}/*/*.log")
    shelf = Shelf(log.parent)
    shelf.get([])
    return list(shelf.get([bytes(key) for key in shelf._keys]).values())


def test_it_opens_whole_and_is_listed_and_cleared(cache):
    fine_tunes = np.frombuffer(b"".join(sorted(values(cache, "fine-tunes"))), "<f4")
    assert sorted(fine_tunes) == pytest.approx([0.464624, 0.473238, 0.526762, 0.535376], abs=1e-6)
    assert len(values(cache, "gec-scores")) == 4
    sizes = {kind: own["bytes"] for kind, own in usage(cache).items() if own["files"]}
    assert sizes == {"models": 5872, "features": 416, "fine-tunes": 96, "gec-scores": 160}
    clear(cache)
    assert [path.name for path in cache.rglob("*")] == ["v1"]


def test_a_perplexity_that_no_model_gave_is_not_served(cache):
    assert -17 in np.frombuffer(b"".join(values(cache, "gec-scores")), "<f8")
    metric = Perplexity(STORED / "lm")
    (result,) = attribute_edits(["good"], ["a good film"], metric, cache=cache)
    assert result.source_score == pytest.approx(metric.score([""], ["good"])[0])
    assert result.source_score != -17


def test_files_with_no_checksum_are_computed_again(cache):
    old = [*cache.rglob("*.npy"), *cache.rglob("*.safetensors")]
    assert len(old) == 3 and not any(map(is_intact, old))
    tokenizer = word_tokenizer()
    retrainer = Retrainer(STORED / "base", TEXTS, LABELS, 1, 1e-2, tokenizer=tokenizer, cache=cache)
    model = retrainer.fit().cpu()
    train = datasets.Dataset.from_dict({**tokenizer(TEXTS), "labels": LABELS})
    method = FeatureSimilarity(model, FeatureStore(model, train, cache=cache))
    method.influence(tokenizer(["a film"], return_tensors="pt"))
    assert retrainer.fine_tunes == 1
    assert sum(map(is_intact, cache.rglob("*.*"))) == 3
