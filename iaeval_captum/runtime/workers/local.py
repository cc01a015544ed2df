"""One process for each core or GPU of this machine."""

import os
import signal
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import contextmanager, suppress
from typing import Any

import psutil
import torch
from loky import ProcessPoolExecutor

from iaeval_captum.errors import InputError
from iaeval_captum.runtime.workers import payload
from iaeval_captum.runtime.workers.pool import Job, Pool

_ATTEMPTS = 3
_QUEUED = 2  # tasks a worker: one to run, and one so that it never waits
# loky would take 300 MB of growth for a leak, and swap the process for one that has no job.
_NEVER_RECYCLED = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}

_run: Callable[[Any], Any]


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        # On Windows, `os.getppid` goes on giving a dead parent's id.
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _start(job: bytes, device: torch.device, threads: int) -> None:
    global _run
    torch.set_num_threads(threads)
    if device.type == "cuda" and device.index is not None:
        torch.cuda.set_device(device)  # or pinning memory would take some of the first GPU's
    _run = payload.start(job, device)


def _do(task: Any) -> Any:
    return _run(task)


@contextmanager
def _ignoring_ctrl_c() -> Iterator[None]:
    """A process started in this block inherits that, for the seconds before it runs our code."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


class _Worker:
    """A process with an executor of its own, so that its death breaks no other."""

    def __init__(self, job: bytes, device: torch.device, threads: int) -> None:
        self.device = device
        self.executor = ProcessPoolExecutor(
            1, initializer=_follow, initargs=(os.getpid(),), env=_NEVER_RECYCLED
        )
        with _ignoring_ctrl_c():
            self.started = self.executor.submit(_start, job, device, threads)

    def submit(self, task: Any) -> Future[Any]:
        try:
            return self.executor.submit(_do, task)
        except BrokenExecutor as error:
            failed: Future[Any] = Future()
            failed.set_exception(error)
            return failed


class LocalPool(Pool):
    """A worker that dies is replaced, and its tasks run again."""

    def __init__(self, job: Job, devices: Sequence[torch.device], threads: int) -> None:
        self._job, self._threads = payload.pack(job), threads
        self._workers = [_Worker(self._job, device, threads) for device in devices]

    def map(self, tasks: Iterable[Any]) -> Iterator[tuple[int, Any]]:
        fresh = enumerate(tasks)
        again: deque[tuple[int, Any]] = deque()
        deaths: Counter[int] = Counter()
        running: dict[Future[Any], tuple[_Worker, int, Any]] = {}
        while True:
            loads = Counter(worker for worker, *_ in running.values())
            for worker in [w for load in range(_QUEUED) for w in self._workers if loads[w] <= load]:
                if item := again.popleft() if again else next(fresh, None):
                    running[worker.submit(item[1])] = worker, *item
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                worker, place, task = running.pop(future)
                try:
                    worker.started.result()
                    result = future.result()
                except BrokenExecutor as error:
                    deaths[place] += 1
                    if deaths[place] == _ATTEMPTS:
                        raise InputError(
                            "Worker processes keep dying, perhaps for lack of memory. Use fewer "
                            "with --workers."
                        ) from error
                    again.append((place, task))
                    self._replace(worker)
                else:
                    yield place, result

    def _replace(self, worker: _Worker) -> None:
        if worker in self._workers:
            worker.executor.shutdown(kill_workers=True)
            new = _Worker(self._job, worker.device, self._threads)
            self._workers[self._workers.index(worker)] = new

    def close(self) -> None:
        for worker in self._workers:
            worker.executor.shutdown(kill_workers=True)
