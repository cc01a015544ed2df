"""Training examples and the predictions that they explain, in the terminal."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console

from iaeval_captum.report.tables import Cell, Row, Table
from iaeval_captum.report.terminal import grid, print_notes, styled
from iaeval_captum.runtime.printable import shortened

_LONGEST = 300


def example_table(
    examples: Iterable[dict[str, Any]], title: str, key: str, unit: str, labels: Sequence[str]
) -> Table:
    """A row for each example: its number `key`, its place, its entries `labels` and its text."""
    rows = []
    for example in examples:
        figures = (example[key], "+#.4g"), (example["row"], "d")
        texts = *(example[name] for name in labels), shortened(example["text"], _LONGEST)
        cells = (Cell(format(value, form), numbers=(value,)) for value, form in figures)
        rows.append(Row([], [*cells, *map(Cell, texts)]))
    return Table(title, [name.capitalize() for name in (title, unit, *labels, "text")], rows)


def print_explanations(results: dict[str, Any], console: Console) -> None:
    for prediction in results["predictions"]:
        predicted, label = prediction["predicted"], prediction["label"]
        verdict = f"Predicted {predicted} ({prediction['probabilities'][predicted]:.1%})"
        verdict += "" if label is None else f", labelled {label}"
        console.print(styled(shortened(prediction["text"], _LONGEST), "bold"))
        console.print(styled(verdict), end="\n\n")
        for side in ("for", "against"):
            table = example_table(prediction[side], side, "score", results["row_unit"], ["label"])
            empty = f"No training example scores {side} it."
            console.print(grid(table, console.width) if table.rows else empty)
            console.print()
    print_notes(results["notes"], console)
