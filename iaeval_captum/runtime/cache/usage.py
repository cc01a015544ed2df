"""What a cache folder holds, by kind, and clearing it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from iaeval_captum.errors import InputError
from iaeval_captum.outputs import remove_abandoned_drafts

#: The folders under `v1`, and what each holds.
KINDS = {
    "models": "full models",
    "features": "last-layer features",
    "gradients": "gradient indexes",
    "samples": "outputs that check a model against its data",
    "fine-tunes": "retrained models' outputs",
    "embeddings": "sentence vectors",
    "parses": "dependency trees",
    "gec-scores": "GEC metrics' scores",
}

_FORMAT = re.compile(r"v\d+")
_ENTRY = re.compile(r"[0-9a-f]{32}((\.\w+)?\.(npy|safetensors|json)(\.xxh3)?)?")
_IN_ENTRY = re.compile(r"[0-9a-f]{32}\.log|.+\.(npy|safetensors|json)(\.xxh3)?")


def _places(folder: Path, kind: str) -> list[Path]:
    """The folder of this kind in each version of the format."""
    if kind not in KINDS:
        raise InputError(f"The cache has no kind {kind!r}. It has {', '.join(KINDS)}.")
    return [place for place in folder.glob(f"v*/{kind}") if _FORMAT.fullmatch(place.parent.name)]


def _files(place: Path) -> Iterator[Path]:
    """The files that have the cache's own names. Links are never followed."""
    for entry in place.glob("*"):
        if not _ENTRY.fullmatch(entry.name) or entry.is_symlink():
            continue
        if entry.is_dir():
            yield from (file for file in entry.glob("*") if _IN_ENTRY.fullmatch(file.name))
        elif entry.suffix:
            yield entry


def usage(folder: Path, kinds: Iterable[str] = KINDS) -> dict[str, dict[str, int]]:
    """The `files` and `bytes` of each kind."""
    found = {}
    for kind in kinds:
        sizes = []
        for file in (file for place in _places(folder, kind) for file in _files(place)):
            with suppress(FileNotFoundError):  # another process is clearing it
                sizes.append(file.lstat().st_size)
        found[kind] = {"files": len(sizes), "bytes": sum(sizes)}
    return found


def clear(folder: Path, kinds: Iterable[str] = KINDS) -> None:
    """Delete these kinds of work. The folder may be anyone's, so nothing else in it is touched."""
    for place in [place for kind in kinds for place in _places(folder, kind)]:
        for file in list(_files(place)):
            file.unlink(missing_ok=True)
        entries = [entry for entry in place.glob("*") if _ENTRY.fullmatch(entry.name)]
        for emptied in (*entries, place):
            with suppress(OSError):  # it is a link, or holds something else
                remove_abandoned_drafts(emptied)
                emptied.rmdir()
