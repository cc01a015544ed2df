"""Which label values are classes, and in what order."""

from collections.abc import Sequence

from iaeval_captum.data.cells import (
    BLANK,
    MISSING,
    all_numbers,
    is_number,
    is_whole,
    label_key,
    listed,
)
from iaeval_captum.data.examples import Examples
from iaeval_captum.errors import InputError

# The values that mean "no label", unless they are among the classes.
NO_LABEL = BLANK | MISSING | {"-1"}

_STRAY = ".,;'\""


def find_classes(examples: Examples, labels: Sequence[str] | None) -> list[str]:
    """The label of each class number."""
    if labels is not None:
        return _given(examples, labels)
    if examples.declared:
        return _distinct(list(examples.declared), f"The ClassLabel of {examples.table.source}")
    keys = set(examples.spellings) - BLANK
    numeric = all_numbers(keys)
    if numeric:
        keys -= MISSING
        _check_whole(examples, keys)
    if len(keys) > max(20, len(examples.keys) // 2):
        raise InputError(
            f"{examples.table.source}: column {examples.label_column!r} has {len(keys):,} "
            f"different values in {len(examples.keys):,} rows, so it does not look like classes. "
            "Choose another with --label-column, or list the classes with --labels."
        )
    ordered = _numbers(examples, keys) if numeric else _words(examples, keys - {"-1"})
    return [examples.spellings[key] for key in ordered]


def _given(examples: Examples, labels: Sequence[str]) -> list[str]:
    if isinstance(labels, str):
        raise InputError("labels must be a list of label values, not one string.")
    names = [str(label).strip() for label in labels]
    by_number = {str(number): name for number, name in enumerate(examples.declared)}
    if set(names) <= set(by_number) and not set(names) <= set(examples.declared):
        names = [by_number[name] for name in names]
    if len(names) < 2 or not all(names):
        raise InputError(f"--labels needs two or more labels, none empty, not {listed(names)}.")
    return _distinct(names, "--labels")


def _distinct(names: list[str], what: str) -> list[str]:
    if len(set(map(label_key, names))) < len(names):
        raise InputError(f"{what} names a class twice: {listed(names)}.")
    return names


def _check_whole(examples: Examples, keys: set[str]) -> None:
    for key in dict.fromkeys(examples.keys):
        if key in keys and not is_whole(key):
            raise InputError(
                f"{examples.where(key)}: the label {key} is not a whole number. Continuous labels "
                "are not supported. Choose a column of classes with --label-column, or, if these "
                "values are classes, list them with --labels."
            )


def _numbers(examples: Examples, keys: set[str]) -> list[str]:
    if keys in ({"-1", "0", "1"}, {"-1", "0"}):
        raise InputError(
            f"{examples.where('-1')}: -1 could be a class or mark a row with no label "
            f"({examples.keys.count('-1'):,} of {len(examples.keys):,} rows have it). Give "
            f"--labels={','.join(sorted(keys))} to keep it, or --labels=0,1 to leave such rows out."
        )
    others = keys - {"-1"}
    is_class = others == {"1"} or any(key.startswith("-") for key in others)
    return sorted(keys if is_class else others, key=int)


def _words(examples: Examples, keys: set[str]) -> list[str]:
    numbers = {key for key in keys if is_number(key)}
    if odd := keys & MISSING:
        problem = "could be a class or mark a row with no label"
    elif numbers:
        few = 2 * sum(key in numbers for key in examples.keys) < len(examples.keys)
        odd = numbers if few else keys - numbers
        problem = f"is a {'number among words' if few else 'word among numbers'}"
    elif odd := {key for key in keys if key != key.strip(_STRAY) and key.strip(_STRAY) in keys}:
        problem = "differs from another only in punctuation"
    else:
        return sorted(keys)
    key = next(key for key in examples.keys if key in odd)
    raise InputError(
        f"{examples.where(key)}: the label {listed([examples.spellings[key]])} {problem}. "
        "Correct it, or list the classes with --labels. "
        f"The labels are {listed(examples.spellings[key] for key in sorted(keys))}."
    )
