"""Finding the installed plugins, and what each one registers."""

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from importlib import metadata
from typing import Any

import pluggy

from iaeval_captum.plugins import builtin, hookspecs
from iaeval_captum.runtime.printable import printable
from iaeval_captum.version import __version__

# Each kind has the hook `register_<kind>s`.
KINDS = {
    "gec_metric": "GEC metric",
    "edit_extractor": "edit extractor",
    "influence_method": "influence method",
    "task": "task",
}


class PluginWarning(UserWarning):
    """An installed plugin could not be loaded, and is left out."""


@dataclass(frozen=True)
class Entry:
    """One registration. `origin` is the package that made it, with its version."""

    kind: str
    name: str
    factory: hookspecs.Factory
    origin: str


@dataclass
class Registry:
    """All registrations, and a message for each plugin that failed."""

    entries: list[Entry] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)

    def named(self, kind: str, name: str) -> list[Entry]:
        return [entry for entry in self.entries if (entry.kind, entry.name) == (kind, name)]

    def clash(self, kind: str, name: str) -> str | None:
        """The message for a name that is registered more than once."""
        origins = [entry.origin for entry in self.named(kind, name)]
        if len(origins) < 2:
            return None
        return (
            f"The {KINDS[kind]} {name} is registered by {' and by '.join(origins)}. "
            "Uninstall one, or rename it."
        )

    def add(self, origin: str, label: str, load: Callable[[], Any]) -> None:
        """Take all of a plugin's registrations, or none if it fails."""
        try:
            self.entries += _registrations(load(), origin)
        except (Exception, SystemExit) as error:
            self.broken.append(f"The plugin {label} is broken: {type(error).__name__}: {error}")


def _registrations(plugin: Any, origin: str) -> list[Entry]:
    entries = []

    def register(kind: str, name: str, factory: hookspecs.Factory) -> None:
        if not isinstance(name, str) or not re.fullmatch(r"\w[\w-]*", name):
            raise ValueError(f"a name holds only letters, digits, _ and -, unlike {name!r}")
        if not callable(factory) and not isinstance(factory, str):
            raise TypeError(f"the factory of {name} is not a class, a function or an address")
        entries.append(Entry(kind, name, factory, origin))

    # A manager of its own, so that one plugin's failure cannot cut short a call to the others.
    manager = pluggy.PluginManager(hookspecs.GROUP)
    manager.add_hookspecs(hookspecs)
    manager.register(plugin)
    manager.check_pending()
    if not manager.get_hookcallers(plugin):
        raise ValueError("it has no function marked with @hookimpl")
    for kind in KINDS:
        getattr(manager.hook, f"register_{kind}s")(register=partial(register, kind))
    return entries


def discover() -> Registry:
    """Import every installed plugin and call its hooks."""
    found = Registry(_registrations(builtin, f"iaeval-captum {__version__}"))
    for point in sorted(metadata.entry_points(group=hookspecs.GROUP), key=lambda p: p.name):
        origin = f"{point.dist.name} {point.dist.version}" if point.dist else point.value
        found.add(origin, f"{point.name} ({origin})", point.load)
    return found


@cache
def registry() -> Registry:
    """The result of `discover`, found once, with a warning for each broken plugin."""
    found = discover()
    for message in found.broken:
        warnings.warn(printable(message), PluginWarning, stacklevel=2)
    return found
