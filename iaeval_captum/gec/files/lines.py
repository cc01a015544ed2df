"""Files with one sentence a line."""

from pathlib import Path

from iaeval_captum.errors import InputError
from iaeval_captum.text.files import read_text


def read_lines(path: str | Path) -> list[str]:
    """The stripped lines of a UTF-8 file. A Unicode line separator does not end a line."""
    text = read_text(path)
    if "\0" in text:
        raise InputError(f"{path} holds NUL bytes, so it is not UTF-8 text. Save it as UTF-8.")
    return [line.strip() for line in text.removesuffix("\n").split("\n")] if text else []


def read_parallel(source_path: str | Path, *other_paths: str | Path) -> list[list[str]]:
    """The lines of each file, where line `i` of every file belongs to line `i` of the source."""
    texts = [read_lines(path) for path in (source_path, *other_paths)]
    # Blank lines at the very end count only as far as some file has text.
    size = max((at for lines in texts for at, line in enumerate(lines, 1) if line), default=0)
    for path, lines in zip(other_paths, texts[1:], strict=True):
        if len(lines) != len(texts[0]) and min(len(lines), len(texts[0])) < size:
            raise InputError(
                f"{source_path} has {len(texts[0])} lines but {path} has {len(lines)}. "
                "They need one line for each sentence, in the same order."
            )
    if not size:
        raise InputError(f"{source_path} has no sentences.")
    return [lines[:size] for lines in texts]
