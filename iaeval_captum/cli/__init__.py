"""The `iaeval` command. Each command imports its heavy libraries only when it runs."""

import typer

from iaeval_captum.cli import (
    apps,
    audit,
    cache,
    compare,
    explain,
    gec,
    gec_edits,
    hub,
    inspect,
    plugins,
    run,
)
from iaeval_captum.cli.common import reporting_errors
from iaeval_captum.errors import in_command
from iaeval_captum.version import __version__

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

for command in (
    run.run,
    compare.compare,
    explain.explain,
    audit.audit,
    gec.gec,
    inspect.inspect,
    plugins.plugins,
    cache.cache,
    apps.app,
):
    app.command(cls=gec.GecCommand if command is gec.gec else None)(reporting_errors(command))
app.add_typer(gec_edits.app, name="edits")
app.add_typer(hub.app, name="hub")


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"iaeval-captum {__version__}")
        raise typer.Exit


@app.callback()
def main(
    context: typer.Context,
    version: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Print the version."
    ),
) -> None:
    """Attribute predictions to training examples and scores to edits, and test the result."""
    context.with_resource(in_command())
