import sys

import pytest

from iaeval_captum.errors import InputError
from iaeval_captum.gec.extractors.errant import ErrantExtractor


@pytest.mark.parametrize(
    ("source", "correction", "tokenise"),
    [
        ("He/she do n't like the well-known book .", "They do n't like well-known books .", False),
        ("He don't likes well-knwon books, sadly.", "He doesn't like well-known books.", True),
    ],
)
def test_edits_and_types_are_errants_own(errant, source, correction, tokenise):
    annotator = errant._annotator
    expected = annotator.annotate(*(annotator.parse(t, tokenise) for t in (source, correction)))
    (sentence,) = errant.extract([source], [correction])
    assert len(expected) > 2
    assert [(e.start, e.end, e.type) for e in sentence.edits] == [
        (e.o_start, e.o_end, e.type) for e in expected
    ]


def test_a_contraction_stays_joined(errant):
    (sentence,) = errant.extract(["He don't likes it."], ["He doesn't like it."])
    assert [sentence.apply(1), sentence.apply(2)] == ["He doesn't likes it.", "He don't like it."]


@pytest.mark.usefixtures("errant")
def test_whitespace_tokens_can_be_asked_for():
    (sentence,) = ErrantExtractor(tokenise=False).extract(["I like cat."], ["I like cats."])
    assert [edit.correction for edit in sentence.edits] == ["cats."]


def test_a_missing_package_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "errant", None)
    with pytest.raises(InputError, match=r"\.\[errant\]"):
        ErrantExtractor().extract(["a"], ["b"])


@pytest.mark.usefixtures("errant")
@pytest.mark.parametrize(
    ("model", "message"),
    [("no_such_model", "spacy download no_such_model"), ("blank:en", "with a tagger")],
)
def test_a_missing_or_blank_model_is_refused(model, message):
    with pytest.raises(InputError, match=message):
        ErrantExtractor(model).extract(["a"], ["b"])


def test_a_pair_too_long_to_align_is_refused():
    with pytest.raises(InputError, match="501 tokens, and ERRANT takes up to 500"):
        ErrantExtractor().extract(["a " * 501], ["b"])
