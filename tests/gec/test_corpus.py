"""Files as shared tasks and language models write them."""

import gzip
import json
import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from iaeval_captum import InputError, attribute_edits
from iaeval_captum.gec.analyses import reference_labels
from iaeval_captum.gec.corpus import from_texts, read_corpus
from iaeval_captum.gec.edits import from_edits
from iaeval_captum.gec.extractors import checked
from iaeval_captum.gec.extractors.levenshtein import LevenshteinExtractor
from iaeval_captum.gec.files import read_m2
from iaeval_captum.gec.run import run_gec


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def file(name, *lines):
    Path(name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    return name


def a(span, correction, annotator=0, kind="X"):
    return f"A {span}|||{kind}|||{correction}|||REQUIRED|||-NONE-|||{annotator}"


def corrections(corpus):
    return [[own.correction for own in each] for each in corpus.systems.values()]


def references(corpus):
    return [corpus.references_of(row) for row in range(len(corpus.sources))]


def changes(sentence):
    return [(edit.original, edit.correction) for edit in sentence.edits]


def test_references_are_the_annotators_who_have_a_line():
    gold = file(
        "gold.m2",
        *("S They goes by bus to work .", a("1 2", "go"), ""),
        *("S It rain .", a("1 2", "rains"), a("-1 -1", "-NONE-", 1, "noop"), ""),
        "S Fine .",
    )
    source = file("src", "They goes by bus to work .", "It rain .", "Fine .")
    output = file("hyp", "They go by bus to work .", "It rains .", "Fine .")
    corpus = read_corpus(source, output, reference_m2=gold)
    assert references(corpus) == [
        ["They go by bus to work ."],
        ["It rains .", "It rain ."],
        ["Fine ."],
    ]
    perfect = run_gec(corpus, "green", save=False)["sentences"][0]["metrics"]["green"]
    assert perfect["attributions"] == [pytest.approx(0.4632, abs=1e-4)]


def test_a_blank_reference_is_none_unless_all_delete_the_sentence():
    source = file("src", "It rain .", "Junk", "End .")
    first, second = file("a", "It rains .", "", "End ."), file("b", "", "", "End .")
    corpus = read_corpus(source, first, references=[first, second])
    assert references(corpus) == [["It rains ."], ["", ""], ["End .", "End ."]]
    given = {"references": [["It rains a lot .", " "]]}
    (result,) = attribute_edits(["It rain a lot ."], ["It rains a lot ."], "gleu", **given)
    assert result.correction_score == 1


def test_errants_tokens_for_spare_spaces_are_counted():
    gold = file(
        "gold.m2", "S I met   a frend here .", a("2 3", "", kind="U:SPACE"), a("4 5", "friend")
    )
    assert corrections(read_corpus(m2=gold)) == [["I met a friend here ."]]
    texts = file("src", "I met  a frend here."), file("hyp", "I met a friend here.")
    corpus = read_corpus(*texts, reference_m2=gold)
    assert references(corpus) == [["I met a friend here."]]
    assert set(corpus.labels(0, corpus.systems["hyp"][0])) == {True}


@pytest.mark.parametrize("span", ["3 3", "0 1"])
def test_an_unk_edit_without_a_correction_is_a_note(span):
    read = read_m2(file("gold.m2", "S It rain .", a("1 2", "rains"), a(span, "", kind="UNK")))
    assert read.systems["0"][0].correction == "It rains ."
    assert "line 3: The UNK edit" in read.notes[0]


def test_cherrants_m2_is_read_and_fits_unsegmented_sources():
    gold = file(
        "gold.m2",
        *("S 他 他 有 个 猫", "T0-A0 他 有 只 猫", a("0 1", "-NONE-"), a("3 4", "只")),
        *("T0-A1 他 有 只 猫", a("1 2", "-NONE-"), a("3 4", "只")),
        *("T1 无法标注", a("-1 -1", "-NONE-", 1, "NA"), ""),
        *("S 好 。", "T0 没有错误", a("-1 -1", "-NONE-", 0, "noop")),
    )
    assert corrections(read_corpus(m2=gold)) == [["他 有 只 猫", "好 。"]]
    texts = file("src", "他他有个猫", "好。"), file("hyp", "他有只猫", "好。")
    assert references(read_corpus(*texts, reference_m2=gold)) == [["他有只猫"], ["好。"]]


def test_any_of_an_m2_edits_alternatives_is_right():
    gold = file("gold.m2", "S It rain .", a("1 2", "rains||rained"))
    corpus = read_corpus(file("src", "It rain ."), file("hyp", "It rained ."), reference_m2=gold)
    assert corpus.labels(0, corpus.systems["hyp"][0]) == [True]


def test_columns_of_ids_and_sources_are_not_text():
    source = file("src", "1\t他有个猫。\t他有只猫。\t他有一只猫。", "2\t天很好。\t没有错误")
    output = file("hyp", "2\t天很好。\t天很好。", "1\t他有个猫。\t他有只猫。")
    corpus = read_corpus(source, output)
    assert (corpus.sources, corrections(corpus)) == (
        ["他有个猫。", "天很好。"],
        [["他有只猫。", "天很好。"]],
    )
    assert references(corpus) == [["他有只猫。", "他有一只猫。"], ["天很好。"]]
    assert references(read_corpus(source, output, references=source)) == references(corpus)
    plain = file("plain", "他有只猫。", "天很好。")
    assert corrections(read_corpus(source, plain)) == corrections(corpus)


def test_a_source_that_nobody_corrected_is_not_to_be_deleted():
    source = file("src", "1\t他有个猫。\t他有只猫。", "2\t的的的。\t无法标注")
    output = file("hyp", "他有只猫。", "的。")
    expected = [["他有只猫。"], ["的的的。"]]
    for gold in (), source, file("some", "1\t他有只猫。"):
        assert references(read_corpus(source, output, references=gold)) == expected


def test_gold_m2_gives_the_sources_and_is_never_read_as_lines():
    gold, output = file("gold", "S It rain .", a("1 2", "rains")), file("hyp", "It rains.")
    corpus = read_corpus(hypotheses=output, reference_m2=gold)
    assert corrections(corpus) == references(corpus) == [["It rains ."]]
    with pytest.raises(InputError, match="gold is an M2 file"):
        read_corpus(gold, gold)


def test_a_tokenised_sentence_is_no_header():
    lines = "It rain .", "First , input , output , and so on ."
    assert read_corpus(file("src", *lines), "src").sources == list(lines)


def test_tabs_separate_references_but_not_the_words_of_one():
    source = file("src", "Pes štěká na kočka .", "To je\tdobrý den .")
    gold = file("gold", "Pes štěká na kočku .\tPes štěkal na kočku .", "To je\tdobrý den .")
    assert references(read_corpus(source, source, references=gold)) == [
        ["Pes štěká na kočku .", "Pes štěkal na kočku ."],
        ["To je\tdobrý den ."],
    ]


def test_essays_are_paired_by_id_whatever_their_line_breaks():
    a, b = "### essay_id = a", "### essay_id = b"
    source = file("orig.md", a, "Er hat ein Ball.", "Sie spielt.", "", b, "Ich gehe. Du gehen.")
    output = file("hyp.md", b, "Ich gehe.", "Du gehst.", "", a, "Er hat einen Ball. Sie spielt.")
    some = file("ref.md", b, "Ich gehe. Du gehst.")
    corpus = read_corpus(source, output, references=[output, some])
    assert corpus.ids == ["a", "b"]
    assert list(map(changes, corpus.systems["hyp"])) == [[("ein", "einen")], [("gehen", "gehst")]]
    assert list(map(len, references(corpus))) == [1, 2]
    with pytest.raises(InputError, match=r"ref\.md lacks the id 'a'"):
        read_corpus(source, some)


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("pairs.csv", ["source,correction", '"Yes, it rain.","Yes, it rains."']),
        ("pairs.tsv", ["id\tOriginal\tTarget", "7\tYes, it rain.\tYes, it rains."]),
        ("pairs.jsonl", [json.dumps({"input": "Yes, it rain.", "prediction": "Yes, it rains."})]),
        ("pairs.txt", ["Yes, it rain.\tYes, it rains."]),
        ("pairs.tsv", ['"1"\t"Yes, it rain."\t"Yes, it rains."']),
    ],
)
def test_pairs_come_as_a_table(name, lines):
    corpus = read_corpus(file(name, *lines))
    assert (corpus.sources, corrections(corpus)) == (["Yes, it rain."], [["Yes, it rains."]])


