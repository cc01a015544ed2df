import pytest

from iaeval_captum.errors import InputError
from iaeval_captum.gec.files import read_parallel


def read(folder, *contents):
    paths = [folder / f"{number}.txt" for number in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_parallel(*paths)


@pytest.mark.parametrize(
    "saved", ["a\nb", "a \nb \n", "\ufeffa\r\nb\r\n", "a\rb\r", "a\nb\n\n \n"], ids=ascii
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, saved):
    assert read(tmp_path, saved, "a\nb\n", saved) == [["a", "b"]] * 3
    assert read(tmp_path, saved, saved) == [["a", "b"]] * 2


def test_empty_lines_and_unicode_separators_keep_the_alignment(tmp_path):
    odd = "a\u2028b\x85c\x0cd"
    assert read(tmp_path, f"{odd}\n\ne\n", "\nx\n\n") == [[odd, "", "e"], ["", "x", ""]]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("a\n", r"0.txt has 2 lines but .*1.txt has 1\."),
        ("a\n\nb\n", r"has 2 lines but .* has 3\."),
        ("", r"has 2 lines but .* has 0\."),
        ("a\ncafé\n".encode("latin-1"), "1.txt, line 2: not UTF-8"),
        ("a\nb\n".encode("utf-16"), "not UTF-8"),
        ("a\nb\n".encode("utf-16-le"), "not UTF-8"),
    ],
)
def test_files_that_cannot_be_lined_up_are_refused(tmp_path, other, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, "a\nb\n", other)


def test_missing_and_blank_files_are_named(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*gone"):
        read_parallel(tmp_path / "gone")
    with pytest.raises(InputError, match=r"0\.txt has no sentences"):
        read(tmp_path, "\n", "\n")


def test_public_outputs_line_up(data_dir):
    jfleg, seeda = data_dir / "jfleg", data_dir / "seeda" / "outputs"
    texts = read_parallel(jfleg / "dev.src", *(jfleg / "outputs").iterdir())
    assert [len(lines) for lines in texts] == [754] * 6
    _, fluent = read_parallel(seeda / "INPUT.txt", seeda / "REF-F.txt")
    assert (len(fluent), fluent[96]) == (1312, "")
