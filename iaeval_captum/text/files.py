"""Reading the text files that users give."""

import bz2
import gzip
import lzma
from collections.abc import Callable
from os import PathLike, fspath
from pathlib import Path
from typing import IO

from iaeval_captum.errors import InputError, trying

_COMPRESSED: dict[str, Callable[..., IO[str]]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}


def read_text(
    path: str | PathLike[str], form: str = "plain text", encoding: str | None = None
) -> str:
    """A file's text, without a byte order mark. The file's suffix says if it is compressed.

    Args:
        form: What the file should be saved as, for the message.
        encoding: A name that Python knows. The default is UTF-8, and nothing is guessed.
    """
    name, opened = fspath(path), _COMPRESSED.get(Path(path).suffix.lower(), open)
    with trying(f"read {name}"):
        try:
            with opened(path, "rt", encoding=encoding or "utf-8") as stream:
                return str(stream.read()).removeprefix("\ufeff")
        except LookupError as error:
            raise InputError(f"--encoding {encoding!r} is not a known text encoding.") from error
        except OSError as error:
            raise InputError(f"Cannot read {name}: {error.strerror or error}.") from error
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise InputError(
                f"{name}, line {line}: not {encoding or 'UTF-8'} text. Name its encoding with "
                f"--encoding, such as utf-16, cp1252 or gbk, or save it as {form}, in UTF-8."
            ) from error


def format_suffix(path: str | PathLike[str]) -> str:
    """The suffix that tells a file's format: `.tsv` for `a.TSV` and for `a.tsv.gz`."""
    file = Path(path)
    return (file.with_suffix("") if file.suffix.lower() in _COMPRESSED else file).suffix.lower()