def test_a_tables_columns_are_named_where_they_could_be_mistaken():
    row = {
        "text": "It rain.",
        "output": "It rains.",
        "correction": "It rained.",
        "refs": ["A", "B"],
    }
    table = file("pairs.jsonl", json.dumps(row))
    with pytest.raises(InputError, match=r"'output' or 'correction'. Give hypothesis_column="):
        read_corpus(table)
    corpus = read_corpus(table, hypothesis_column="output")
    assert (corrections(corpus), references(corpus)) == ([["It rains."]], [["A", "B"]])


def test_files_are_read_in_the_named_encoding():
    Path("src.gz").write_bytes(gzip.compress("他有个猫。\n".encode("gbk")))
    Path("hyp.csv").write_bytes("id,output\n1,他有只猫。\n".encode("gbk"))
    assert corrections(read_corpus("src.gz", "hyp.csv", encoding="gbk")) == [["他有只猫。"]]
    with pytest.raises(InputError, match="encoding="):
        read_corpus("src.gz", "hyp.csv")


@pytest.mark.parametrize(
    ("source", "given", "expected"),
    [
        ("No , it do n't , sir .", "No, it doesn’t, sir.", "No , it does n't , sir ."),
        ("I dont see Mr. Li .", "I don't see Mr. Li, sadly.", "I do n't see Mr. Li , sadly ."),
        ("It is `` well - know '' .", 'It is "well-known".', "It is `` well - known '' ."),
        ("A well-known man go .", "A well - known man goes .", "A well-known man goes ."),
        ("I went home.He left .", "I went home. He left.", "I went home . He left ."),
        (
            "No, it don't (sir).",
            "No , it does n't , sadly ( sir ) .",
            "No, it doesn't, sadly (sir).",
        ),
        ("It cost $ 5 , or 9 % .", "It costs $5, or 9%.", "It costs $ 5 , or 9 % ."),
        ("Li 's dog are n't here ...", "Li's dogs aren't here...", "Li 's dogs are n't here ..."),
        ("He do n't like tea", "He doesn't like tea", "He does n't like tea"),
        (
            "Good -- very good , he say .",
            "Good—very good, he says.",
            "Good — very good , he says .",
        ),
        ("वह घर जाती है ।", "वह घर जाता है।", "वह घर जाता है ।"),
        ("He go home .", "He\xa0goes\xa0home\xa0.", "He goes home ."),
        ("Dr.\xa0Li go home.", "Dr. Li goes home.", "Dr.\xa0Li goes home."),
        ("他 有 个 猫 。", "他有一只猫。", "他 有 一 只 猫 。"),
        ("我们 喜换 小猫 。", "我们喜欢小猫。", "我们 喜欢 小猫 。"),
        ("他有个猫。", "他 有 一 只 猫 。", "他有一只猫。"),
    ],
)
def test_corrections_take_the_sources_tokenisation(source, given, expected):
    corpus = from_texts("", [source], {"llm": [given]}, [[given]])
    assert corrections(corpus) == references(corpus) == [[expected]]
    assert "llm: 1 of 1 corrections were given the source's tokenisation" in corpus.notes[0]
    assert corrections(from_texts("", [source], {"llm": [given]}, keep_spacing=True)) == [[given]]
    assert attribute_edits([source], [given], lambda s, h: [0] * len(h))[0].correction == expected


