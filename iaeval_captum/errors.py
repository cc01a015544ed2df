"""The error that bad input raises."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from numbers import Integral
from typing import Any


class InputError(ValueError):
    """Data, a model or a setting cannot be used. The message says where and why."""


@contextmanager
def trying(action: str, advice: str = "") -> Iterator[None]:
    """Turn a library's failure at `action` into an `InputError` that names it."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:400] or type(error).__name__
        raise InputError(f"Cannot {action}: {cause}\n{advice}".strip()) from error


def loading(what: str, advice: str = "") -> AbstractContextManager[None]:
    return trying(f"load {what}", advice)


def loading_extra(what: str, extra: str) -> AbstractContextManager[None]:
    """For the import of a library that comes with one of the package's extras."""
    return loading(what, f'Install the `{extra}` extra from a clone: `pip install ".[{extra}]"`.')


def check_count(name: str, value: object, least: int = 1) -> None:
    """Refuse anything but a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def as_list(values: Any, name: str) -> list[Any]:
    """The items of an ordered collection.

    A set has no order to match other columns by, and a table would give its columns' names.
    """
    if isinstance(values, str):
        raise InputError(f"{name} must be a list, not one string.")
    is_table = isinstance(values, Mapping) or hasattr(values, "columns")
    items = values if is_table or not hasattr(values, "tolist") else values.tolist()
    if is_table or isinstance(items, bytes | set | frozenset) or not isinstance(items, Iterable):
        raise InputError(f"{name} must be a list, not a {type(values).__name__}.")
    return list(items)
