from dataclasses import replace
from types import SimpleNamespace

import pytest

from iaeval_captum.errors import InputError
from iaeval_captum.gec.edits import from_edits
from iaeval_captum.gec.extractors import MAX_LENGTH, checked


def plugin(extract):
    return SimpleNamespace(name="mine", extract=extract)


def test_each_distinct_pair_is_extracted_once_and_may_come_as_explicit_edits():
    calls = []

    def whole(sources, corrections):
        calls.append((sources, corrections))
        return [[(0, 1, text, "ALL")] for text in corrections]

    sentences = checked(plugin(whole), ["a", "a ", "a"], ["b", " b", "c"])
    assert calls == [(["a", "a"], ["b", "c"])]
    assert [sentence.apply(1) for sentence in sentences] == ["b", "b", "c"]
    assert sentences[0].edits[0].type == "ALL"


@pytest.mark.parametrize(
    "wrong",
    [
        [],
        None,
        [(0, 5, "y")],
        from_edits("x", [(0, 1, "z")]),
        from_edits("w", [(0, 1, "y")]),
        replace(from_edits("x", []), correction="y"),
        replace(from_edits("x", [(0, 1, "y")]), edits=()),
    ],
)
def test_edits_that_miss_the_correction_name_the_extractor_and_row(wrong):
    with pytest.raises(InputError, match="'mine' is wrong in row 3"):
        checked(plugin(lambda *_: [[], wrong]), ["a", "a", "x"], ["a", "a", "y"])


@pytest.mark.parametrize(
    ("extract", "message"),
    [(lambda *_: [], "'mine' gave 0 results for 1"), (lambda *_: 1 / 0, "'mine' failed: Zero")],
)
def test_a_broken_extractor_is_named(extract, message):
    with pytest.raises(InputError, match=message):
        checked(plugin(extract), ["a"], ["b"])


@pytest.mark.parametrize(
    ("sources", "corrections", "message"),
    [
        (["a", "b"], ["a"], "2 sources but 1 corrections"),
        ("ab", "ab", "not one string"),
        (["a", "b"], ["a", None], "Row 2: the correction is None"),
        (["a" * (MAX_LENGTH + 1)], ["a"], "Row 1: the source has 10,001 characters"),
    ],
)
def test_bad_texts_are_refused_before_extraction(sources, corrections, message):
    with pytest.raises(InputError, match=message):
        checked(plugin(None), sources, corrections)
