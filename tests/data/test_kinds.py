"""Each task's data, as people keep it, gives the same records."""

import csv
import io
import json

import pandas as pd
import pytest
from datasets import ClassLabel, Dataset, List
from hypothesis import given
from hypothesis import strategies as st

from iaeval_captum.data import guess_kind, read_corpus, read_records
from iaeval_captum.errors import InputError


def jsonl(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def column(data, key):
    return [record.get(key) for record in data.records]


TEXTS = ["so happy and mad", "so mad and happy", "just mad", "nothing much"]
FEELINGS = [["joy", "anger"], ["anger", "joy"], ["anger"], []]


def feelings(cells):
    return jsonl(*({"text": text, "labels": c} for text, c in zip(TEXTS, cells, strict=True)))


def tsv(header, cells):
    return f"{header}\n" + "".join(f"{a}\t{b}\n" for a, b in zip(TEXTS, cells, strict=True))


MULTI_LABEL = {
    "lists.jsonl": feelings(FEELINGS),
    "numbers.jsonl": feelings([[1, 0], [0, 1], [0], []]),
    "flags.jsonl": feelings([[1, 1], [1.0, 1.0], [True, False], [0, 0]]),
    "commas.tsv": tsv("text\tlabel", ["joy,anger", "anger, Joy", "anger", ""]),
    "bars.tsv": tsv("text\tlabel", ["joy|anger", "anger|joy", "anger", ""]),
    "spaces.tsv": tsv("text\tlabel", ["joy anger", "anger joy", "anger", ""]),
    "python.tsv": tsv("text\tlabels", FEELINGS),
    "numpy.tsv": tsv("text\tlabels", ["['joy' 'anger']", "['anger' 'joy']", "['anger']", "[]"]),
    "columns.tsv": tsv("text\tjoy\tanger", ["1\t1", "1\t1", "0\t1", "0\t0"]),
}


@pytest.mark.parametrize("name", MULTI_LABEL)
def test_multi_label_data_follows_the_models_order(saved_as, name):
    path = saved_as(name, MULTI_LABEL[name])
    data = read_records(path, "labels", names=["anger", "joy"])
    assert column(data, "label") == [[1, 1], [1, 1], [1, 0], [0, 0]]
    assert (data.names, column(data, "text")) == (("anger", "joy"), TEXTS)
    assert read_records(path, "labels", like=data).records == data.records


@pytest.mark.parametrize("name", sorted(set(MULTI_LABEL) - {"columns.tsv"}))
def test_multi_label_data_is_recognised_and_never_read_as_classes(saved_as, name):
    path = saved_as(name, MULTI_LABEL[name])
    assert guess_kind(path) == "labels"
    assert sorted(map(sum, column(read_records(path, None), "label"))) == [0, 1, 2, 2]
    with pytest.raises(InputError, match=r"line [12]: .* multi-label data"):
        read_corpus(path, path)


@pytest.mark.parametrize(
    ("cells", "kind"), [("1,3 3,1 1 2", "labels"), ("1,3 3,1 1 2,8", "number")]
)
def test_numbered_labels_are_told_from_decimal_commas(cells, kind):
    assert guess_kind((TEXTS, cells.split())) == kind


def test_a_list_of_flags_needs_one_for_each_of_the_models_labels():
    with pytest.raises(InputError, match="has 2 values, where there are 3 labels"):
        read_records([{"text": "a", "labels": [0, 1]}], "labels", names=["a", "b", "c"])


def test_a_column_for_each_label_is_recognised(saved_as):
    path = saved_as(
        "a.tsv", tsv("text\tjoy\tfear\tanger", ["1\t0\t1", "0\t0\t1", "0\t1\t0", "\t\t"])
    )
    data = read_records(path, None)
    assert (data.kind, data.names, data.unlabelled) == ("labels", ("joy", "fear", "anger"), 1)
    assert column(data, "label") == [[1, 0, 1], [0, 0, 1], [0, 1, 0]]
    with pytest.raises(InputError, match="multi-label data, with a column for each of 'joy'"):
        read_corpus(path, path)


@pytest.mark.parametrize(
    "classes",
    [["Arts, Crafts", "Home, Garden"], ["Cause(e1,e2)", "Cause(e2,e1)"], ["good", "very good"]],
)
def test_a_comma_in_a_class_name_is_not_a_list(classes):
    data = read_records((TEXTS, classes * 2), None)
    assert (data.kind, data.names) == ("class", tuple(classes))


@given(st.lists(st.lists(st.sampled_from("abcd"), unique=True, min_size=1), min_size=1))
def test_the_order_of_labels_in_a_cell_makes_no_difference(rows):
    source = [{"text": "a text", "label": ",".join(row)} for row in rows]
    data = read_records(source, "labels", names=["d", "c", "b", "a"])
    assert column(data, "label") == [[int(name in row) for name in "dcba"] for row in rows]


@pytest.mark.parametrize(
    "content",
    [
        "query\tpassage\tscore\nwhat is it\tit is this\t0.5\nwho\tnot me\t-2.25\n",
        "document;query;Score\nit is this;what is it;0,5\nnot me;who;-2,25\n",
        "sentence1,sentence2,label\nwhat is it,it is this,5e-1\nwho,not me,-2.25\nx,y,n/a\n",
    ],
)
def test_scored_pairs_have_the_query_first(saved_as, content):
    data = read_records(saved_as("a.csv", content), "number", names=["LABEL_0"])
    assert data.records == [
        {"text": "what is it", "text_pair": "it is this", "label": 0.5},
        {"text": "who", "text_pair": "not me", "label": -2.25},
    ]
    assert guess_kind(saved_as("a.csv", content)) == "number"


def test_a_number_with_thousands_is_no_list_of_labels():
    rows = [{"text": "a b", "score": x, "remark": "seen"} for x in ("1,234.5", "0.5", "1.5")]
    assert column(read_records(rows, None), "label") == [1234.5, 0.5, 1.5]


def test_several_outputs_come_from_a_list_or_a_column_each():
    for row in {"label": [0.5, 2]}, {"arousal": 2, "valence": 0.5}:
        data = read_records([{"text": "calm", **row}], "number", names=["valence", "arousal"])
        assert data.records == [{"text": "calm", "label": [0.5, 2.0]}]


WORDS = [["Ann", "left", "#", '"'], ["Oslo", "."]]
TAGS = [["B-PER", "O", "O", "O"], ["B-LOC", "O"]]
TAG_NAMES = ["O", "B-PER", "I-PER", "B-LOC"]
SENTENCES = list(zip(WORDS, TAGS, strict=True))


def conll(line, end="\n"):
    rows = (enumerate(zip(*sentence, strict=True), 1) for sentence in SENTENCES)
    return end.join("".join(line.format(*pair, n=n) + "\n" for n, pair in row) for row in rows)


BY_WORD = pd.DataFrame({"sentence_id": [7, 8], "words": WORDS, "labels": TAGS})
BY_WORD = BY_WORD.explode(["words", "labels"])
TAGGED = {
    "by-word.csv": BY_WORD.to_csv(index=False),
    "by-word.tsv": BY_WORD.to_csv(index=False, sep="\t"),
    "blank-rows.csv": "Word,Tag\n" + conll("{},{}", ",\n").replace('"', '""""'),
    "tabs.conll": conll("{}\t{}", "\t\n"),
    "spaces.txt": conll("{} {}").rstrip(),
    "2003.txt": "-DOCSTART- -X- -X- O\n\n" + conll("{} NN I-NP {}"),
    "padded.txt": conll("{} {} ", " \n"),
    "numbered.tsv": "# from a paper\n" + conll("{n}\t{}\t{}", "\n# sent_id = 2\n"),
    "header.tsv": "Token\tTag\n" + conll("{}\t{}"),
    "lists.jsonl": jsonl(*({"tokens": w, "pos_tags": w, "ner_tags": t} for w, t in SENTENCES)),
    "lists.csv": pd.DataFrame({"tokens": WORDS, "tags": TAGS}).to_csv(),
    "rows.tsv": "words\tlabels\n"
    + "".join(f"{' '.join(w)}\t{' '.join(t)}\n" for w, t in SENTENCES),
}


@pytest.mark.parametrize("name", TAGGED)
def test_tagged_words_follow_the_models_order(saved_as, name):
    path = saved_as(name, TAGGED[name])
    data = read_records(path, "tags", names=TAG_NAMES)
    assert (column(data, "tokens"), column(data, "tags")) == (WORDS, [[1, 0, 0, 0], [3, 0]])
    assert read_records(path, "tags", like=data).records == data.records
    guessed = read_records(path, None)
    assert (guessed.kind, guessed.names) == ("tags", ("O", "B-LOC", "B-PER"))


def test_a_word_in_each_row_may_hold_a_space_and_a_sentence_of_none_is_left_out(saved_as):
    rows = "sentence_id,word,tag\n1,In ,O\n1,New York,B-LOC\n2,,O\n2,,O\n3,Ann,B-PER\n"
    data = read_records(saved_as("a.csv", rows), "tags", names=TAG_NAMES)
    assert (column(data, "tokens"), data.unlabelled) == ([["In", "New York"], ["Ann"]], 1)


def test_the_models_tags_choose_the_conll_column(saved_as):
    data = read_records(saved_as("a.txt", TAGGED["2003.txt"]), "tags", names=["VB", "NN"])
    assert (column(data, "tags"), data.rows) == ([[1] * 4, [1] * 2], [3, 8])


def test_a_datasets_tag_numbers_go_by_their_names():
    data = Dataset.from_dict({"tokens": WORDS, "ner_tags": [[0, 2, 2, 2], [1, 2]]})
    data = data.cast_column("ner_tags", List(ClassLabel(names=["B-PER", "B-LOC", "O"])))
    assert column(read_records(data, "tags", names=TAG_NAMES), "tags") == [[1, 0, 0, 0], [3, 0]]


TURNS = [
    {"prompt": "Say, a word: ", "completion": " yes\n"},
    {"prompt": " 2+2=", "completion": "4"},
]


@pytest.mark.parametrize(
    "names", [("prompt", "completion"), ("question", "answer"), ("source", "target")]
)
@pytest.mark.parametrize("kind", ["completion", "translation"])
def test_prompts_and_completions_keep_their_spaces(saved_as, names, kind):
    frame = pd.DataFrame(TURNS).set_axis(names, axis=1)
    sources = [
        frame,
        saved_as("a.jsonl", frame.to_json(orient="records", lines=True)),
        saved_as("a.csv", frame.to_csv()),
        saved_as("a.tsv", frame.to_csv(sep="\t", index=False)),
        [tuple(turn.values()) for turn in TURNS],
        (frame[names[0]], frame[names[1]]),
    ]
    for source in sources:
        assert read_records(source, kind).records == TURNS


@given(st.lists(st.tuples(*[st.text('a ,"\n;').filter(str.strip)] * 2), min_size=1, max_size=4))
def test_whatever_a_csv_writer_saves_as_a_completion_is_read_back(saved_as, rows):
    stream = io.StringIO()
    csv.writer(stream).writerows([("prompt", "completion"), *rows])
    assert read_records(saved_as("a.csv", stream.getvalue()), "completion").texts == rows


def test_an_instruction_and_its_input_make_one_prompt():
    rows = [
        {"instruction": "Add.", "input": "1 and 2", "output": "3", "text": "Add. 1 and 2 3"},
        {"instruction": "Greet.", "input": "", "output": "Hi"},
        {"instruction": "Wait.", "input": "", "output": None},
    ]
    data = read_records(rows, "completion")
    assert (data.texts, data.unlabelled) == ([("Add.\n\n1 and 2", "3"), ("Greet.", "Hi")], 1)


CHAT = [{"role": "user", "content": "Hi "}, {"role": "assistant", "content": " Hello"}]


@pytest.mark.parametrize(
    "row",
    [
        {"messages": CHAT, "prompt": "Hi "},
        {"messages": json.dumps(CHAT)},
        {"messages": [CHAT[0] | {"role": "USER"}, CHAT[1] | {"role": " Assistant "}]},
        {"prompt": CHAT[:1], "completion": CHAT[1:]},
        {"conversations": [{"from": "human", "value": "Hi "}, {"from": "gpt", "value": " Hello"}]},
    ],
)
def test_chats_become_messages(row):
    assert read_records([row], "completion").records == [{"messages": CHAT}]


def test_plain_text_has_a_paragraph_on_each_line(saved_as):
    path = saved_as(
        "a.txt", ' = A, b = \n \n "One", he said, and\tleft. \nText, source, or both.\n'
    )
    data = read_records(path, None)
    assert column(data, "text") == [
        " = A, b = ",
        ' "One", he said, and\tleft. ',
        "Text, source, or both.",
    ]
    assert (data.kind, data.rows, data.where(1)) == ("completion", [1, 3, 4], f"{path}, line 3")


def test_a_plugins_rows_stay_as_they_are(saved_as):
    rows = [{"question": " Which?", "choices": ["a", "b"], "label": 1}, {"question": "And?"}]
    data = read_records(saved_as("a.jsonl", jsonl(*rows)), "record")
    assert data.records == read_records(rows, "record", like=data).records == rows


@pytest.mark.parametrize(
    ("rows", "kind", "message"),
    [
        (TURNS, "class", "found no label column, and the task needs texts with one class"),
        (TURNS, "tags", "found no text column, and the task needs words with a tag each"),
        ([{"text": "a", "label": 1}], "completion", "needs prompts and completions.*plain text"),
        ([{"text": "a", "label": 1}], "translation", "needs source and target texts"),
        ([{"text": "a b", "label": 1}], "tags", "index 0: .* 1 tags for 2 words"),
        ([{"text": "a", "label": "good"}], "number", "index 0: .*'good', where a number"),
        ([{"text": "a", "label": "1,234"}], "number", "'1,234', where a number"),
        ([{"text": "a", "label": float("inf")}], "number", "'inf', where a number"),
        ([{"text": "a", "label": x} for x in ([1, 1, 0], [1, 0])], "labels", "index 1: .*2 values"),
        ([{"text": "a", "label": x} for x in ("x,y", "x.")], "labels", "index 1: .*punctuation"),
        ([{"text": "a b", "x": 1, "y2": 0, "z": n} for n in (0, 1, 1, 0, 7)], "labels", "index 4"),
        ([{"text": "a", "label": [0.2, 1]}], "labels", "index 0: each label needs 0 or 1"),
        ([{"text": "a", "category": "x"}], "completion", "needs prompts and completions"),
        ([{"prompt": "a"}], "completion", "needs prompts and completions"),
        ([{"messages": CHAT}], "translation", "needs source and target texts"),
        ([{"messages": CHAT[:1]}], "completion", "no labelled rows"),
        ([{"messages": [{"text": "a"}]}], "completion", "index 0: .*a role and a content"),
        ([{"question": "a", "context": "b", "answer": "c"}], "completion", "'question' or 'cont"),
        ([{"translation": {"de": "a", "en": "b"}}], "translation", "'de', 'en'.*--text-column"),
        (TURNS, "poem", "no kind of data 'poem'"),
    ],
)
def test_data_that_does_not_suit_the_task_is_refused(rows, kind, message):
    with pytest.raises(InputError, match=message):
        read_records(rows, kind)


@pytest.mark.parametrize("kind", ["class", "number", "completion"])
def test_conll_is_refused_for_other_tasks(saved_as, kind):
    with pytest.raises(InputError, match="in CoNLL's columns, but the task needs"):
        read_records(saved_as("a.txt", TAGGED["spaces.txt"]), kind)


def test_a_conll_line_without_its_tag_is_named(saved_as):
    with pytest.raises(InputError, match="line 2: expected 2 cells"):
        read_records(saved_as("a.conll", "Ann\tB-PER\nleft\n.\tO\n"), "tags")


@pytest.mark.parametrize(
    ("name", "kind", "rows", "names"),
    [
        ("banking77/train.csv", "class", 10_003, 77),
        ("rte/train.tsv", "class", 2_490, 2),
        ("wnut17/train.conll", "tags", 3_394, 13),
        ("wnut17/dev.conll", "tags", 1_009, 13),
        ("gsm8k/train.jsonl", "completion", 3_000, 0),
        ("wikitext2/valid.txt", "completion", 2_461, 0),
    ],
)
def test_public_files_are_recognised_and_read_whole(data_dir, name, kind, rows, names):
    data = read_records(data_dir / name, None)
    assert (data.kind, len(data), len(data.names), data.notes) == (kind, rows, names, ())
