import tracemalloc
import zlib
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from iaeval_captum import InputError, attribute_edits, plugins
from iaeval_captum.gec.attribution import scores

SOURCE = "Further more by these evidence u will agree"
CORRECTION = "Further more , with this evidence , you will agree ."


def noise(sources, hypotheses):
    return [zlib.crc32(text.encode()) / 2**32 for text in hypotheses]


def capitals(sources, hypotheses):
    return [sum(map(str.isupper, text)) for text in hypotheses]


def with_edits(count, word="w"):
    """A source and a correction that differ in `count` separate words."""
    source = " ".join(f"{word}{i} -" for i in range(count))
    return source, source.upper()


class Recorder:
    uses_source = False

    def __init__(self):
        self.calls = []

    def score(self, sources, hypotheses):
        self.calls.append(list(zip(sources, hypotheses, strict=True)))
        return noise(sources, hypotheses)


@pytest.fixture(scope="module")
def gpt2():
    return plugins.gec_metric("ppl", device="cpu")


@pytest.mark.parametrize("extractor", ["levenshtein", "errant"])
@pytest.mark.parametrize(
    ("ending", "delta", "values"),
    [
        ("", 1100.14, [221.59, 96.90, 218.71, 12.25, 474.18, 76.51]),
        (" ", 1266.32, [250.73, 103.85, 216.08, 67.41, 366.70, 261.54]),
    ],
    ids=["stripped", "as published"],
)
def test_gpt2_gives_the_published_example(gpt2, extractor, ending, delta, values):
    def metric(sources, hypotheses):
        return gpt2.score(sources, [text + ending for text in hypotheses])

    (result,) = attribute_edits([SOURCE], [CORRECTION], metric, extractor=extractor)
    assert [edit.correction for edit in result.edits] == [",", "with", "this", ",", "you", "."]
    assert result.delta == pytest.approx(delta, rel=1e-3)
    assert result.attributions == pytest.approx(values, rel=1e-3)
    assert result.method == "shapley"


def test_an_empty_text_has_the_score_that_the_model_gives_it(gpt2):
    deleted, added = attribute_edits(["It works .", ""], ["", "It works ."], gpt2)
    assert sum(deleted.attributions) == pytest.approx(deleted.delta) == -added.delta
    assert deleted.correction_score == pytest.approx(gpt2.score([""], [""])[0], rel=1e-4)
    assert -gpt2.model.words < deleted.correction_score < -1


TEXTS = st.lists(st.sampled_from(["a", "b", "the", "The", ",", ".", "", "猫"]), max_size=14)


@given(
    TEXTS.map(" ".join), TEXTS.map(" ".join), st.sampled_from(["auto", "sampling", "add", "sub"])
)
def test_values_sum_to_the_change_in_score(source, correction, method):
    as_given = {"whole": True, "keep_spacing": True}
    (result,) = attribute_edits([source], [correction], noise, method, budget=24, **as_given)
    before, after = noise(None, [source.strip(), correction.strip()])
    assert result.delta == after - before
    assert len(result.attributions) == len(result.standard_errors) == len(result.edits)
    total = sum(result.attributions)
    assert total == pytest.approx(result.delta) or (method in ("add", "sub") and abs(total) < 1e-9)


@pytest.mark.parametrize(
    ("source", "edits", "values"),
    [
        ("Hi", [(0, 1, "")], [-1]),
        ("", [(0, 0, "Hi")], [1]),
        ("a  b", [(1, 2, "B")], [1]),
        ("a b", [(1, 1, "X"), (1, 1, "X")], [1, 1]),
        ("a b", [(1, 1, "XX"), (1, 1, "Y")], [2, 1]),
        ("a b a", [(0, 1, "A"), (2, 3, "A")], [1, 1]),
        ("a b", [], []),
    ],
)
def test_awkward_explicit_edits_each_get_their_value(source, edits, values):
    (result,) = attribute_edits([source], metric=capitals, edits=[edits])
    assert result.attributions == pytest.approx(values)


