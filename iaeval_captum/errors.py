"""The error that bad input raises."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from numbers import Integral
from typing import Any

_in_command = ContextVar("in_command", default=False)
_FLAG = re.compile(
    r"""`[^`\n]*`|(?<!\w)'[^'\n]*'|"[^"\n]*"|(?<![^\s(])--(?P<flag>[a-z][a-z0-9-]*[a-z0-9])"""
    r"(?![\w/-]|\.\w)"
)
#: The flags whose keyword is not just their own name.
_KEYWORDS = {
    "text-column": "text_columns=",
    "hypothesis": "hypotheses=",
    "reference": "references=",
    "keep-spacing": "keep_spacing=True",
    "whole": "whole=True",
    "no-filter": "filter=False",
    "no-cache": "cache=False",
    "overwrite": "overwrite=True",
    "skip-bad-edits": "skip_bad_edits=True",
}


class InputError(ValueError):
    """Data, a model or a setting cannot be used. The message says where and why.

    Messages name options by the command's flags, which Python callers see as keywords.
    """

    def __str__(self) -> str:
        return for_caller(super().__str__())


@contextmanager
def in_command() -> Iterator[None]:
    """Keep the flags in messages, for as long as a command runs."""
    token = _in_command.set(True)
    try:
        yield
    finally:
        _in_command.reset(token)


def for_caller(message: str) -> str:
    """Outside a command, turn `--label-column` into `label_column=`. Quoted text stays as it is."""

    def keyword(match: re.Match[str]) -> str:
        flag = match["flag"]
        return match[0] if flag is None else _KEYWORDS.get(flag, flag.replace("-", "_") + "=")

    return message if _in_command.get() else _FLAG.sub(keyword, message)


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
