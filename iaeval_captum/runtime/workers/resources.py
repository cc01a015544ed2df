"""Choosing where a job runs."""

from dataclasses import dataclass
from typing import Any

import torch

from iaeval_captum.errors import check_count, loading_extra
from iaeval_captum.runtime.workers.memory import free_memory
from iaeval_captum.runtime.workers.pool import InProcess, Job, Pool

#: Work shorter than this on one core is not worth starting processes for.
_LEAST_SECONDS = 30
_PROCESS_BYTES = 2**29


@dataclass(frozen=True)
class Resources:
    """Where work may run.

    Args:
        device: The one device to use. By default every GPU, or the CPU where there is none.
        workers: Local processes. By default one for each GPU or core, where the work is long
            enough and memory allows. 1 means this process.
        scheduler: A Dask scheduler's address, or a `distributed.Client`, to use instead.
    """

    device: str | torch.device | None = None
    workers: int | None = None
    scheduler: Any = None

    def __post_init__(self) -> None:
        if self.workers is not None:
            check_count("--workers", self.workers)

    def _cluster(self) -> Any:
        with loading_extra("Dask", "dask"):
            from iaeval_captum.runtime.workers import cluster
        return cluster

    def cluster_workers(self) -> int:
        """How many workers the scheduler has now. It fails if there is no such scheduler."""
        client = self._cluster().connect(self.scheduler)
        try:
            return len(client.nthreads())
        finally:
            if client is not self.scheduler:
                client.close()

    def devices(self, home: torch.device, seconds: float, memory: int) -> list[torch.device]:
        """A device for each local worker, for `seconds` of one core's work in `memory` bytes."""
        if home.type == "cuda" and self.device in (None, "cuda"):
            gpus = [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
            # A GPU does the work of a few hundred cores.
            count = self.workers or (len(gpus) if seconds > 200 * _LEAST_SECONDS else 1)
            return [gpus[place % len(gpus)] for place in range(count)] if count > 1 else [home]
        if self.workers or home.type != "cpu" or seconds < _LEAST_SECONDS:
            return [home] * (self.workers or 1)
        from loky import cpu_count  # it respects a quota or an affinity mask

        cores = min(torch.get_num_threads(), cpu_count())
        room = int(0.8 * free_memory()) // (memory + _PROCESS_BYTES)
        return [home] * max(1, min(cores, room, int(seconds // 10)))

    def pool(self, job: Job, home: torch.device, seconds: float, memory: int, tasks: int) -> Pool:
        """Workers for `job`, no more than it has `tasks`. This process works on `home`."""
        if self.scheduler is not None:
            device = None if self.device is None else str(self.device)
            return self._cluster().ClusterPool(job, self.scheduler, device)
        devices = self.devices(home, seconds, memory)[:tasks]
        if len(devices) == 1:
            return InProcess(job, home)
        from iaeval_captum.runtime.workers.local import LocalPool

        return LocalPool(job, devices, max(1, torch.get_num_threads() // len(devices)))
