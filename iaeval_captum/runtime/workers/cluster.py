"""Workers of a Dask cluster. They get the job from the scheduler, so they need no shared disk."""

import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any
from uuid import uuid4

import cloudpickle
import torch
from distributed import Client, KilledWorker, WorkerPlugin, as_completed, get_worker

from iaeval_captum.errors import InputError, loading, trying
from iaeval_captum.runtime.cache import software
from iaeval_captum.runtime.printable import printable
from iaeval_captum.runtime.workers import payload
from iaeval_captum.runtime.workers.pool import Job, Pool

_FIRST_ANSWER_SECONDS = 5
_PREFIX = "iaeval/"
_PIECE_BYTES = 2**28


def connect(scheduler: str | Client) -> Client:
    if isinstance(scheduler, Client):
        return scheduler
    with loading(f"the Dask scheduler at {scheduler}", "Is it running, at this address?"):
        # A wrong address fails soon, but a scheduler that is busy later gets Dask's full patience.
        Client(scheduler, timeout=_FIRST_ANSWER_SECONDS, set_as_default=False).close()
        return Client(scheduler, set_as_default=False)


def _releases() -> str:
    """Builds of one release, such as torch's for CPUs and GPUs, read each other's models."""
    return ", ".join(f"{name} {release.partition('+')[0]}" for name, release in software().items())


class _Piece(WorkerPlugin):
    """Carries part of a job to every worker, also those that join later.

    Dask sends a plugin as one MessagePack value, which cannot reach 4 GiB.
    """

    def __init__(self, name: str, content: bytes) -> None:
        self.name, self.content = name, content


class _Holder(WorkerPlugin):
    """Runs a job's tasks on a worker."""

    def __init__(self, device: str | None, owner: str) -> None:
        self.name = f"{_PREFIX}{owner}/{uuid4().hex}"
        self.pieces: list[str] = []
        self._device, self._releases = device, _releases()
        self._run: Callable[[Any], Any] | None = None

    def setup(self, worker: Any) -> None:
        self._threads = worker.state.nthreads

    def do(self, task: Any) -> Any:
        torch.set_num_threads(self._threads)
        if self._run is None:
            if self._releases != _releases():
                raise InputError(f"A Dask worker has {_releases()}. It needs {self._releases}.")
            device = self._device or ("cuda" if torch.cuda.is_available() else "cpu")
            plugins: Any = get_worker().plugins
            job = b"".join(plugins[name].content for name in self.pieces)
            self._run = payload.start(job, torch.device(device))
        return self._run(task)


# A worker's threads serve one task, since they share one model and torch's random state.
_turn = threading.Lock()


def _do(name: str, task: bytes) -> Any:
    holder: Any = get_worker().plugins[name]
    with _turn:
        return holder.do(cloudpickle.loads(task))


def _drop_orphans(client: Client) -> None:
    """A run that was killed has left its model on the scheduler and on every worker."""
    names, clients = client.run_on_scheduler(
        lambda dask_scheduler: (list(dask_scheduler.worker_plugins), list(dask_scheduler.clients))
    )
    for name in names:
        if name.startswith(_PREFIX) and name[len(_PREFIX) :].rpartition("/")[0] not in clients:
            with suppress(ValueError, KeyError):  # another run was quicker
                client.unregister_worker_plugin(name)


class ClusterPool(Pool):
    """Dask runs a lost worker's tasks again. With no `device`, each worker picks its own."""

    def __init__(self, job: Job, scheduler: str | Client, device: str | None) -> None:
        self._client = client = connect(scheduler)
        self._is_ours = client is not scheduler
        self._address = client.scheduler.address
        self._running: dict[Any, int] = {}
        self._threads = -1
        self._holder = _Holder(device, client.id)
        self._sent: list[str] = []
        try:
            self._send(payload.pack(job))
        except BaseException:
            with suppress(Exception):
                self.close()
            raise

    def _send(self, job: bytes) -> None:
        pieces = {f"{self._holder.name}.{at}": at for at in range(0, len(job), _PIECE_BYTES)}
        self._holder.pieces = list(pieces)
        with loading("iaeval-captum on the Dask workers", "Install it there too."):
            _drop_orphans(self._client)
            self._register(self._holder)
        with trying(f"send a job of {len(job) / 1e6:,.0f} MB to the Dask workers"):
            for name, at in pieces.items():
                self._register(_Piece(name, job[at : at + _PIECE_BYTES]))

    def _register(self, plugin: _Holder | _Piece) -> None:
        self._sent.append(plugin.name)
        self._client.register_plugin(plugin)

    def map(self, tasks: Iterable[Any]) -> Iterator[tuple[int, Any]]:
        fresh, finished = enumerate(tasks), as_completed(loop=self._client.loop)
        while True:
            with self._explaining():
                room = 4 * max(2, self._count_threads()) - len(self._running)
                for place, task in islice(fresh, max(0, room)):
                    # As bytes, a task is not searched for Dask's own task syntax.
                    future = self._client.submit(
                        _do, self._holder.name, cloudpickle.dumps(task), pure=False
                    )
                    self._running[future] = place
                    finished.add(future)
            if not self._running:
                return
            # Waking once a second notices workers that come and go.
            deadline = time.monotonic() + 1
            while not finished.has_ready() and time.monotonic() < deadline:
                time.sleep(0.01)
            for future in finished.next_batch(block=False):
                with self._explaining():
                    result = future.result()
                yield self._running.pop(future), result

    def _count_threads(self) -> int:
        before, self._threads = self._threads, sum(self._client.nthreads().values())
        if before and not self._threads:
            message = f"Waiting for a worker to join the Dask scheduler at {self._address}."
            print(printable(message), file=sys.stderr, flush=True)
        return self._threads

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except KilledWorker as error:
            raise InputError("Dask workers keep dying. Give them more memory.") from error
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, CancelledError):
                raise
            raise InputError(f"Lost the Dask scheduler at {self._address}.") from error

    def close(self) -> None:
        try:
            if self._client.status == "running":
                self._client.cancel(list(self._running))
                for name in self._sent:
                    self._client.unregister_worker_plugin(name)
        finally:
            self._disconnect()

    def _disconnect(self) -> None:
        if self._is_ours:
            self._client.close()
