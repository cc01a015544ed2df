"""`iaeval hub`."""

from pathlib import Path
from typing import Annotated

import typer

from iaeval_captum.cli.common import reporting_errors
from iaeval_captum.runtime.printable import printable

app = typer.Typer(no_args_is_help=True, help="Make the modules available to evaluate.load.")


@app.command()
@reporting_errors
def install(
    folder: Annotated[Path, typer.Option(help="Where your program runs.")] = Path(),
) -> None:
    """Write the scripts that evaluate.load("./iaeval/NAME") runs, with no network."""
    from iaeval_captum.hub.install import install

    for module in install(folder.expanduser()):
        typer.echo(printable(f"Installed {module}"))
    typer.echo(
        'Load one as evaluate.load("./iaeval/NAME"). Keep the "./": it stops evaluate from ever '
        "asking the Hub, where that namespace is not this project's."
    )


@app.command()
@reporting_errors
def publish(
    namespace: Annotated[str, typer.Option(help="Your Hub user or organisation.")],
    gradio: Annotated[
        bool, typer.Option("--gradio", help="Run the apps there too. It needs a paid Hub plan.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list the files.")] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Also write to Spaces that hold something else.")
    ] = False,
) -> None:
    """Upload the modules as public Spaces, each with a wheel of this package."""
    from iaeval_captum.hub.publish import check_access, check_namespace, spaces, upload
    from iaeval_captum.modules import NAMES

    check_namespace(namespace)
    with_apps = [] if dry_run else check_access(namespace, overwrite)
    for space in spaces(namespace, NAMES if gradio else with_apps):
        if not dry_run:
            typer.echo(f"Published {upload(space)}")
            continue
        typer.echo(f"Would publish {space.repo}, a {space.sdk} Space")
        for name, data in space.files.items():
            typer.echo(f"  {name} ({len(data):,} bytes)")
