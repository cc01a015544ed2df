import zlib

import pytest

from iaeval_captum import attribute_edits
from iaeval_captum.gec.edits import tokens
from iaeval_captum.gec.essays import sentence_ends


class Counting:
    """Scores that depend on every character, and the number of words that were scored."""

    words = 0

    def score(self, sources, hypotheses):
        self.words += sum(len(tokens(text)) for text in hypotheses)
        return [zlib.crc32(text.encode()) / 2**32 for text in hypotheses]


def english(count):
    forms = [
        ("Mr. Li {} go to school, he like it.", "Mr. Li {} goes to school, and he likes it."),
        ("cat {} don't sleeps here!", "The cat {} doesn't sleep here."),
        ("Is dog {} at home?", "Is dog {} at home?"),
    ]
    return [[text.format(f"no{n}") for text in forms[n % 3]] for n in range(count)], " "


def chinese(count):
    forms = [
        ("我买了{}个书，很喜换。", "我买了{}本书，很喜欢。"),
        ("他说：“{}天很冷！”", "他说：“{}天太冷了！”"),
    ]
    return [[text.format(n) for text in forms[n % 2]] for n in range(count)], ""


@pytest.mark.parametrize("count", [15, 500])
@pytest.mark.parametrize("language", [english, chinese])
def test_an_essay_costs_what_its_sentences_do_and_gives_their_values(language, count):
    pairs, gap = language(count)
    sources, corrections = zip(*pairs, strict=True)
    apart, together = Counting(), Counting()
    sentences = attribute_edits(sources, corrections, apart)
    (essay,) = attribute_edits([gap.join(sources)], [gap.join(corrections)], together)
    assert together.words == apart.words
    assert essay.attributions == [value for own in sentences for value in own.attributions]
    assert essay.normalised == [value for own in sentences for value in own.normalised]
    assert sum(essay.attributions) == pytest.approx(essay.delta)
    assert f"{count} sentences" in essay.sums_to
    assert [essay.source[own.start : own.end] for own in essay.sentences] == list(sources)
    counted = tokens(essay.source)
    assert all(
        "".join(counted[e.start : e.end]) == e.original.replace(" ", "") for e in essay.edits
    )


@pytest.mark.parametrize(
    "text",
    [
        "Dr. Li left, e.g. by bus.| he came back in 2020.| J. Smith did not.",
        '"Go!" he said.| "Why?"| Well... nobody knows.',
        'He said " go . "| She went ( slowly . )| The end .',
        "1. A title|\nA line that\nwraps.",
        "他说：“好。”|我们走吧！|好",
    ],
)
def test_where_sentences_end(text):
    parts = text.split("|")
    assert sentence_ends("".join(parts)) == [len("".join(parts[:n])) for n in range(1, len(parts))]


@pytest.mark.parametrize(
    ("correction", "parts"),
    [
        ("It rains, so we stay. You go.", ["It rain. We stay.", "You goes."]),
        ("It rains. You go.", 2),
        ("It rains. Yes. We stay. You go.", 3),
    ],
)
def test_sentences_that_the_correction_joins_stay_together(correction, parts):
    (result,) = attribute_edits(["It rain. We stay. You goes."], [correction], Counting())
    found = [own.result.source for own in result.sentences]
    assert parts in (found, len(found))
    assert " ".join(own.result.correction for own in result.sentences) == correction


def test_an_essay_can_be_scored_whole():
    texts = "It rain. We stays.", "It rains. We stay."
    (result,) = attribute_edits(*zip(texts), Counting(), whole=True)
    before, after = Counting().score(None, texts)
    assert (result.delta, result.sentences, result.calls) == (after - before, (), 4)


def test_each_sentence_gets_its_own_part_of_the_references():
    seen = set()

    def metric(sources, hypotheses, references):
        seen.update(map(tuple, references))
        return [text in own for text, own in zip(hypotheses, references, strict=True)]

    references = [["It rains. We stay. You go.", "It rained. We stay, and you go."]]
    attribute_edits(
        ["It rain. We stay. You goes."], references[0][:1], metric, references=references
    )
    assert seen == {("It rains.", "It rained."), ("We stay. You go.", "We stay, and you go.")}


def test_groups_and_interactions_span_an_essay():
    def capitals(sources, hypotheses):
        return [sum(map(str.isupper, text)) ** 2 for text in hypotheses]

    pair = ["a x be. c x do."], ["A x Be. C x do."]
    (result,) = attribute_edits(*pair, capitals, groups=[[[0, 2]]])
    assert result.attributions == [2 + 1, 2]
    (result,) = attribute_edits(*pair, capitals, interactions=True)
    assert result.interactions == [[0, 2, 0], [2, 0, 0], [0, 0, 0]]
