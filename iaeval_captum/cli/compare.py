"""`iaeval compare`."""

from pathlib import Path
from typing import Annotated

import typer

from iaeval_captum.cli.common import OutFolder, Overwrite


def compare(
    folders: Annotated[list[Path], typer.Argument(help="Two or more folders of iaeval run.")],
    out: OutFolder = None,
    overwrite: Overwrite = False,
) -> None:
    """Set finished runs side by side, such as one for each base model."""
    from rich.console import Console

    from iaeval_captum.report.comparison import print_comparison
    from iaeval_captum.report.study import written
    from iaeval_captum.study.compare import compare_studies

    results = compare_studies(folders, out=out, overwrite=overwrite)
    print_comparison(results, Console())
    typer.echo("\n" + written(results))
