"""Saying where in the input a fault lies."""

from collections.abc import Iterator
from contextlib import contextmanager

from iaeval_captum.errors import InputError


@contextmanager
def at(place: str) -> Iterator[None]:
    """Begin the message of an `InputError` in the block with `place`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error
