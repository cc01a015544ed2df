import bz2
import gzip
import lzma

import pytest

from iaeval_captum.errors import InputError
from iaeval_captum.text.files import read_text


@pytest.mark.parametrize(
    ("encoding", "text"),
    [("utf-16", "café 很好"), ("cp1252", "café “x”"), ("gbk", "很好")],
)
def test_another_encoding_is_read_when_named_and_never_guessed(tmp_path, encoding, text):
    path = tmp_path / "a.txt"
    path.write_bytes(f"{text}\r\n".encode(encoding))
    assert read_text(path, encoding=encoding) == f"{text}\n"
    with pytest.raises(InputError, match=r"a.txt, line 1: not UTF-8.*encoding"):
        read_text(path)


@pytest.mark.parametrize("encoding", [None, "utf-8"])
def test_a_byte_order_mark_is_dropped(tmp_path, encoding):
    (tmp_path / "a.txt").write_bytes("café".encode("utf-8-sig"))
    assert read_text(tmp_path / "a.txt", encoding=encoding) == "café"


def test_an_unknown_encoding_is_refused(tmp_path):
    (tmp_path / "a.txt").write_text("a")
    with pytest.raises(InputError, match="'ansii' is not a known text encoding"):
        read_text(tmp_path / "a.txt", encoding="ansii")


@pytest.mark.parametrize(("suffix", "library"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_a_compressed_file_is_read_unless_it_is_cut_short(tmp_path, suffix, library):
    path, content = tmp_path / f"a.txt.{suffix}", library.compress("café\n".encode())
    path.write_bytes(content)
    assert read_text(path) == "café\n"
    path.write_bytes(content[:-9])
    with pytest.raises(InputError, match=r"Cannot read .*a\.txt"):
        read_text(path)