def test_a_writers_own_slips_of_spacing_stay_edits():
    sources = ["I like it .", "Yes,he go.", "Well, it is good, I think.", "So, we left, too."]
    fixed = ["I like it.", "Yes, he goes.", *sources[2:]]
    corpus = from_texts("", sources, {"one": fixed})
    assert (corrections(corpus), corpus.notes) == ([fixed], [])


SOURCES = [
    "He go to the market on Sundays .",
    "My sister have two small cats .",
    "We was very tired after work .",
    "There is many reasons for this .",
    "I am agree with your opinion .",
]


@pytest.mark.parametrize("lost", range(4))
def test_a_file_that_lost_a_line_is_refused_at_that_row(lost):
    lines = [text.replace(" .", " today .") for text in SOURCES]
    output = file("hyp", *lines[:lost], *lines[lost + 1 :], "")
    with pytest.raises(InputError, match=f"hyp has lost a line.* From row {lost + 1} on"):
        read_corpus(file("src", *SOURCES), output)


def test_a_slip_in_the_middle_is_found_but_a_deleted_last_sentence_is_none():
    source = file("src", *SOURCES, "Thanks")
    with pytest.raises(InputError, match=r"gained a line.* From row 3 on"):
        read_corpus(source, file("hyp", SOURCES[0], "Sure !", *SOURCES[1:4], "Thanks"))
    assert corrections(read_corpus(source, file("hyp", *SOURCES, ""))) == [[*SOURCES, ""]]


