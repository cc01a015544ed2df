"""Spreading independent tasks over this process, local processes or a Dask cluster."""

from iaeval_captum.runtime.workers.pool import Job, Pool
from iaeval_captum.runtime.workers.resources import Resources

__all__ = ["Job", "Pool", "Resources"]
