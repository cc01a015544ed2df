"""Files as people save them give the clean file's result, or a message."""

import csv
import io
import json
import subprocess
import sys
from contextlib import suppress

import pyarrow as pa
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from iaeval_captum.data import read_corpus, summarise
from iaeval_captum.errors import InputError

ROWS = [
    ('"Great" is too weak a word', 1),
    ("dull, slow; far too long", 0),
    ("n/a", 1),
    ('"an opening quote that never closes', 0),
    ("null", 0),
    ('a 12" record', 1),
    ("one line\u2028and\x85no\x0cmore", 1),
    ("=1+1 </script> 很好", 0),
]
PAIRS = [
    ("怎么煮米饭", "米饭如何煮", 1),
    ("今天几点日落", "明天会下雨吗", 0),
    ("哪里能买到地图", "地图在哪里买", 1),
    ("猫为什么怕水", "狗能活多少年", 0),
]
HEADER = ("text", "label")


def raw(rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def saved(rows, **dialect):
    stream = io.StringIO()
    csv.writer(stream, **dialect).writerows(rows)
    return stream.getvalue()


def records(rows):
    return [dict(zip(HEADER, row, strict=True)) for row in rows]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def read(content, name="data.txt", **options):
        path = folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_corpus(path, path, **options)

    return read


def rows_of(corpus):
    split = corpus.train
    return [(*text, label) for text, label in zip(split.texts, split.labels, strict=True)]


CLEAN = raw([HEADER, *ROWS])
JSONL = "\n".join(json.dumps(record, ensure_ascii=False) for record in records(ROWS))
WAYS = {
    "unescaped quotes": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n \t\n"),
    "title": "Film reviews\n\n" + CLEAN,
    "padded title": saved([("Film reviews", ""), ("", ""), HEADER, *ROWS]),
    "title of two cells": "Exported,2024\n" + saved([HEADER, *ROWS]),
    "header case": raw([(" Text", "LABEL "), *ROWS]),
    "unusual header": raw([("utterance", "stars"), *ROWS]),
    "repeated header": raw([HEADER, *ROWS[:3], ("\ufefftext", "label"), *ROWS[3:]]),
    "no header": raw(ROWS),
    "no header, but a title": "Film reviews\n" + raw(ROWS),
    "no header, commas": saved(ROWS),
    "no header, semicolons": saved(ROWS, delimiter=";"),
    "no header, ids": raw((i, *row) for i, row in enumerate(ROWS)),
    "no header, codes": raw((f"train_{i}", *row) for i, row in enumerate(ROWS)),
    "label first": raw(row[::-1] for row in [HEADER, *ROWS]),
    "label first, no header": raw(row[::-1] for row in ROWS),
    "words": raw([HEADER, *((text, ["bad", "good"][label]) for text, label in ROWS)]),
    "words, no header": raw((text, ["bad", "good"][label]) for text, label in ROWS),
    "1 beside 1.0": CLEAN.replace("\t1\n", "\t1.0\n", 2),
    "decimal comma": CLEAN.replace("\t1\n", "\t1,0\n", 2),
    "numpy numbers": raw([HEADER, *((text, f"{label:.18e}") for text, label in ROWS)]),
    "trailing tabs": CLEAN.replace("\n", "\t\n", 3),
    "commas": saved([HEADER, *ROWS]),
    "semicolons": "sep=;\n" + saved([HEADER, *ROWS], delimiter=";"),
    "quoted tsv": saved([HEADER, *ROWS], delimiter="\t"),
    "all quoted tsv": saved([HEADER, *ROWS], delimiter="\t", quoting=csv.QUOTE_ALL),
    "pandas index": saved([("", *HEADER), *((i, *row) for i, row in enumerate(ROWS))]),
    "pandas without names": saved([(0, 1), *ROWS]),
    "empty text_b": raw([("text_a", "text_b", "label"), *((t, "", y) for t, y in ROWS)]),
    "fenced": f"```tsv\n{CLEAN}```\n",
    "jsonl": JSONL,
    "jsonl from windows": "\ufeff" + JSONL.replace("\n", "\r\n\r\n"),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_file_as_people_save_it_gives_the_clean_result(read, way):
    corpus = read(WAYS[way])
    assert rows_of(corpus) == ROWS
    assert corpus.train.unlabelled == 0


def test_a_json_array_is_read(read):
    assert rows_of(read(json.dumps(records(ROWS), indent=2), "data.json")) == ROWS


def test_parquet_is_read(tmp_path):
    path = tmp_path / "data.parquet"
    parquet.write_table(pa.Table.from_pylist(records([*ROWS, ("no label", None)])), path)
    corpus = read_corpus(path, path)
    assert (rows_of(corpus), corpus.train.unlabelled) == (ROWS, 1)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_headerless_pairs_keep_their_first_row(read, order):
    corpus = read(raw([row[i] for i in order] for row in PAIRS))
    assert rows_of(corpus) == PAIRS
    assert "has no header" in corpus.notes[0]


@pytest.mark.parametrize("first", [("这是什么？", "那是什么？", ""), ("这是", "那是", "-")])
def test_an_unlabelled_first_row_is_no_header(read, first):
    corpus = read(raw([first, *PAIRS]))
    assert (rows_of(corpus), corpus.train.unlabelled) == (PAIRS, 1)


@pytest.mark.parametrize(
    "rows",
    [
        [("text", 1), ("sentiment", 0), *ROWS],
        [('"opens here', 1), ('and closes here"', 0), ("plain", 1)],
        [('"Wow"', 1), ("plain", 0), ("also plain", 1), ("and this", 0)],
    ],
    ids=["texts like names", "quotes that pair up across rows", "one text in quotes"],
)
def test_texts_that_look_like_markup_stay_as_written(read, rows):
    assert rows_of(read(raw(rows))) == rows


def test_trailing_tabs_do_not_make_stray_quotes_merge_rows(read):
    corpus = read('text\tlabel\n"opens\t1\nplain\t0\t\ncloses"\t1\n')
    assert rows_of(corpus) == [('"opens', 1), ("plain", 0), ('closes"', 1)]


def test_skipped_lines_are_reported(read):
    assert "above line 3: 'Film reviews'" in read(WAYS["title"]).notes[0]


@pytest.mark.parametrize(
    ("names", "order"),
    [
        (("id", "qid1", "question1", "question2", "is_duplicate"), (2, 3)),
        (("idx", "genre", "hypothesis", "premise", "label"), (3, 2)),
        (("idx", "genre", "query", "document", "label"), (3, 2)),
        (("label1", "pairID", "Sentence 1", "Sentence 2", "Gold Label"), (2, 3)),
        (("guid", "category", "text_a", "text_b", "label"), (2, 3)),
    ],
)
def test_usual_column_names_need_no_option(read, names, order):
    rows = [(i, 1 - y, a, b, y) for i, (a, b, y) in enumerate(PAIRS)]
    corpus = read(raw([names, *rows]))
    assert rows_of(corpus) == [(*(row[i] for i in order), row[4]) for row in rows]
    assert corpus.notes == ()


def test_a_second_text_that_is_not_read_is_reported(read):
    assert "'evidence'" in read(raw([("text", "evidence", "label"), *PAIRS])).notes[0]


def test_columns_are_chosen_by_name_or_number_in_order(read):
    swapped = [(b, a, y) for a, b, y in PAIRS]
    named = raw([("claim", "source", "ok"), *PAIRS])
    assert rows_of(read(named, text_columns=["Source", "claim"], label_column="ok")) == swapped
    assert rows_of(read(named, text_columns=["2", "1"], label_column="3")) == swapped
    assert rows_of(read(raw(PAIRS), text_columns=["2", "1"], label_column="3")) == swapped


def test_the_options_settle_whether_the_first_row_is_a_header(read):
    content = "ping\tgreet\nso long\tleave\nwho is it\task\nbye now\tleave\n"
    with pytest.raises(InputError, match=r"line 1: cannot tell.*--text-column and --label-column"):
        read(content)
    assert len(read(content, text_columns=["1"], label_column="2").train.texts) == 4
    assert len(read(content, text_columns=["ping"], label_column="greet").train.texts) == 3


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("text\tlabel\n", {}, "no rows"),
        ("just some\nlines of text\n", {}, "found no table"),
        (CLEAN.encode("utf-16"), {}, "line 1: not UTF-8"),
        ("text,label\ncafé,1\n".encode("cp1252"), {}, "line 2: not UTF-8"),
        (CLEAN + "cut in\ntwo\t1\n", {}, "line 10: expected 2 cells"),
        ("text,label\nfine,1\nslow, dull,0\n", {}, "line 3: expected 2 cells.*in quotes"),
        ('text,label\n"two\nlines",1\n"open,0\nfine,1\n', {}, "line 4: cannot read the row"),
        ("text,spam\nwin now,spam\nhello,ham\nhi,ham\n", {}, "line 1: cannot tell"),
        ("A good film.\tl\n" + raw(ROWS), {}, "line 1: cannot tell"),
        (raw([("claim", "source", "label"), *PAIRS]), {}, "'claim' or 'source'.*--text-column"),
        (raw([("text", "review", "label"), *PAIRS]), {}, "'text' or 'review'.*--text-column"),
        ("premise,hypothesis,label\n,a,1\n,b,0\n", {}, "line 2: .*'premise' is empty"),
        ("text,label,Label\na,0,1\nb,1,0\n", {}, "'label' or 'Label'.*--label-column"),
        ("text,class,sentiment\na,0,1\nb,1,0\n", {}, "'class' or 'sentiment'.*--label-column"),
        (raw((*row, 1 - row[1]) for row in ROWS), {}, "column 2 or 3.*--label-column"),
        ("index\tsentence\n0\tfine\n1\tdull\n", {}, "no label column.*--label-column"),
        (CLEAN, {"text_columns": ["body"]}, "--text-column 'body'.*'text', 'label'"),
        (CLEAN, {"label_column": "3"}, "--label-column '3'"),
        (CLEAN, {"text_columns": ["text"], "label_column": "text"}, "different column"),
        (CLEAN, {"text_columns": ["a", "b", "c"]}, "once, or twice"),
        (JSONL + "\n{broken", {}, "line 9: not valid JSON"),
        (JSONL + "\n3", {}, "line 9: expected an object"),
        (JSONL + '\n{"text": "a", "label": [0, 1]}', {}, "line 9: .*multi-label"),
        (JSONL + '\n{"text": ["a"], "label": 0}', {}, "line 9: .*type list"),
        (JSONL + '\n{"text": "cut \\ud83d", "label": 1}', {}, "line 9: .*half of a character"),
        (CLEAN, {"name": "data.parquet"}, "Cannot load .*data.parquet"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_what_cannot_be_read_is_refused_with_its_cause(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


@pytest.mark.parametrize("name", ["absent.tsv", "absent.parquet", "."])
def test_a_path_that_is_no_file_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="Cannot"):
        summarise(tmp_path / name)


def texts(alphabet):
    text = st.text(alphabet, min_size=1, max_size=8).map(str.strip).filter(bool)
    return st.lists(text, min_size=2, max_size=6)


def labelled(texts):
    return [(text, i % 2) for i, text in enumerate(texts)]


@settings(max_examples=300)
@given(
    texts('ab1 ",;|\t\n\\'),
    st.sampled_from("\t,;"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
)
def test_whatever_a_csv_writer_saves_is_read_back(read, texts, delimiter, quoting):
    # Between tabs, such a text cannot be told from two rows with unescaped quotes.
    assume(delimiter != "\t" or not any("\t" in text and "\n" in text for text in texts))
    rows = labelled(texts)
    assert rows_of(read(saved([HEADER, *rows], delimiter=delimiter, quoting=quoting))) == rows


@settings(max_examples=200)
@given(texts('ab ",;'))
def test_unescaped_quotes_never_merge_rows(read, texts):
    rows = labelled([*texts, 'a stray " quote'])
    assert rows_of(read(raw([HEADER, *rows]))) == rows


@settings(max_examples=500)
@given(st.lists(st.sampled_from([*'\t\t\n\n\n,;"01- a{[²', "text", "label", "-1", "b c", ".5"])))
def test_any_file_gives_a_sound_corpus_or_a_message(read, parts):
    with suppress(InputError):
        corpus = read("".join(parts))
        assert len(corpus.train.texts) == len(corpus.train.labels)
        assert len(set(corpus.train.labels)) > 1


def test_reading_loads_no_torch(tmp_path):
    (tmp_path / "data.tsv").write_text(CLEAN, encoding="utf-8")
    code = (
        "import sys; from iaeval_captum.data import summarise; summarise(sys.argv[1]);"
        "print({'torch', 'datasets'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, tmp_path / "data.tsv"]
    assert subprocess.check_output(command, text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("name", "rows", "text_columns", "label_column"),
    [
        ("sst2/train.tsv", 67_349, ["sentence"], "label"),
        ("sst2/dev.tsv", 872, ["sentence"], "label"),
        ("mnli/train.jsonl", 10_000, ["document", "query"], "label"),
        ("mnli/dev.jsonl", 9_815, ["document", "query"], "label"),
        ("mnli/glue-layout.tsv", 48, ["sentence1", "sentence2"], "gold_label"),
        ("chnsenticorp/train.tsv", 9_600, ["text_a"], "label"),
        ("chnsenticorp/dev.tsv", 1_200, ["text_a"], "label"),
    ],
)
def test_public_files_give_their_row_counts(data_dir, name, rows, text_columns, label_column):
    summary = summarise(data_dir / name)
    assert (summary.rows, summary.unlabelled, summary.notes) == (rows, 0, [])
    assert (summary.text_columns, summary.label_column) == (text_columns, label_column)


@pytest.mark.parametrize("name", ["sst2/train.tsv", "chnsenticorp/train.tsv"])
def test_public_files_read_alike_without_their_header(data_dir, read, name):
    content = (data_dir / name).read_bytes()
    assert rows_of(read(content.partition(b"\n")[2])) == rows_of(read(content))
