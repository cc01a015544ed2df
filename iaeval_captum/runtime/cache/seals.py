"""Checksums for whole cached files, so that damage is noticed and the work done again."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import xxhash

from iaeval_captum.outputs import replacing, write_text

SEAL = ".xxh3"


def checksum(path: Path) -> str:
    """A hash of a file's bytes."""
    found = xxhash.xxh3_128()
    with path.open("rb") as file:
        while block := file.read(2**20):
            found.update(block)
    return found.hexdigest()


@contextmanager
def sealing(path: Path) -> Iterator[Path]:
    """Yield a draft that replaces `path` in one step, and keep its checksum beside it."""
    with replacing(path) as draft:
        yield draft
        write_text(path.with_name(path.name + SEAL), checksum(draft))


def is_intact(path: Path) -> bool:
    """Whether `path` exists, and holds exactly what `sealing` wrote."""
    try:
        return path.with_name(path.name + SEAL).read_bytes() == checksum(path).encode()
    except OSError:
        return False
