"""Rendering self-contained pages. Templates escape every value."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from iaeval_captum.report.tables import Table
from iaeval_captum.runtime.printable import LAYOUT, printable


@cache
def _templates(package: str) -> Environment:
    return Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("iaeval_captum.report")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render(template: str, package: str = "iaeval_captum.report", **values: Any) -> str:
    """Fill a template from the `templates` folder of `package`. It may extend the shared ones."""
    return printable(_templates(package).get_template(template).render(**values), keep=LAYOUT)


def notebook_html(tables: Sequence[Table], lines: Sequence[str] = ()) -> str:
    """Sentences and tables for `_repr_html_`. The notebook's own styles apply to them."""
    return render("notebook.html", tables=tables, lines=lines)
