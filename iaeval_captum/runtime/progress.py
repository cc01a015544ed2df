"""Progress bars on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

Advance = Callable[[int], None]


def ignore(count: int) -> None:
    """The `Advance` of work that nobody watches."""


@contextmanager
def progress(title: str, total: int | None, show: bool = True) -> Iterator[Advance]:
    """Show a bar for the block, and yield the function that moves it."""
    if not show:
        yield ignore
        return
    with bars.Progress(
        bars.TextColumn("{task.description:<36}", markup=False),
        bars.BarColumn(bar_width=12),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        refresh_per_second=2,
    ) as bar:
        task = bar.add_task(title, total=total)
        yield lambda count: bar.advance(task, count)
