"""One form for the text of an example, whether it is a single text or a pair."""

from collections.abc import Iterable, Sequence

from iaeval_captum.errors import InputError, as_list

Text = tuple[str, ...]
TextLike = str | Sequence[str]


def as_texts(texts: Iterable[TextLike], name: str) -> list[Text]:
    """Check that `texts` is all strings or all pairs of strings, and make each a tuple."""
    rows: list[Text] = []
    for index, text in enumerate(as_list(texts, name)):
        row = tuple(text) if isinstance(text, tuple | list) else (text,)
        if len(row) not in (1, 2) or not all(isinstance(part, str) for part in row):
            raise InputError(f"{name}[{index}] must be a string or a pair of strings: {text!r}.")
        if rows and len(row) != len(rows[0]):
            raise InputError(f"{name}[{index}]: single texts and pairs cannot be mixed.")
        rows.append(row)
    if not rows:
        raise InputError(f"{name} is empty.")
    return rows


def check_kind(texts: Sequence[Text], others: Sequence[Text], name: str) -> None:
    """`name` is what the user calls `others`."""
    if len(texts[0]) != len(others[0]):
        raise InputError(f"texts and {name} must both be single texts or both be pairs.")


def column_names(text: Sequence[str]) -> list[str]:
    """What the parts of an example are called in a table."""
    return ["text", "text_pair"][: len(text)]
