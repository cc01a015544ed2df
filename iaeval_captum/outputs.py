"""Result folders: checked before the work, written whole, and never overwritten by surprise."""

import atexit
import json
import os
import platform
import random
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any
from uuid import uuid4

import psutil
import xxhash

from iaeval_captum.errors import InputError, loading

RESULTS = "results.json"
REPORT = "report.html"

_DRAFT = "iaeval-draft"
_DAY = 86400
_ATTEMPTS = 6

#: This process's claims: the marker for each result file, and thread, that is yet to be written.
_claims: dict[tuple[Path, int], Path] = {}


def digest(*inputs: Any) -> str:
    """A hash of values that JSON can hold."""
    return xxhash.xxh3_128_hexdigest(json.dumps(inputs, sort_keys=True).encode())


def claim_folder(
    out: str | PathLike[str] | None,
    command: str,
    inputs: str,
    overwrite: bool,
    others: Iterable[str] = (),
) -> Path:
    """Make the folder for a job's files: `results.json`, `report.html` and `others`.

    `inputs` is the `digest` of all that determines the results, which store it under that key.
    Files from the same inputs may be replaced. With no `out`, each job has a folder of its own.
    Until the results are written, jobs with other inputs are refused the folder.
    """
    folder = Path(f"iaeval-results/{command}-{inputs[:8]}" if out is None else out).expanduser()
    check_writable(folder)
    if not _claim(folder / RESULTS, inputs) and not overwrite:
        raise _in_use(folder)
    taken = [name for name in (RESULTS, REPORT, *others) if (folder / name).exists()]
    if taken and not overwrite and _inputs_of(folder / RESULTS) != inputs:
        _release(folder / RESULTS)
        raise InputError(
            f"{folder / taken[0]} comes from other data or settings. Choose another --out, or "
            "replace it with --overwrite."
        )
    return folder


def claim_file(out: str | PathLike[str], overwrite: bool, option: str = "--out") -> Path:
    """A result file that does not exist, and that other jobs are refused until it is written."""
    path = Path(out).expanduser()
    check_writable(path.parent)
    if not _claim(path) and not overwrite:
        raise _in_use(path, option)
    if path.exists() and not overwrite:
        _release(path)
        raise InputError(f"{path} exists. Choose another {option}, or add --overwrite.")
    return path


def free_file(command: str, suffix: str) -> Path:
    """Claim the first `iaeval-results/COMMAND-N.SUFFIX` that no job has written or will write."""
    folder = Path("iaeval-results")
    check_writable(folder)
    for number in count(1):
        path = folder / f"{command}-{number}{suffix}"
        if path.exists() or _slot(path) in _claims or not _claim(path):
            continue
        if not path.exists():  # another job may have finished between the two looks
            break
        _release(path)
    return path


def _in_use(path: Path, option: str = "--out") -> InputError:
    return InputError(
        f"Another job, still running, will write to {path}. Choose another {option}, or if that "
        "job has stopped, add --overwrite."
    )


def _slot(path: Path) -> tuple[Path, int]:
    return path.absolute(), threading.get_ident()


def _claim(path: Path, inputs: str | None = None) -> bool:
    """Mark `path` as this thread's, unless another job has. Jobs with equal `inputs` can share it.

    This needs no locks, which NFS may lack. Each job first leaves its marker and then looks for
    others, so of two at least one sees the other. If both do, both wait a random time.
    """
    target = digest(path.name.casefold())[:16]
    owner = digest(inputs or [_machine(), os.getpid(), threading.get_ident()])[:16]
    if (held := _claims.get(_slot(path))) and owner in held.name and held.exists():
        return True
    _release(path)  # this thread's earlier job has ended, or it would not be here
    marker = _draft_for(path.absolute(), f"{target}.{owner}.")
    with writing(path):
        for attempt in range(_ATTEMPTS):
            time.sleep(random.SystemRandom().uniform(0, 0.02 * attempt))
            remove_abandoned_drafts(path.parent)
            marker.touch()
            if all(owner in other.name for other in path.parent.glob(f".*.{target}.*.{_DRAFT}")):
                _claims[_slot(path)] = marker
                return True
            marker.unlink()
    return False


def _release(path: Path) -> None:
    if marker := _claims.pop(_slot(path), None):
        marker.unlink(missing_ok=True)


@atexit.register
def _release_all() -> None:
    for marker in _claims.values():
        with suppress(OSError):
            marker.unlink()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure to write, such as a full disk, into an error that names `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {path}: {error.strerror or error}.") from error


def check_writable(folder: Path, mode: int = 0o777) -> None:
    with writing(folder):
        folder.mkdir(mode, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()


def _inputs_of(path: Path) -> str | None:
    try:
        return json.loads(path.read_bytes())["inputs"]
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _machine() -> str:
    """A name for where this process's id holds: a host, or one container on it."""
    namespace = Path("/proc/self/ns/pid")
    return digest(platform.node(), namespace.exists() and namespace.stat().st_ino)[:8]


def _draft_for(path: Path, tag: str = "") -> Path:
    """A new hidden name beside `path`, which tells whose it is."""
    return path.with_name(f".{_machine()}.{os.getpid()}.{tag}{uuid4().hex}.{_DRAFT}")


def remove_abandoned_drafts(folder: Path) -> None:
    """Those of dead processes here, and those from elsewhere that lay untouched for a day."""
    for draft in folder.glob(f".*.{_DRAFT}"):
        with suppress(OSError, ValueError):
            _, machine, process, *_ = draft.name.split(".")
            if machine == _machine():
                is_abandoned = not psutil.pid_exists(int(process))
            else:
                is_abandoned = time.time() - draft.stat().st_mtime > _DAY
            if is_abandoned:
                draft.unlink()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft that replaces `path` in one step, so a failure leaves the old file whole."""
    draft = _draft_for(path)
    try:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            remove_abandoned_drafts(path.parent)
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            draft.replace(path)
            _release(path)
    finally:
        with suppress(OSError):  # there is none after success, or where none could be made
            draft.unlink()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        # A file's name can hold bytes that are not UTF-8. Their escapes are also valid JSON.
        draft.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def write_results(folder: Path, results: dict[str, Any]) -> None:
    write_text(folder / RESULTS, json.dumps(results, ensure_ascii=False, allow_nan=False) + "\n")


def read_results(path: str | PathLike[str], kind: str, version: int) -> dict[str, Any]:
    """A `results.json`, or the one in a folder, of this `format` and at most this `version`."""
    file = Path(path) / RESULTS if Path(path).is_dir() else Path(path)
    with loading(str(file)):
        results = json.loads(file.read_bytes())
    if not isinstance(results, dict) or results.get("format") != kind:
        raise InputError(f"{file} is not an {kind} file.")
    if results.get("version") not in range(1, version + 1):
        raise InputError(
            f"{file} has format version {results.get('version')}, and this release reads up to "
            f"version {version}. Upgrade iaeval-captum."
        )
    return results
