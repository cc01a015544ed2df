"""What the reader is asked for, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from iaeval_captum.errors import InputError
from iaeval_captum.text.examples import Text

if TYPE_CHECKING:
    import numpy as np

#: What each kind of record holds. `record` is a row as it is in the source.
KINDS = {
    "class": "texts with one class each",
    "labels": "texts with several labels each",
    "number": "texts with a number each",
    "tags": "words with a tag each",
    "completion": "prompts and completions, chat messages or plain text",
    "translation": "source and target texts",
    "record": "rows",
}
GENERATED = ("completion", "translation")

Record = dict[str, Any]


class UnlabelledError(InputError):
    """No row of a source has a target."""


@dataclass(frozen=True)
class Split:
    """Texts with a class each. `unlabelled` counts the rows left out for no label or no text."""

    source: str
    texts: list[Text]
    labels: "np.ndarray"
    unlabelled: int


@dataclass(frozen=True)
class ReadOptions:
    """The arguments of `read_records`, checked."""

    kind: str = "class"
    name: str = "train"
    names: Sequence[str] | None = None
    like: "Records | None" = None
    labelled: bool = True
    text_columns: Sequence[str] = ()
    label_column: str | None = None
    labels: Sequence[str] | None = None
    encoding: str | None = None

    @property
    def known_columns(self) -> list[str]:
        """The columns that the user named or the training data had, which identify a header."""
        asked = [*self.text_columns, *filter(None, [self.label_column])]
        if self.like is None or not self.like.has_header:
            return asked
        return [*asked, *self.like.text_columns, *self.like.label_columns]


@dataclass(frozen=True)
class Records:
    """The examples of one source.

    Attributes:
        source: What the source is called in messages.
        kind: One of `KINDS`.
        records: A dict for each example, as tasks take it.
        rows: Each record's place in the source, counted in `row_unit`s.
        row_unit: `line`, `row` (of a sheet), `item` (of a JSON document) or `index` (from 0).
        names: The name to show for each class, label or tag number.
        values: The data's own spelling of each.
        unlabelled: How many rows were left out, for having no target or no text.
        notes: Sentences that the user should see.
        text_columns: The columns that the inputs came from.
        label_columns: The columns that the targets came from.
    """

    source: str
    kind: str
    records: list[Record] = field(repr=False)
    rows: list[int] = field(repr=False)
    row_unit: str
    names: tuple[str, ...]
    values: tuple[str, ...]
    unlabelled: int
    notes: tuple[str, ...]
    text_columns: list[str]
    label_columns: list[str]
    # What `like=` needs in order to read another source in the same way.
    all_columns: Sequence[str] = field(repr=False)
    has_header: bool = field(repr=False)
    options: ReadOptions = field(repr=False)

    def __len__(self) -> int:
        return len(self.records)

    def where(self, index: int) -> str:
        """A record's place, for messages."""
        return f"{self.source}, {self.row_unit} {self.rows[index]}"

    @property
    def texts(self) -> list[Text]:
        """Each record's texts. The list is built anew on each use."""
        return list(map(texts_of, self.records))

    def split(self) -> Split:
        """Labelled records of the kind `class`, as texts and an array of class numbers."""
        import numpy as np  # here, so that `iaeval inspect` starts without it

        labels = np.array([record["label"] for record in self.records], dtype=np.int64)
        return Split(self.source, self.texts, labels, self.unlabelled)


def texts_of(record: Record) -> Text:
    """The texts of a record of any kind, to show or to compare."""
    if "text" in record:
        return (record["text"], record["text_pair"]) if "text_pair" in record else (record["text"],)
    if "prompt" in record:
        return tuple(record[key] for key in ("prompt", "completion") if key in record)
    if "tokens" in record:
        return (" ".join(record["tokens"]),)
    if "messages" in record:
        return tuple(str(message.get("content", "")) for message in record["messages"])
    return tuple(value for value in record.values() if isinstance(value, str))
