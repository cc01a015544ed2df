"""What all commands share."""

import csv
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from iaeval_captum.errors import InputError
from iaeval_captum.runtime.printable import printable


def option(panel: str, text: str, *names: str, default: str | bool = False) -> Any:
    """An option in a `panel` of the help, which describes its `default` in these words."""
    return typer.Option(*names, help=text, rich_help_panel=panel, show_default=default)


DATA, OUTPUT, _LONG_RUNS = "Data", "Output", "Long runs"

TextColumns = Annotated[
    list[str] | None,
    option(DATA, "Its name, or its number from 1. Twice for pairs.", "--text-column"),
]
LabelColumn = Annotated[str | None, option(DATA, "Its name, or its number from 1.")]
Labels = Annotated[str | None, option(DATA, "Label values in the model's class order: a,b,c.")]
Encoding = Annotated[
    str | None,
    option(DATA, "The text files' encoding, such as utf-16, cp1252 or gbk.", default="utf-8"),
]
Workers = Annotated[int | None, option(_LONG_RUNS, "Local processes.", default="one a core or GPU")]
Scheduler = Annotated[str | None, option(_LONG_RUNS, "A Dask scheduler's address.")]
CacheFolder = Annotated[
    Path | None,
    option(
        _LONG_RUNS,
        "Where finished work is kept.",
        default="IAEVAL_CACHE, or the user's cache folder",
    ),
]
NoCache = Annotated[bool, option(_LONG_RUNS, "Keep and reuse nothing.", "--no-cache")]
OutFolder = Annotated[
    Path | None, option(OUTPUT, "The folder for the results.", default="under iaeval-results")
]
Overwrite = Annotated[bool, option(OUTPUT, "Replace results from other inputs.", "--overwrite")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def arguments(options: dict[str, Any], *others: str) -> dict[str, Any]:
    """A command's options as Python arguments, without those that only the command reads."""
    skipped = {"no_cache", "as_json", *others}
    given = {k: value for k, value in options.items() if value is not None and k not in skipped}
    if options.get("no_cache"):
        given["cache"] = False
    if "labels" in given:
        (labels,) = csv.reader([" ".join(given["labels"].splitlines())], skipinitialspace=True)
        given["labels"] = [label.strip() for label in labels]
    return given


def reporting_errors(command: Callable[..., None]) -> Callable[..., None]:
    """End a command with a message and status 1, not a traceback, when the fault is not ours."""

    @wraps(command)
    def guarded(*args: Any, **kwargs: Any) -> None:
        try:
            command(*args, **kwargs)
        except (InputError, OSError) as error:
            lines = map(printable, f"Error: {error}".split("\n"))
            typer.echo("\n".join(lines), err=True)
            raise typer.Exit(1) from error

    return guarded
