"""`iaeval cache`."""

import json
from typing import Annotated

import typer

from iaeval_captum.cli.common import AsJson, CacheFolder
from iaeval_captum.runtime.printable import printable


def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Delete what is listed.")] = False,
    kinds: Annotated[
        list[str] | None, typer.Option("--kind", help="Only this kind, such as models.")
    ] = None,
    as_json: AsJson = False,
    cache: CacheFolder = None,
) -> None:
    """Show the cache's size by kind, or clear it."""
    from rich.filesize import decimal

    from iaeval_captum.runtime.cache import usage
    from iaeval_captum.runtime.cache.folder import usual_folder

    folder = (cache or usual_folder()).expanduser().absolute()
    found = usage.usage(folder, kinds or usage.KINDS)
    if clear:
        usage.clear(folder, found)
    if as_json:
        typer.echo(json.dumps({"folder": str(folder), "kinds": found, "cleared": clear}))
        return
    typer.echo(printable(str(folder)))
    for kind, own in found.items():
        typer.echo(f"  {kind:<12}{decimal(own['bytes']):>10}  {usage.KINDS[kind]}")
    total = decimal(sum(own["bytes"] for own in found.values()))
    advice = "Delete it with --clear, or a part with --clear --kind NAME."
    typer.echo(f"Deleted {total}." if clear else f"{total} in all. {advice}")
