"""A hash of the code behind a plugin, so that an edited plugin never gets the old one's results."""

import sys
from functools import cache, partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import cloudpickle
import xxhash

from iaeval_captum import __version__
from iaeval_captum.outputs import digest


@cache
def _package_code(name: str) -> str | None:
    """All the source of a top-level module or package, which stays as imported for the process."""
    module = sys.modules.get(name)
    roots = [Path(root) for root in getattr(module, "__path__", ())]
    files = [file for root in roots for file in sorted(root.rglob("*.py"))]
    if not files and getattr(module, "__file__", None):
        files = [Path(str(getattr(module, "__file__", "")))]
    if name == "__main__" or not files or not all(file.is_file() for file in files):
        return None
    return digest([xxhash.xxh3_128_hexdigest(file.read_bytes()) for file in files])


def code_identity(thing: Any) -> str:
    """For a class, a function or an object, with the object's settings.

    This package's own code goes by its release. Code that lies in no module, as in a notebook,
    goes by its compiled form.
    """
    if isinstance(thing, partial):
        return digest(code_identity(thing.func), _pickled((thing.args, thing.keywords)))
    is_object = not hasattr(thing, "__qualname__")
    code = type(thing) if is_object else thing
    package = str(code.__module__).partition(".")[0]
    source = __version__ if package == "iaeval_captum" else _package_code(package)
    # What a function or class that was made at run time holds is not in any file.
    made = _pickled(code) if source is None or "<" in code.__qualname__ else None
    state = _pickled(vars(thing)) if is_object and getattr(thing, "__dict__", None) else None
    return digest(code.__module__, code.__qualname__, source, made, state)


def _pickled(value: Any) -> str:
    """What cannot be described equals nothing else."""
    try:
        return xxhash.xxh3_128_hexdigest(cloudpickle.dumps(value))
    except Exception:
        return uuid4().hex
