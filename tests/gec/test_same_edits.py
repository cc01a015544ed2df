"""Edits count the same tokens wherever they come from."""

import zlib
from dataclasses import asdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from iaeval_captum import attribute_edits, combine_edits, filter_edits, run_gec
from iaeval_captum.gec.corpus import from_texts
from iaeval_captum.gec.edits import from_edits, tokens
from iaeval_captum.gec.extractors.errant import ErrantExtractor
from iaeval_captum.gec.extractors.levenshtein import LevenshteinExtractor
from iaeval_captum.gec.files import read_m2
from iaeval_captum.gec.saved import Job
from iaeval_captum.gec.tokens import squeezed

BITS = [*"aA,.(\"-猫狗。\u0301\n'", " ", " ", "  ", " the ", "don't", "dont", "etc.", ". He ", "$5"]
TEXTS = st.lists(st.sampled_from(BITS), max_size=9).map("".join)


def noise(sources, hypotheses):
    return [zlib.crc32(text.encode()) / 2**32 for text in hypotheses]


@pytest.fixture(scope="module", params=["levenshtein", "errant"])
def extractor(request):
    if request.param == "levenshtein":
        return LevenshteinExtractor()
    pytest.importorskip("en_core_web_sm")
    return ErrantExtractor()


@settings(max_examples=120)
@given(TEXTS, TEXTS, TEXTS, TEXTS)
def test_a_results_own_edits_give_the_same_result(extractor, first, old, new, last):
    source = first + old + last + old
    (result,) = attribute_edits([source], [first + new + last], noise, extractor=extractor)
    for edit in result.edits:
        assert "".join(tokens(result.source)[edit.start : edit.end]) == squeezed(edit.original)
    assert attribute_edits([source], metric=noise, edits=[result.edits]) == [result]
    for edits in map(asdict, result.edits), [(e.start, e.end, e.correction) for e in result.edits]:
        (again,) = attribute_edits([source], [result.correction], noise, edits=[edits])
        assert again.attributions == result.attributions


@settings(max_examples=400)
@given(TEXTS, TEXTS, TEXTS, TEXTS, TEXTS)
def test_saved_edits_can_be_filtered_combined_and_read_back(
    tmp_path_factory, first, old, new, other, last
):
    source, one, two = (first + middle + last for middle in (old, new, other))
    corpus = from_texts("", [source], {"one": [one], "two": [two + new]}, [[two]])
    results = run_gec(corpus, noise, "add", save=False, show_progress=False)
    assert Job(results).sentences == corpus.systems
    out = tmp_path_factory.mktemp("edits")
    kept = filter_edits(results, out=out / "kept")["systems"]["one"]
    both = combine_edits(results, -1, out=out / "both")
    for name, own in ("kept/one.m2", kept), ("both/combined.m2", both):
        (read,) = read_m2(out / name).systems["0"]
        assert squeezed(read.correction) == squeezed(own["corrections"][0])


@pytest.mark.parametrize(
    ("source", "correction"),
    [
        ("Well, he go home now.", "Well, he goes home now."),
        ("Well he don't like well-knwon books.", "Well, he doesn't like well-known books!"),
        ("She said hello (to me.", 'She said "hello" (to me).'),
        ("It is late, we go home.", "It is late. We go home."),
        ("Well , he do n't go home .", "Well , he does n't go home now ."),
    ],
)
def test_plain_numbers_alone_rebuild_the_correction(extractor, source, correction):
    (result,) = attribute_edits([source], [correction], noise, extractor=extractor)
    edits = [(edit.start, edit.end, edit.correction) for edit in result.edits]
    (again,) = attribute_edits([source], metric=noise, edits=[edits])
    assert (again.correction, again.attributions) == (correction, result.attributions)


@pytest.mark.parametrize(
    ("source", "edits", "correction"),
    [
        ("Well, he go home now.", [(3, 4, "goes")], "Well, he goes home now."),
        ("I can't go.", [(1, 3, "cannot")], "I cannot go."),
        ("I don't go.", [(2, 3, "not")], "I do not go."),
        ("Yes, he left, sadly.", [(0, 2, ""), (4, 5, "")], "he left sadly."),
        ("我昨天买三个书。", [(4, 4, "了"), (5, 6, "本")], "我昨天买了三本书。"),
        ("我用iphone打电活", [(2, 3, "iPhone"), (5, 6, "话。")], "我用iPhone打电话。"),
        ("我 喜欢 描 。", [(3, 4, "猫")], "我 喜欢 猫 。"),
    ],
)
def test_explicit_edits_count_punctuation_and_characters(source, edits, correction):
    assert from_edits(source, edits).correction == correction


def test_some_of_a_results_edits_give_that_variant():
    (result,) = attribute_edits(["I like cat and dog"], ["I like cats, and dogs."], noise)
    for number, edit in enumerate(result.edits):
        assert from_edits(result.source, [edit]).correction.replace(" ,", ",").replace(
            " .", "."
        ) == result.game.text(1 << number)


def test_edits_over_whitespace_tokens_are_renumbered_where_the_correction_shows_it():
    sentence = from_edits("Well, he go home.", [(2, 3, "goes")], "Well, he goes home.")
    assert [(edit.start, edit.end, edit.original) for edit in sentence.edits] == [(3, 4, "go")]
