"""Formats beyond delimited text, and tables that invite a wrong reading."""

import gzip
import json
import tracemalloc

import openpyxl
import pandas as pd
import pytest

from iaeval_captum.data import read_corpus, read_records
from iaeval_captum.errors import InputError

ROWS = [("café, très bon", 1), ("dull", 0), ("fine", 1), ("far too long", 0)]
FRAME = pd.DataFrame(ROWS, columns=["text", "label"])
RECORDS = FRAME.to_dict("records")
TSV = FRAME.to_csv(sep="\t", index=False)


def rows_of(source, **options):
    split = read_corpus(source, source, **options).test
    return [(*text, label) for text, label in zip(split.texts, split.labels, strict=True)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("by-id.json", json.dumps({f"r{i}": row for i, row in enumerate(RECORDS)}, indent=2)),
        ("by-number.json", FRAME.to_json(orient="index")),
        ("by-column.json", FRAME.to_json()),
        ("lists.json", json.dumps(FRAME.to_dict("list"), indent=2)),
        ("wrapped.json", json.dumps({"version": 2, "data": RECORDS}, indent=2)),
        ("lines.json", FRAME.to_json(orient="records", lines=True)),
        ("a.tsv.gz", gzip.compress(TSV.encode())),
        ("a.jsonl.gz", gzip.compress(FRAME.to_json(orient="records", lines=True).encode())),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_json_documents_and_compressed_files_are_read(saved_as, name, content):
    assert rows_of(saved_as(name, content)) == ROWS


def test_an_id_that_stands_twice_loses_no_example(saved_as):
    row = json.dumps(RECORDS[0])
    with pytest.raises(InputError, match="the key 'a' stands twice"):
        rows_of(saved_as("a.json", f'{{\n"a": {row},\n"a": {row}\n}}'))


def test_a_data_frame_is_read_whatever_its_index_and_types():
    frame = pd.DataFrame([*ROWS, ("unseen", None), (None, 1)], columns=FRAME.columns)
    assert rows_of(frame.convert_dtypes().set_axis(list("abcdef"))) == ROWS
    assert rows_of(frame) == rows_of((frame.text, frame.label)) == rows_of(ROWS) == ROWS


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_is_read_from_its_one_sheet_of_data(tmp_path):
    sheet = [["Reviews"], [], ["Text", "Label"], *ROWS, ["unseen"]]
    path = workbook(tmp_path / "a.xlsx", about=[["Made in May"]], reviews=sheet)
    assert rows_of(path) == ROWS
    assert read_records(path, "class").where(0) == f"{path}, row 4"
    with pytest.raises(InputError, match="data in the sheets 'train', 'test'"):
        rows_of(workbook(path, train=sheet, test=sheet))


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252", "gbk"])
def test_another_encoding_is_read_only_when_named(saved_as, encoding):
    path = saved_as("a.tsv", TSV.encode(encoding))
    assert rows_of(path, encoding=encoding) == ROWS
    with pytest.raises(InputError, match=r"not UTF-8.*--encoding"):
        rows_of(path)


def test_a_row_with_no_text_is_counted_and_left_out(saved_as):
    path = saved_as("a.tsv", TSV.replace("fine", " \t7\nfine"))
    data = read_records(path, "class")
    assert (data.rows, data.unlabelled, data.names) == ([2, 3, 5, 6], 1, ("0", "1"))
    assert data.notes == (f"{path}: left out 1 of 5 rows for having no text, first at line 4.",)
    assert rows_of(path) == ROWS


STANCES = {"ID": range(4), "Target": list("aabb"), "Tweet": FRAME.text, "Stance": list("yxyx")}
RATINGS = {"review": FRAME.text, "category": list("aabb"), "rating": [5, 1, 5, 1]}


@pytest.mark.parametrize(("columns", "label"), [(STANCES, "Stance"), (RATINGS, "rating")])
@pytest.mark.parametrize("kind", ["class", None])
def test_of_two_columns_that_could_be_the_label_neither_is_taken(columns, label, kind):
    frame = pd.DataFrame(columns)
    with pytest.raises(InputError, match=f"could be in column '.*' or '{label}'.*--label-column"):
        read_records(frame, kind)
    assert rows_of(frame, label_column=label) == ROWS
    assert len(read_records(frame.drop(columns=label), kind)) == 4


@pytest.mark.parametrize(
    ("row", "kind"),
    [
        ("Total\t18", "class"),
        ("Total\t2", "class"),
        ("Reviews in all\t4", "class"),
        ("Average\t0.5", None),
        ("Total\t2", "number"),
    ],
)
def test_a_row_of_totals_is_named(saved_as, row, kind):
    with pytest.raises(InputError, match=r"line 6: .*looks like a total"):
        read_records(saved_as("a.tsv", f"{TSV}{row}\n"), kind)


def test_a_rare_last_class_is_no_total(saved_as):
    assert rows_of(saved_as("a.tsv", f"{TSV}so so\t2\n"))[-1] == ("so so", 2)
    assert rows_of(saved_as("a.tsv", f"{TSV}Total\t9\n"), labels=[0, 1, 9])[-1] == ("Total", 2)


@pytest.mark.parametrize("annotators", [1, 5])
def test_snli_rows_have_one_to_five_annotators_and_the_gold_label_last(saved_as, annotators):
    header = ["index", "sentence1", "sentence2", *(f"label{n + 1}" for n in range(annotators))]
    rows = [
        [*header, "gold_label"],
        ["0", '"A man, he sits.', "He rests.", "neutral", "neutral"],
        ["1", "A dog runs.", "It moves.", "neutral", *["entailment"] * 3, "neutral", "entailment"],
        ["2", "A cat naps.", "It runs.", "contradiction", "contradiction"],
    ]
    assert rows_of(saved_as("a.tsv", "\n".join(map("\t".join, rows)))) == [
        ('"A man, he sits.', "He rests.", 2),
        ("A dog runs.", "It moves.", 1),
        ("A cat naps.", "It runs.", 0),
    ]


def test_a_tab_in_an_snli_sentence_is_not_taken_for_an_annotator(saved_as):
    content = "sentence1\tsentence2\tlabel1\tgold_label\na\tb\tno\tno\na\tb\tc\tyes\tyes\n"
    with pytest.raises(InputError, match="line 3: expected 4 cells"):
        rows_of(saved_as("a.tsv", content))


def test_lines_that_may_be_one_quoted_cell_are_refused(saved_as):
    path = saved_as("a.tsv", 'text\tlabel\nfine\tgood\n"name\tAnn\nage"\tbad\ndull\tbad\n')
    with pytest.raises(InputError, match="line 3: cannot tell whether the quote"):
        rows_of(path)


@pytest.mark.parametrize("name", ["a.tsv", "a.csv", "a.jsonl"])
def test_reading_long_texts_takes_little_more_memory_than_they_do(saved_as, name):
    frame = pd.DataFrame({"text": [f"word {n}, " * 6000 for n in range(60)], "label": [0, 1] * 30})
    lines = frame.to_json(orient="records", lines=True)
    content = lines if name == "a.jsonl" else frame.to_csv(sep="," if name == "a.csv" else "\t")
    path = saved_as(name, content)
    tracemalloc.start()
    data = read_records(path, None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(data) == 60
    assert peak < 3.5 * len(content)
