"""Explanations and audits for people: in the terminal, as a page, and in Jupyter."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rich.console import Console

from iaeval_captum.explain.words import strongest
from iaeval_captum.report.page import notebook_html, render
from iaeval_captum.report.tables import Cell, Row, Table
from iaeval_captum.report.terminal import grid, print_lines, print_notes, styled
from iaeval_captum.runtime.printable import shortened

Entry = dict[str, Any]

_LONGEST = 300
_SIDES = ("for", "against")
_MOST_IN_JUPYTER = 10


class Explanations(dict[str, Any]):
    """What `explain_predictions` returns: a dict, which Jupyter shows as tables."""

    def _repr_html_(self) -> str:
        parts, predictions = [], self["predictions"]
        for prediction in predictions[:_MOST_IN_JUPYTER]:
            lines = [shortened(prediction["text"], _LONGEST), *findings(prediction, self)]
            tables = [_side_table(prediction, side, self) for side in _SIDES if prediction[side]]
            parts += [notebook_html([], lines), notebook_html(list(map(_ranked, tables)))]
        return "".join([*parts, notebook_html([], _remarks(self, len(predictions)))])


class Audit(dict[str, Any]):
    """What `audit_labels` returns: a dict, which Jupyter shows as a table of its top."""

    def _repr_html_(self) -> str:
        table = audit_table(self, _MOST_IN_JUPYTER)
        return notebook_html([_ranked(table)], _remarks(self, len(self["examples"])))


def _ranked(table: Table) -> Table:
    rows = [row._replace(names=[str(rank)]) for rank, row in enumerate(table.rows, 1)]
    return table._replace(header=["Rank", *table.header], rows=rows)


def _remarks(results: Entry, count: int) -> list[str]:
    more = [f"These are the first {_MOST_IN_JUPYTER} of {count:,}."] * (count > _MOST_IN_JUPYTER)
    return [*more, *results["notes"]]


def as_words(label: Any) -> str:
    """A label of any task: a name, a number, or a list of them."""
    if isinstance(label, list):
        return ", ".join(map(as_words, label))
    return f"{label:.4g}" if isinstance(label, float) else "" if label is None else str(label)


def _label(example: Entry, results: Entry) -> str:
    """Of a tagged sentence, the entities."""
    label = example["label"]
    if results["task"] == "token-classification" and isinstance(label, list):
        tagged = zip(example["text"][0].split(" "), label, strict=False)
        label = [f"{word}: {tag}" for word, tag in tagged if tag not in ("O", None)] or "O"
    return as_words(label)


def _table(title: str, key: str, examples: Sequence[Entry], unit: str, **columns: Any) -> Table:
    """A row for each example: its number `key`, its place, any `columns` with content, its text."""
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    rows = []
    for place, example in enumerate(examples):
        figures = (example[key], "+#.4g"), (example["row"], "d")
        cells = (Cell(format(value, form), numbers=(value,)) for value, form in figures)
        texts = *(own[place] for own in columns.values()), shortened(example["text"], _LONGEST)
        rows.append(Row([], [*cells, *map(Cell, texts)]))
    header = [name.capitalize() for name in (title, unit, *columns, "text")]
    return Table(header[0], header, rows)


def audit_table(results: Entry, count: int) -> Table:
    top, keys = results["examples"][:count], ("word", "label", "alternative")
    columns = {key: [as_words(example.get(key)) for example in top] for key in keys}
    return _table("suspicion", "suspicion", top, results["row_unit"], **columns)


def _side_table(prediction: Entry, side: str, results: Entry) -> Table:
    examples = prediction[side]
    labels = [_label(example, results) for example in examples]
    words = [" ".join(strongest(e.get("words", ()), e["score"])) for e in examples]
    return _table(side, "score", examples, results["row_unit"], label=labels, words=words)


def _test_words(prediction: Entry) -> list[Entry]:
    """The words of the test text, each with its parts of the scores of all the `for` examples."""
    totals: Any = Counter()
    for word in (word for example in prediction["for"] for word in example.get("test_words", ())):
        totals[word["text"], word["start"], word["word"]] += word["score"]
    return [
        {"text": text, "start": start, "word": word, "score": score}
        for (text, start, word), score in sorted(totals.items())
    ]


def findings(prediction: Entry, results: Entry) -> Iterator[str]:
    """Sentences on what was predicted, which words mattered, and what retraining showed."""
    predicted, explained = prediction["predicted"], prediction["explained"]
    chances, number = prediction["probabilities"], results["explains"]
    label = "" if prediction["label"] is None else f", labelled {_label(prediction, results)}"
    if chances:
        names = predicted if isinstance(predicted, list) else [predicted]
        said = ", ".join(f"{name} ({chances[name]:.1%})" for name in names) or "no label"
        yield f"Predicted {said}{label}"
        if names != [explained]:
            yield f"Explained: {explained} ({chances[explained]:.1%})"
    elif explained == number:
        yield f"Predicted {as_words(predicted)}{label}"
    else:
        yield f"Explained: {shortened([explained], _LONGEST)} ({number} {prediction['output']:.4g})"
    if words := strongest(_test_words(prediction), 1):
        yield f"Words that matter: {' '.join(words)}"
    if check := prediction.get("verification"):
        falls, count = check["random_falls"], check["removed"]
        yield (
            f"Retrained without the {count} example{'s' * (count != 1)} for it, the {number} moves "
            f"by {0 - check['fall']:+.3g} from {check['retrained']:.3g}. Without as many random "
            f"ones{' of the same label' if results['task'] == 'classification' else ''}, by "
            f"{0 - max(falls):+.3g} to {0 - min(falls):+.3g} in {len(falls)} tries."
        )


def print_explanations(results: Entry, console: Console) -> None:
    for prediction in results["predictions"]:
        console.print(styled(shortened(prediction["text"], _LONGEST), "bold"))
        print_lines([*findings(prediction, results), ""], console)
        for side in _SIDES:
            table, empty = (
                _side_table(prediction, side, results),
                f"No training example scores {side} it.",
            )
            console.print(grid(table, console.width) if table.rows else empty)
            console.print()
    print_notes(results["notes"], console)


def _marked(texts: Sequence[str], words: Iterable[Entry]) -> list[list[tuple[str, float, float]]]:
    """Each text in pieces, with a piece's score and its size beside the largest, from 0 to 1."""
    words = list(words)
    largest = max((abs(word["score"]) for word in words), default=0) or 1
    marked = []
    for number, text in enumerate(texts):
        pieces, done = [], 0
        for word in words:
            if word["text"] == number and word["start"] >= done:
                pieces.append((text[done : word["start"]], 0.0, 0.0))
                pieces.append((word["word"], word["score"], abs(word["score"]) / largest))
                done = word["start"] + len(word["word"])
        marked.append([*pieces, (text[done:], 0.0, 0.0)])
    return marked


def explanations_html(results: Entry) -> str:
    helpers = {"findings": findings, "marked": _marked, "test_words": _test_words, "label": _label}
    return render("explain.html", "iaeval_captum.explain", results=results, **helpers)
