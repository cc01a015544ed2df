import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from small_models import BERT_TINY

from iaeval_captum import InputError
from iaeval_captum.models.embedding import Embedder
from iaeval_captum.text.language import guess_language

TEXTS = ["A fine film.", "", "  Not the BOOK that I had hoped for, sadly ", "long " * 400]
CPU = torch.device("cpu")


def test_the_packed_path_gives_the_librarys_vectors():
    name = "sentence-transformers/all-MiniLM-L6-v2"
    embedder = Embedder(name, CPU)
    expected = SentenceTransformer(name, device="cpu").encode(TEXTS, normalize_embeddings=True)
    assert embedder.packed
    np.testing.assert_allclose(embedder(TEXTS), expected, atol=1e-5)


def test_a_model_with_a_prompt_runs_as_it_is():
    model = SentenceTransformer(BERT_TINY, prompts={"q": "query: "}, default_prompt_name="q")
    embedder = Embedder(model, CPU)
    assert not embedder.packed
    expected = model.encode(TEXTS, normalize_embeddings=True)
    np.testing.assert_allclose(embedder(TEXTS), expected, atol=1e-5)


def test_a_missing_encoder_is_named(tmp_path):
    with pytest.raises(InputError, match="encoder="):
        Embedder(tmp_path / "nothing", CPU)


@pytest.mark.parametrize(
    ("text", "language"), [("It is a fine film", "en"), ("这家酒店的WiFi很好", "zh")]
)
def test_english_and_chinese_are_recognised(text, language):
    assert guess_language([(text,)]) == language


@pytest.mark.parametrize("text", ["Der Film war sehr gut", "この映画は大変面白い作品", "123"])
def test_other_languages_must_be_named(text):
    with pytest.raises(InputError, match="language="):
        guess_language([(text,)])
