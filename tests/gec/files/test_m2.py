import re

import pytest

from iaeval_captum.errors import InputError
from iaeval_captum.gec.edits import Edit
from iaeval_captum.gec.files import read_m2


def edit(span, correction, annotator=0, kind="X"):
    return f"A {span}|||{kind}|||{correction}|||REQUIRED|||-NONE-|||{annotator}"


def write(folder, *lines):
    path = folder / "edits.m2"
    path.write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    return path


def corrections(m2):
    return {name: [s.correction for s in sentences] for name, sentences in m2.systems.items()}


def test_a_missing_annotator_and_a_noop_mean_no_change(tmp_path):
    first = ["S He go .", edit("1 2", "goes", 10, "SVA"), edit("-1 -1", "-NONE-", 2, "noop")]
    m2 = read_m2(write(tmp_path, *first, "", "S Fine .", "", "S a b", edit("0 1", "", 2)))
    assert list(corrections(m2).items()) == [
        ("2", ["He go .", "Fine .", "b"]),
        ("10", ["He goes .", "Fine .", "a b"]),
    ]
    assert m2.systems["10"][0].edits == (Edit(1, 2, "go", "goes", "SVA"),)
    assert m2.notes == []


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["S a b"], "a b"),
        (["S", edit("0 0", "x")], "x"),
        (["S a b", edit("0 1", "-NONE-")], "b"),
        (["S a b", edit("0 1", "x||y")], "x b"),
        (["S a b", edit("0 1", "|")], "| b"),
        (["S a b", edit("1 2", "z"), edit("1 1", "y"), edit("1 1", "x")], "a y x z"),
    ],
)
def test_the_formats_corners(tmp_path, lines, expected):
    assert corrections(read_m2(write(tmp_path, *lines))) == {"0": [expected]}


def test_an_edit_that_only_marks_an_error_is_a_note(tmp_path):
    m2 = read_m2(write(tmp_path, "S a b", edit("0 1", "a", kind="UNK")))
    assert m2.systems["0"][0].edits == ()
    assert "line 2: The UNK edit" in m2.notes[0]


@pytest.mark.parametrize("bad", [edit("3 4", "y"), edit("1 1", "y"), edit("0 2", "x"), "A 2 3|||y"])
def test_a_bad_edit_is_an_error_or_on_request_a_note(tmp_path, bad):
    path = write(tmp_path, "S a b c", edit("0 2", "x"), bad)
    with pytest.raises(InputError, match=r"(?s)edits\.m2.*line 3: .*skip_bad"):
        read_m2(path)
    m2 = read_m2(path, skip_bad=True)
    assert corrections(m2) == {"0": ["x c"]}
    assert "line 3" in m2.notes[0]


@pytest.mark.parametrize("line", ["Some plain text", edit("0 1", "x"), ""])
def test_other_files_are_refused(tmp_path, line):
    with pytest.raises(InputError, match=r"line 1: this is not M2|has no sentences"):
        read_m2(write(tmp_path, line), skip_bad=True)


def test_conll_2014_is_read_whole(data_dir):
    path = data_dir / "m2" / "nucle14-2a.m2"
    systems = read_m2(path).systems
    assert {name: len(sentences) for name, sentences in systems.items()} == {"0": 1312, "1": 1312}
    count = sum(len(s.edits) for sentences in systems.values() for s in sentences)
    assert count == path.read_text(encoding="utf-8").count("\nA ") - 275


def test_all_of_jflegs_bad_edits_are_named(data_dir):
    path = data_dir / "m2" / "jfleg-dev.ref.m2"
    with pytest.raises(InputError) as error:
        read_m2(path)
    assert len(re.findall(r"line \d+", str(error.value))) == 19
    assert sum("does not fit" in note for note in read_m2(path, skip_bad=True).notes) == 19
