"""A hash of the code behind a plugin, so that an edited one never gets the old one's results."""

import inspect
import sys
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from types import CodeType, SimpleNamespace
from typing import Any
from uuid import uuid4

import cloudpickle
import xxhash

from iaeval_captum.outputs import digest
from iaeval_captum.version import __version__

# Cache keys cover the releases of these already.
_KNOWN = {"iaeval_captum", "torch", "transformers", *sys.stdlib_module_names} - {"__main__"}


def _package(thing: Any) -> str:
    return str(getattr(thing, "__module__", "")).partition(".")[0]


@cache
def _source(name: str) -> str | None:
    """All the files of a top-level module or package, which stays as imported for the process."""
    if name in _KNOWN:
        return __version__
    module = sys.modules.get(name)
    roots = [Path(root) for root in getattr(module, "__path__", ())]
    files = [file for root in roots for file in sorted(root.rglob("*.py"))]
    files = files or [Path(getattr(module, "__file__", None) or "")]
    if name == "__main__" or not all(file.is_file() for file in files):
        return None  # a script's other lines, which only call the code, do not count
    return digest([xxhash.xxh3_128_hexdigest(file.read_bytes()) for file in files])


def code_identity(thing: Any) -> str:
    """For a class, a function or an object, with the values that it holds or closes over.

    Code in a script or a notebook goes by its compiled form, and the variables that it reads.
    """
    return digest(list(_described(thing, set())))


def _described(value: Any, seen: set[int]) -> Iterator[str]:
    if isinstance(value, str | bytes | int | float | None):
        yield repr(value)
    elif isinstance(value, set | frozenset):
        yield from sorted(digest(list(_described(item, seen))) for item in value)
    else:
        for part in _parts(value, seen):
            yield from _described(part, seen)


def _parts(value: Any, seen: set[int]) -> list[Any]:
    if type(value) in (tuple, list, dict):
        return [len(value), *(value.items() if isinstance(value, dict) else value)]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, value.co_consts]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if inspect.ismethod(value) or isinstance(value, staticmethod | classmethod):
        return [value.__func__, getattr(value, "__self__", None)]
    if isinstance(value, property):
        return [value.fget]
    if inspect.ismodule(value):
        return [value.__name__]
    if not (inspect.isclass(value) or inspect.isroutine(value)):
        return [type(value), _pickled(getattr(value, "__dict__", value))]
    named = [getattr(value, "__module__", None), getattr(value, "__qualname__", None)]
    if id(value) in seen:
        return named
    seen.add(id(value))
    source = _source(_package(value))
    if source is not None and "<" not in str(named[1]):
        return [*named, source, getattr(value, "__bases__", None)]
    if inspect.isclass(value):
        members = {
            n: own for n, own in vars(value).items() if n[0] != "_" or inspect.isroutine(own)
        }
        return [*named, source, value.__bases__, members]
    if not inspect.isfunction(value):
        return named
    read = [value.__globals__.get(name) for name in _names(value.__code__)]
    closed = [cell.cell_contents for cell in value.__closure__ or ()]
    return [*named, source, value.__code__, value.__defaults__, value.__kwdefaults__, read, closed]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


class _ByContent(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # A tensor's pickle names its address, which differs from one process to the next.
        if _package(type(value)) == "torch" and hasattr(value, "numpy"):
            return list, ([str(value.dtype), value.detach().cpu().double().numpy()],)
        return super().reducer_override(value)


def _pickled(value: Any) -> str:
    """What cannot be described equals nothing else."""
    found = xxhash.xxh3_128()
    try:
        _ByContent(SimpleNamespace(write=found.update)).dump(value)
    except Exception:
        return uuid4().hex
    return found.hexdigest()
