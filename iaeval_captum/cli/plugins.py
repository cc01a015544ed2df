"""`iaeval plugins`."""

import typer

from iaeval_captum.errors import InputError
from iaeval_captum.plugins.discovery import KINDS, discover
from iaeval_captum.runtime.printable import printable


def plugins() -> None:
    """List the GEC metrics, edit extractors and influence methods, and where each comes from."""
    found = discover()
    width = max(len(entry.name) for entry in found.entries)
    for kind, title in KINDS.items():
        typer.secho(f"{title[0].upper()}{title[1:]}s", bold=True)
        for entry in found.entries:
            if entry.kind == kind:
                typer.echo(printable(f"  {entry.name:<{width}}  {entry.origin}"))
    clashes = dict.fromkeys(found.clash(entry.kind, entry.name) for entry in found.entries)
    if problems := [*found.broken, *filter(None, clashes)]:
        raise InputError("\n".join(problems))
