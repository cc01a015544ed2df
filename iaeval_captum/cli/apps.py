"""`iaeval app`."""

from typing import Annotated

import typer

from iaeval_captum.errors import loading_extra
from iaeval_captum.modules import NAMES, checked_name


def app(
    name: Annotated[
        str | None, typer.Argument(help=f"{', '.join(NAMES)}. By default all, in tabs.")
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, show_default="the first free one from 7860")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page in your browser.")] = True,
) -> None:
    """Try edit attribution and the measures in a browser. Only this machine can reach the page."""
    names = NAMES if name is None else [checked_name(name)]
    with loading_extra("Gradio", "app"):
        from iaeval_captum.hub.app import build_tabs, serve
    page = build_tabs(names)
    typer.echo(f"Open {serve(page, port, browser)} in a browser. Ctrl-C stops the app.")
    page.block_thread()
