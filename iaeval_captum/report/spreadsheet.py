"""CSV files in which text stays text when a spreadsheet opens them."""

import csv
import io
from collections.abc import Iterable

from iaeval_captum.runtime.printable import LAYOUT, printable


def csv_text(header: Iterable[object], rows: Iterable[Iterable[object]]) -> str:
    """Excel needs the byte order mark to read UTF-8."""
    text = io.StringIO()
    csv.writer(text).writerows(map(_as_text, row) for row in (header, *rows))
    return "\ufeff" + printable(text.getvalue(), keep=LAYOUT)


def _as_text(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@＝＋－＠"))
    return f"'{cell}" if is_formula else cell
