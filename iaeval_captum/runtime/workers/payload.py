"""A job as bytes, for workers that share neither a disk nor a device with this process."""

import io
from collections.abc import Callable
from typing import Any

import cloudpickle
import torch

from iaeval_captum.errors import InputError, loading
from iaeval_captum.runtime.workers.pool import Job


class _ThroughCpu(cloudpickle.Pickler):
    """Otherwise every worker would first load the weights onto this process's GPU."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) is torch.Tensor and value.device.type != "cpu":
            return value.cpu().__reduce_ex__(self.proto)
        return super().reducer_override(value)


def pack(job: Job) -> bytes:
    stream = io.BytesIO()
    try:
        (_ThroughCpu if getattr(job, "moves", True) else cloudpickle.Pickler)(stream).dump(job)
    except Exception as error:
        raise InputError(
            f"The model or metric cannot be sent to workers: {error}. Run it in this process, "
            "with --workers set to 1 and no --scheduler."
        ) from error
    return stream.getvalue()


def start(payload: bytes, device: torch.device) -> Callable[[Any], Any]:
    with loading("the job on a worker", "Workers need the packages that this process has."):
        job = cloudpickle.loads(payload)
    return job.start(device)
