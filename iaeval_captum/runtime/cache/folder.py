"""Where cached work goes. Files hold numbers and JSON only, so reading one runs no code."""

import functools
import os
from importlib.metadata import version
from pathlib import Path
from typing import Any, Union

import platformdirs

from iaeval_captum.outputs import check_writable, digest
from iaeval_captum.runtime.cache.shelf import Shelf

FORMAT = 1

CacheLike = Union["Cache", bool, str, os.PathLike[str], None]


@functools.cache
def software() -> dict[str, str]:
    """The releases that all results depend on."""
    return {name: version(name) for name in ("iaeval-captum", "torch", "transformers")}


def usual_folder() -> Path:
    return Path(os.environ.get("IAEVAL_CACHE") or platformdirs.user_cache_dir("iaeval-captum"))


class Cache:
    """A folder of finished work. With no folder, it keeps nothing."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder

    @classmethod
    def of(cls, cache: CacheLike) -> "Cache":
        """`True` is `IAEVAL_CACHE` or the user's cache folder; `False` and `None` are no cache."""
        if isinstance(cache, Cache):
            return cache
        if cache is True:
            cache = usual_folder()
        if not cache:
            return cls(None)
        folder = Path(cache).expanduser().absolute()
        check_writable(folder, mode=0o700)
        return cls(folder)

    def path(self, kind: str, *determinants: Any, suffix: str = "") -> Path | None:
        """The place of one piece of work. Other releases of the libraries get other places."""
        if self.folder is None:
            return None
        name = digest(list(software().values()), *determinants) + suffix
        return self.folder / f"v{FORMAT}" / kind / name

    def shelf(self, kind: str, *determinants: Any) -> Shelf:
        """A store of many small results that share these determinants."""
        return Shelf(self.path(kind, *determinants))
