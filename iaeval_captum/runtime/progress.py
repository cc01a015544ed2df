"""Progress bars on standard error."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich import progress as bars
from rich.console import Console

Advance = Callable[[int], None]

#: A stage of unknown length gets its bar once it has taken this long.
_PATIENCE_SECONDS = 2.0
#: By thread, the display of the outermost open bar.
_displays: dict[int, bars.Progress] = {}


def ignore(count: int) -> None:
    """The `Advance` of work that nobody watches."""


@contextmanager
def progress(title: str, total: int | None, show: bool = True) -> Iterator[Advance]:
    """Show a bar for the block, and yield the function that moves it.

    With no `total`, the bar pulses. One that opens inside another stands under it while it lasts.
    """
    if not show:
        yield ignore
        return
    outer = _displays.get(threading.get_ident())
    delay = _PATIENCE_SECONDS if total is None else 0
    with nullcontext(outer) if outer else _display(delay) as display:
        task = display.add_task(f"  {title}" if outer else title, total=total)
        yield lambda count: display.advance(task, count)
        if outer:
            display.remove_task(task)
        elif total is None:
            done = display.tasks[0].completed or 1
            display.update(task, total=done, completed=done)


@contextmanager
def _display(delay: float) -> Iterator[bars.Progress]:
    display = _displays[threading.get_ident()] = bars.Progress(
        bars.TextColumn("{task.description:<36}", markup=False),
        bars.BarColumn(bar_width=12),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        refresh_per_second=2,
    )
    timer = threading.Timer(delay, display.start)
    timer.start()
    try:
        if not delay:
            timer.join()
        yield display
    finally:
        timer.cancel()
        timer.join()
        del _displays[threading.get_ident()]
        if display.live.is_started:
            display.stop()