def test_auto_is_exact_within_the_budget_and_says_what_ran():
    sources, corrections = zip(*map(with_edits, [6, 7, 29]), strict=True)
    results = attribute_edits(sources, corrections, noise, budget=64)
    ran = [(result.method, result.calls) for result in results]
    assert ran == [("shapley", 64), ("sampling", 64), ("sampling", 4 * 29 + 2)]
    assert [all(result.standard_errors) for result in results] == [False, True, True]


def test_a_sampled_result_depends_on_the_seed_but_not_on_its_neighbours():
    pairs = [with_edits(12, "a"), with_edits(12), with_edits(9)]
    among = attribute_edits(*zip(*pairs, strict=True), noise)[1]
    alone, reseeded = (attribute_edits(*zip(pairs[1]), noise, seed=seed)[0] for seed in (0, 1))
    assert among == alone
    assert alone.attributions != reseeded.attributions


def test_each_distinct_text_is_scored_once_in_calls_that_span_sentences():
    metric = Recorder()
    attribute_edits(["a - b", "x", "a - b", "A - b"], ["A - B", "X", "A - b", "A - B"], metric)
    (call,) = metric.calls
    assert Counter(text for _, text in call) == Counter(
        ["a - b", "A - b", "a - B", "A - B", "x", "X"]
    )


def test_a_text_is_scored_again_under_another_source_or_other_references():
    def metric(sources, hypotheses, references):
        rows = zip(sources, hypotheses, references, strict=True)
        return [len(source) * (text in own) for source, text, own in rows]

    results = attribute_edits(
        ["a", "bb", "a"], ["c"] * 3, metric, references=[["c "], ["c"], ["d"]]
    )
    assert [result.delta for result in results] == [1, 2, 0]


def test_chunks_do_not_change_the_result_and_keep_a_source_together(monkeypatch):
    sources, corrections = ["a - b", "x - y", "a - b"], ["A - B", "X - Y", "c - d"]
    expected = attribute_edits(sources, corrections, noise)
    monkeypatch.setattr(scores, "CHUNK", 3)
    metric = Recorder()
    assert attribute_edits(sources, corrections, metric) == expected
    assert max(map(len, metric.calls)) == 3
    assert [source for call in metric.calls for source, _ in call] == ["a - b"] * 7 + ["x - y"] * 4


def test_the_texts_are_never_all_in_memory(monkeypatch):
    monkeypatch.setattr(scores, "CHUNK", 64)
    source, correction = (text + " " + "x" * 5000 for text in with_edits(11))
    attribute_edits(["a"], ["b"], noise)
    tracemalloc.start()
    attribute_edits([source], [correction], noise, "shapley")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2**11 * 5000 / 5


def needs_both(sources, hypotheses):
    return [6.0 * ("W0" in text and "W2" in text) + ("W1" in text) for text in hypotheses]


def test_a_group_is_one_player():
    (result,) = attribute_edits(*zip(with_edits(4)), needs_both, groups=[[[2, 0]]])
    assert result.groups == [[2, 0], [1], [3]]
    assert result.attributions == pytest.approx([6, 1, 0])


def test_a_function_groups_edits_by_its_key():
    (result,) = attribute_edits(["a b c d"], ["A b , c D"], capitals, groups=lambda edit: edit.type)
    assert (result.groups, result.attributions) == ([[0, 2], [1]], [2, 0])


@pytest.mark.parametrize("count", [3, 12])
def test_interactions_find_the_edits_that_only_help_together(count):
    (result,) = attribute_edits(*zip(with_edits(count)), needs_both, interactions=True)
    expected = np.zeros((count, count))
    expected[0, 2] = expected[2, 0] = 6
    if count == 12:  # "W1" is also in "W10" and "W11", so these three are substitutes
        expected[np.ix_([1, 10, 11], [1, 10, 11])] = (np.eye(3) - 1) / 2
    np.testing.assert_allclose(result.interactions, expected, atol=1e-9)