def test_rows_in_another_order_are_refused():
    output = file("hyp", SOURCES[4], *SOURCES[1:4], SOURCES[0])
    with pytest.raises(InputError, match="row 1 goes with source 5"):
        read_corpus(file("src", *SOURCES), output)


@pytest.mark.parametrize(
    ("source", "correction"),
    [
        (
            "We grow oats , rye , corn , rice and beans .",
            "We grow oats" + " , rye , corn" * 14 + " , rye",
        ),
        ("I like it , and he like it .", "I like it , and he likes it" + " , and he likes it" * 9),
        ("He go home now .", "He goes" + " very" * 60),
        ("我买了书，笔，纸和墨。", "我买了书" + "，笔，纸" * 15),
    ],
)
def test_a_loop_in_the_output_is_a_few_edits(source, correction):
    for pair in (source, correction), (correction, source):
        assert len(checked(LevenshteinExtractor(), *zip(pair))[0].edits) <= 4


WORDS = st.lists(st.sampled_from(["a", "the", "dog", "dogs", "ran", ",", "We"]), max_size=3)


@given(st.lists(st.tuples(WORDS, WORDS, WORDS).filter(lambda p: p[1] != p[2]), max_size=4), WORDS)
def test_labels_do_not_depend_on_how_edits_are_cut(parts, tail):
    words, edits = [], []
    for kept, old, new in parts:
        words += kept
        edits.append((len(words), len(words) + len(old), " ".join(new)))
        words += old
    fine = from_edits(" ".join(words), edits)
    (extracted,) = checked(LevenshteinExtractor(), [fine.source], [fine.correction])
    (other,) = checked(LevenshteinExtractor(), [fine.source], [" ".join([fine.apply(5), *tail])])
    assert reference_labels(other, [fine]) == reference_labels(other, [extracted])
    assert all(reference_labels(fine, [extracted]) + reference_labels(extracted, [fine]))


def test_an_edit_is_right_as_a_part_or_a_sum_of_the_references():
    source = "He is interesting of two big dog in a park ."
    gold = from_edits(source, [(2, 4, "interested in"), (6, 7, "dogs"), (7, 7, "playing")])
    edits = [(0, 1, "She"), (2, 3, "interested"), (3, 4, ""), (6, 7, "dogs playing"), (8, 9, "the")]
    assert reference_labels(from_edits(source, edits), [gold]) == [False, True, False, True, False]


def test_conll_2014s_own_edits_are_right_however_they_are_cut(data_dir):
    rng = random.Random(0)
    labels = []
    for gold in read_m2(data_dir / "m2" / "nucle14-2a.m2").systems["0"]:
        # Some of the annotator's edits, which the extractor cuts in its own way.
        some = gold.apply(rng.getrandbits(64))
        (found,) = checked(LevenshteinExtractor(), [gold.source], [gold.correction])
        assert all(reference_labels(found, [gold]))
        (found,) = checked(LevenshteinExtractor(), [gold.source], [some])
        labels += reference_labels(found, [gold])
    assert sum(labels) / len(labels) > 0.95


def test_gold_corrections_are_right_against_their_own_m2(data_dir):
    gold = data_dir / "m2" / "nucle14-2a.m2"
    texts = corrections(read_corpus(m2=gold))
    outputs = [file(f"annotator{number}", *own) for number, own in enumerate(texts)]
    corpus = read_corpus(hypotheses=outputs, reference_m2=gold)
    rows = (row for own in corpus.systems.values() for row in enumerate(own))
    labels = [label for row in rows for label in corpus.labels(*row)]
    assert len(labels) > 5000 and all(labels)
