"""Reading the text files that users give."""

from os import PathLike, fspath
from pathlib import Path

from iaeval_captum.errors import InputError


def read_text(path: str | PathLike[str], form: str = "plain text") -> str:
    """A UTF-8 file, with or without a byte order mark. `form` is what it should be saved as."""
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {fspath(path)}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{fspath(path)}, line {line}: not UTF-8 text. Save it as {form}, in UTF-8."
        ) from error