class FirstWords:
    def score(self, sources, hypotheses):
        return capitals(sources, [" ".join(text.split()[:4]) for text in hypotheses])

    def truncated(self, sources, hypotheses):
        return [len(text.split()) > 4 for text in hypotheses]


def test_edits_past_the_cut_are_marked():
    sources, corrections = ["a - b - c", "a - b", "a - b c -"], ["A - B - C", "A - B", "- B c - D"]
    with pytest.warns(UserWarning, match="2 of the sentences, the first in row 1"):
        results = attribute_edits(sources, corrections, FirstWords())
    assert [r.past_cut for r in results] == [[0, 0, 1], [0, 0], [0, 0, 1]]


def test_the_number_of_texts_is_printed_before_long_work(capsys):
    printed = []

    def metric(sources, hypotheses):
        printed.append(capsys.readouterr().err)
        return noise(sources, hypotheses)

    attribute_edits(*zip(with_edits(12)), metric, "shapley", show_progress=True)
    assert "4,096 distinct texts to score" in printed[0]


def test_a_registered_metric_takes_references_and_options():
    pair = ["He go to school ."], ["He goes to a school ."]
    given = {"references": [["He goes to school ."]]}
    (written,) = attribute_edits(*pair, "green:beta=0.5", **given)
    (passed,) = attribute_edits(*pair, "green", metric_options={"beta": 0.5}, **given)
    assert written == passed
    assert written.attributions[0] > 0 > written.attributions[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sources": "a b"}, "sources must be a list"),
        ({"sources": pd.DataFrame({"source": ["a - b"]})}, "not a DataFrame"),
        ({"corrections": ["a", "b"]}, "1 sources but 2 corrections"),
        ({"corrections": [None]}, "Row 1: the correction is None"),
        ({"corrections": None}, "corrections, or the edits"),
        ({"method": "exact"}, "one of auto, shapley"),
        ({"budget": 0}, "budget must be"),
        ({"budget": 2**21}, "at most 1,048,576"),
        ({"seed": -1}, "seed must be"),
        ({"metric": "nothing"}, "no GEC metric 'nothing'"),
        ({"metric_options": {"model": "x"}}, "registered name"),
        ({"metric": lambda s, h, references: h}, "needs references"),
        ({"references": ["a b"]}, "Row 1: The references must be a list"),
        ({"references": [[]]}, "one or more texts"),
        ({"references": [["a"], ["b"]]}, "1 sources but 2 lists of references"),
        ({"edits": [[(0, 9, "x")]]}, "Row 1: .* does not fit"),
        ({"edits": [[(0, 1, "x")]]}, "Row 1: The edits give"),
        ({"edits": [[]], "extractor": "errant"}, "not both"),
        ({"extractor": str.split}, "An extractor is"),
        ({"groups": [[[0, 2]]]}, "Row 1: A group names edit 2"),
        ({"groups": [[[0], [0, 1]]]}, "edit 0 twice"),
        ({"groups": [[0, 1]]}, "lists of edit numbers"),
        ({"groups": [[[]]]}, "group is empty"),
        ({"method": "add", "interactions": True}, "add has none"),
    ],
)
def test_bad_input_is_refused_before_any_scoring(options, message):
    metric = Recorder()
    with pytest.raises(InputError, match=message):
        attribute_edits(
            **{"sources": ["a - b"], "corrections": ["A - B"], "metric": metric} | options
        )
    assert not metric.calls


@pytest.mark.parametrize(
    ("count", "options", "message"),
    [
        (21, {"method": "shapley"}, "limited to 20"),
        (1001, {}, "limit is 1,000"),
        (400, {"interactions": True}, "interactions need"),
    ],
)
def test_sentences_beyond_the_limits_are_refused(count, options, message):
    edits = [[], [(i, i + 1, "b") for i in range(count)]]
    with pytest.raises(InputError, match=f"Row 2: .*{message}"):
        attribute_edits(["a", "a " * count], metric=noise, edits=edits, **options)
