"""Saved edit attributions as terminal output."""

import textwrap
from collections.abc import Iterable
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from iaeval_captum.gec.report import comparisons
from iaeval_captum.gec.report import tables as gec_tables
from iaeval_captum.gec.report import values as gec_values
from iaeval_captum.report.terminal import print_table, shaded, styled
from iaeval_captum.runtime.printable import printable

_NOTES_SHOWN = 3
_GAP = 2


def print_sentence(sentence: dict[str, Any], console: Console) -> None:
    """The source over its correction, with each edit's values under it, wrapped to the screen."""
    results = sentence["metrics"]
    names = [styled(name, "bold") for name in ("Source", "Correction", *results)]
    deltas = [Text(""), Text("ΔM", "bold"), *(Text(gec_values.delta(r)) for r in results.values())]
    bands: list[list[list[Text]]] = [[names, deltas]]
    for column in _columns(sentence):
        if sum(_width(own) + _GAP for own in bands[-1]) + _width(column) > console.width:
            bands.append([names])
        bands[-1].append(column)
    for band in bands:
        grid = Table.grid(padding=(0, _GAP))
        for _ in band:
            grid.add_column(overflow="fold")
        for row in zip(*band, strict=True):
            grid.add_row(*row)
        console.print(grid, "", sep="\n")
    if not sentence["edits"]:
        console.print("The correction changes nothing.")
    for metric, result in results.items():
        console.print(styled(f"{metric}: {gec_values.scores(result)}"))
        for line in gec_values.strongest_pairs(sentence, result):
            console.print(styled(f"  Interaction {line}"))


def _columns(sentence: dict[str, Any]) -> list[list[Text]]:
    """A column for each edit, and for every few unchanged words."""
    shown = [gec_values.values(result) for result in sentence["metrics"].values()]
    columns = []
    for segment in sentence["segments"]:
        if isinstance(segment, int):
            edit = sentence["edits"][segment]
            sides = [styled(edit[side] or "∅", "bold") for side in ("original", "correction")]
            cells = [own[segment] for own in shown]
            columns.append(
                sides + [shaded(f"{c.text} {c.margin}".strip(), c.colour) for c in cells]
            )
        else:
            for words in map(styled, textwrap.wrap(printable(segment.strip()), 16)):
                columns.append([words, words, *(Text("") for _ in shown)])
    return columns


def print_summary(results: dict[str, Any], console: Console) -> None:
    """The systems and the analyses."""
    for table in (
        gec_tables.overview(results),
        *comparisons.leads(results.get("comparison")),
        gec_tables.bias(results, gec_tables.levels(results)[0]),
        gec_tables.faithfulness(results),
        *gec_tables.agreement(results),
    ):
        print_table(table, console)
    print_signatures(results.get("signatures", {}).values(), console)


def print_signatures(signatures: Iterable[str], console: Console) -> None:
    console.print()
    for signature in signatures:
        console.print(styled(f"Signature: {signature}", "dim"), soft_wrap=True)


def notes(results: dict[str, Any]) -> list[str]:
    """The cautions, and the first few notes on the input."""
    shown = results["notes"][:_NOTES_SHOWN]
    if more := len(results["notes"]) - len(shown):
        shown.append(f"The report has {more:,} more notes.")
    return [*gec_tables.cautions(results), *shown]


def _width(column: list[Text]) -> int:
    return max(cell.cell_len for cell in column)
