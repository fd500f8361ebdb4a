"""Open a local or a Dask worker pool."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from panocli.errors import InputError
from panocli.parallel.chunks import Pool
from panocli.parallel.local_pool import LocalPool
lazy from panocli.parallel.dask_pool import ClusterPool


def open_pool(
    jobs: int | None,
    max_workers: int,
    scheduler: str | None,
    check_worker: Callable[[], object],
    image_path: str,
) -> Pool:
    """Connect to the Dask `scheduler`, or else open a local pool of `jobs` processes.

    Each Dask worker must pass `check_worker`, and have access to the directory of `image_path`.
    """
    if scheduler is None:
        return LocalPool(jobs, max_workers)
    return ClusterPool(scheduler, partial(_check_worker_and_data, check_worker, image_path))


def _check_worker_and_data(check_worker: Callable[[], object], image_path: str) -> None:
    check_worker()
    directory = Path(image_path).parent
    if not directory.is_dir():
        raise InputError(f"it cannot access the data directory {directory}; mount it at that path")
