"""A sentence as a game, whose players are edits or groups of edits."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import NamedTuple, TypeVar

from iaeval_captum.errors import InputError
from iaeval_captum.gec.edits import Sentence
from iaeval_captum.gec.essays import split
from iaeval_captum.gec.tokens import Span

Item = TypeVar("Item")
Groups = tuple[tuple[int, ...], ...]


class SubGame(NamedTuple):
    """One sentence of a text: its game, its characters in the source, and the text's number for
    each of its players."""

    game: "Game"
    span: Span
    players: list[int]


@dataclass(frozen=True)
class Game:
    """`groups` holds each player's edit numbers."""

    sentence: Sentence
    groups: Groups
    references: tuple[str, ...] | None = None

    @classmethod
    def of(
        cls,
        sentence: Sentence,
        groups: Iterable[Iterable[int]] | None = None,
        references: Sequence[str] | None = None,
    ) -> "Game":
        """The players are `groups`, in their order, and then each edit that is in none of them."""
        edits = len(sentence.edits)
        named = _read_groups(() if groups is None else groups, edits)
        taken = {number for group in named for number in group}
        alone = ((number,) for number in range(edits) if number not in taken)
        return cls(sentence, (*named, *alone), None if references is None else tuple(references))

    @property
    def players(self) -> int:
        return len(self.groups)

    @cached_property
    def is_grouped(self) -> bool:
        """False where player `i` is simply edit `i`."""
        return any(group != (number,) for number, group in enumerate(self.groups))

    @cached_property
    def _masks(self) -> list[int]:
        return [sum(1 << number for number in group) for group in self.groups]

    def sentences(self, strict: bool) -> list[SubGame]:
        """Empty where the text is one sentence. See `split`."""
        parts = split(self.sentence, self.references or (), strict)
        owners = {edit: player for player, group in enumerate(self.groups) for edit in group}
        games = []
        for part in parts:
            members = [owners[edit] for edit in part.edits]
            groups = tuple(map(tuple, groups_by(int, members)))
            game = Game(part.sentence, groups, self.references and part.references)
            games.append(SubGame(game, part.span, [members[group[0]] for group in groups]))
        return games

    def text(self, coalition: int) -> str:
        """The source with the edits of these players applied."""
        if self.is_grouped:
            coalition = sum(mask for i, mask in enumerate(self._masks) if coalition >> i & 1)
        return self.sentence.apply(coalition)


def groups_by(key: Callable[[Item], Hashable], items: Iterable[Item]) -> list[list[int]]:
    """The places of the items that share a key, in order of first appearance."""
    groups: dict[Hashable, list[int]] = {}
    for place, item in enumerate(items):
        groups.setdefault(key(item), []).append(place)
    return list(groups.values())


def _read_groups(groups: Iterable[Iterable[int]], edits: int) -> Groups:
    try:
        named = tuple(tuple(group) for group in groups)
    except TypeError:
        raise InputError(f"Groups are lists of edit numbers, not {groups!r}.") from None
    if not all(named):
        raise InputError("A group is empty.")
    seen: set[int] = set()
    for number in (number for group in named for number in group):
        if isinstance(number, bool) or not isinstance(number, Integral) or not 0 <= number < edits:
            raise InputError(f"A group names edit {number!r}, of {edits} that count from 0.")
        if number in seen:
            raise InputError(f"The groups name edit {number} twice.")
        seen.add(number)
    return tuple(tuple(map(int, group)) for group in named)
