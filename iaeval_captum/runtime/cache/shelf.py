"""Many small results, in append-only logs that need no locks.

Each writer has a log of its own. A record is a header (`count`, `size`, checksum), then `size`
bytes: `count` 16-byte keys, `count + 1` 64-bit offsets, and the values. All numbers are
little-endian. A record that is cut short or fails its checksum is ignored.
"""

import struct
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import numpy as np
import xxhash

from iaeval_captum.outputs import writing

_HEADER = struct.Struct("<QQQ")
_KEY = np.dtype("V16")


def key_of(*parts: bytes | str) -> bytes:
    """A key for a sequence of values."""
    key = xxhash.xxh3_128()
    for part in parts:
        content = part.encode(errors="surrogatepass") if isinstance(part, str) else part
        key.update(len(content).to_bytes(8, "little"))
        key.update(content)
    return key.digest()


class Shelf:
    """Values by `key_of`. `get` sees what any writer had stored by the time of the first `get`."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._log = uuid4().hex + ".log"
        self._logs: list[Path] | None = None
        self._keys = np.empty(0, _KEY)
        self._places = np.empty((0, 3), np.int64)  # log, start, size

    def _index(self, folder: Path) -> list[Path]:
        logs = sorted(folder.glob("*.log"))
        keys, places = [self._keys], [self._places]
        for number, log in enumerate(logs):
            with suppress(OSError), log.open("rb") as file:
                length = log.stat().st_size
                while len(header := file.read(_HEADER.size)) == _HEADER.size:
                    count, size, checksum = _HEADER.unpack(header)
                    if size > length - file.tell():
                        break
                    body = file.read(size)
                    if xxhash.xxh3_64_intdigest(body, seed=count) != checksum:
                        break
                    offsets = np.frombuffer(body, "<i8", count + 1, 16 * count)
                    starts = file.tell() - offsets[-1] + offsets[:-1]
                    keys.append(np.frombuffer(body, _KEY, count).copy())
                    places.append(np.stack([np.full(count, number), starts, np.diff(offsets)], 1))
        self._keys, firsts = np.unique(np.concatenate(keys), return_index=True)
        self._places = np.concatenate(places)[firsts]
        return logs

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """Those of `keys` that are stored, with their values."""
        if self._folder is None:
            return {}
        if self._logs is None:
            self._logs = self._index(self._folder)
        if not len(self._keys):
            return {}
        wanted = np.frombuffer(b"".join(keys), _KEY)
        rows = np.searchsorted(self._keys, wanted).clip(max=len(self._keys) - 1)
        hits = np.flatnonzero(self._keys[rows] == wanted)
        places = self._places[rows[hits]]
        found = {}
        for number in np.unique(places[:, 0]):
            here = places[:, 0] == number
            # The cache may be deleted under a run, which then computes the values again.
            with suppress(OSError), self._logs[number].open("rb") as file:
                for hit, (_, start, size) in zip(hits[here], places[here].tolist(), strict=True):
                    file.seek(start)
                    if len(value := file.read(size)) == size:
                        found[keys[hit]] = value
        return found

    def put(self, values: Mapping[bytes, bytes]) -> None:
        """Store all of `values`, or after a failure none."""
        if self._folder is None or not values:
            return
        offsets = np.cumsum([0, *map(len, values.values())], dtype="<i8")
        body = b"".join([*values, offsets.tobytes(), *values.values()])
        checksum = xxhash.xxh3_64_intdigest(body, seed=len(values))
        log, self._log = self._log, uuid4().hex + ".log"  # nothing may follow a broken record
        with writing(self._folder):
            self._folder.mkdir(parents=True, exist_ok=True)
            with (self._folder / log).open("ab") as file:
                file.write(_HEADER.pack(len(values), len(body), checksum) + body)
        self._log = log
