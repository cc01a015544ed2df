"""Building GEC metrics, edit extractors, influence methods and tasks by their registered names."""

import inspect
import json
import pkgutil
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from iaeval_captum.errors import InputError, loading
from iaeval_captum.outputs import digest
from iaeval_captum.plugins.code import code_identity
from iaeval_captum.plugins.discovery import KINDS, Entry, registry
from iaeval_captum.plugins.hookspecs import hookimpl

__all__ = [
    "check",
    "code_identity",
    "edit_extractor",
    "gec_metric",
    "hookimpl",
    "identity",
    "influence_method",
    "names",
    "parse_spec",
    "task",
]


def gec_metric(name: str, /, **options: Any) -> Any:
    """Build the metric registered as `name`."""
    return _build("gec_metric", name, options)


def edit_extractor(name: str, /, **options: Any) -> Any:
    """Build the edit extractor registered as `name`."""
    return _build("edit_extractor", name, options)


def influence_method(name: str, model: Any, train_dataset: Any, /, **options: Any) -> Any:
    """Build the influence method registered as `name`."""
    return _build("influence_method", name, options, model, train_dataset)


def task(name: str, /, **options: Any) -> Any:
    """Build the task registered as `name`."""
    return _build("task", name, options)


def identity(kind: str, name: str) -> str:
    """A hash that changes with the package, version or code behind a registered name."""
    entry = _entry(kind, name)
    return digest(entry.origin, code_identity(_resolved(entry)))


def names(kind: str) -> list[str]:
    """The registered names of one kind, built-in ones first."""
    if kind not in KINDS:
        raise InputError(f"There is no kind of plugin {kind!r}. The kinds are {', '.join(KINDS)}.")
    return list(dict.fromkeys(entry.name for entry in registry().entries if entry.kind == kind))


def check(kind: str, name: str, options: Mapping[str, Any] | None = None) -> None:
    """Refuse an unknown name, or unknown or missing options, without building anything."""
    _factory(_entry(kind, name), options or {})


def parse_spec(spec: str) -> tuple[str, dict[str, Any]]:
    """Split `"name:option=value,option=value"`. A value is JSON if it can be, and else text."""
    name, _, rest = spec.partition(":")
    options: dict[str, Any] = {}
    # Only a comma before `option=` separates, so values can be lists, or paths with commas.
    for part in re.split(r",(?=\s*[\w-]+\s*=)", rest) if rest.strip() else []:
        key, _, value = (piece.strip() for piece in part.partition("="))
        key = key.replace("-", "_")
        if not key.isidentifier() or not value:
            raise InputError(f"Cannot read {part!r} in {spec!r}. Write name:option=value,...")
        if key in options:
            raise InputError(f"{spec!r} sets {key} twice.")
        options[key] = _value(value)
    return name.strip(), options


def _value(text: str) -> Any:
    words = {"true": True, "false": False, "none": None}
    if text.lower() in words:
        return words[text.lower()]
    with suppress(ValueError):
        return json.loads(re.sub(r"^(-?)\.(?=\d)", r"\g<1>0.", text))
    return text


def _describe(entry: Entry) -> str:
    return f"{KINDS[entry.kind]} {entry.name}"


def _entry(kind: str, name: str) -> Entry:
    known = names(kind)
    if name not in known:
        message = f"There is no {KINDS[kind]} {name!r}. The known ones are {', '.join(known)}."
        raise InputError("\n".join([message, *registry().broken]))
    if clash := registry().clash(kind, name):
        raise InputError(clash)
    return registry().named(kind, name)[0]


def _parameters(factory: Any) -> list[inspect.Parameter]:
    """A factory's parameters, with its base's where a class passes on `*args, **kwargs`."""
    parameters = list(inspect.signature(factory).parameters.values())
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    if not isinstance(factory, type) or len(named) != len(parameters) - 2:
        return parameters
    bases = [base for base in factory.__mro__[:-1] if "__init__" in vars(base)][1:]
    return [*_parameters(bases[0]), *named] if bases else parameters


def _resolved(entry: Entry) -> Any:
    with loading(f"the {_describe(entry)} of {entry.origin}"):
        address = entry.factory
        return pkgutil.resolve_name(address) if isinstance(address, str) else address


def _factory(entry: Entry, options: Mapping[str, Any]) -> Callable[..., Any]:
    """The entry's factory, if it takes these options."""
    factory = _resolved(entry)
    with loading(f"the {_describe(entry)} of {entry.origin}"):
        parameters = _parameters(factory)
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)
    supplied = 2 if entry.kind == "influence_method" else 0  # the model and the training set
    known = {
        p.name: p
        for place, p in enumerate(parameters)
        if p.kind is p.KEYWORD_ONLY or (p.kind is p.POSITIONAL_OR_KEYWORD and place >= supplied)
    }
    for option in options:
        if option not in known and not takes_any:
            offer = f"Its options are {', '.join(known)}." if known else "It takes none."
            raise InputError(f"The {_describe(entry)} has no option {option!r}. {offer}")
    for option, parameter in known.items():
        if parameter.default is parameter.empty and option not in options:
            raise InputError(
                f"The {_describe(entry)} needs the option {option}, as in "
                f"{entry.name}:{option}=VALUE."
            )
    return factory


def _build(kind: str, name: str, options: Mapping[str, Any], *arguments: Any) -> Any:
    entry = _entry(kind, name)
    factory = _factory(entry, options)
    with loading(f"the {_describe(entry)} of {entry.origin}"):
        return factory(*arguments, **options)
