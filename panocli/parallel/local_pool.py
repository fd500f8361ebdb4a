"""Run functions in worker processes on this machine."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import closing
from typing import Any

lazy from joblib import cpu_count
lazy from joblib.externals.loky import ProcessPoolExecutor

from panocli.errors import InputError, PanocliError
from panocli.parallel.chunks import TimeoutFunction, run_chunks
from panocli.progress import track_progress

_WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    # Without these, glibc unmaps each freed image-sized array, and page-faults the next one in.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
}


def get_cpu_count() -> int:
    """Return the number of CPUs that this process may use, given its affinity and cgroup quota."""
    return int(cpu_count())


class LocalPool:
    """A `Pool` of `jobs` loky processes, at most `max_workers`, which start on first use.

    Even a single job runs in a worker, so that a crash cannot end the parent.
    """

    crash_error_type: type[Exception] = BrokenExecutor

    def __init__(self, jobs: int | None, max_workers: int) -> None:
        if jobs is not None and jobs < 1:
            raise InputError(f"jobs must be 1 or more, not {jobs}")
        self.worker_count = max(min(jobs or get_cpu_count(), max_workers), 1)
        self._executor: Any = None

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        if self._executor is None:
            self._executor = ProcessPoolExecutor(
                self.worker_count,
                initializer=_bind_to_parent,
                initargs=(os.getpid(),),
                env=_WORKER_ENVIRONMENT,
            )
        return self._executor.submit(function, *arguments)

    def replace_dead_workers(self) -> None:
        for _ in range(2):  # the current executor, then a new one
            try:
                self.submit(os.getpid).result()
                return
            except BrokenExecutor:
                self.close()
        raise PanocliError("worker processes exit at start-up; check for lack of memory")

    def poll_workers(self) -> None:
        """Do nothing: the death of a worker fails its futures."""

    def close(self) -> None:
        if self._executor is not None:
            self._executor.shutdown(kill_workers=True)
            self._executor = None


def _bind_to_parent(parent_pid: int) -> None:
    """Make this worker ignore SIGINT, and exit when its parent does, even by SIGKILL."""

    def exit_when_orphaned() -> None:
        while os.getppid() == parent_pid:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ["PYTHONFAULTHANDLER"] = ""  # or loky prints a stack for a crash that is reported
    threading.Thread(target=exit_when_orphaned, daemon=True).start()


def run_local(
    function: Callable[[Any], Any],
    items: Sequence[Any],
    *,
    jobs: int | None,
    unit: str,
    get_timeout: TimeoutFunction | None = None,
) -> Iterator[tuple[Any, Any]]:
    """Yield (item, result or `TaskFailure`) in order of completion, counting progress in `unit`."""
    with (
        closing(LocalPool(jobs, len(items))) as pool,
        track_progress(len(items), unit) as update_progress,
    ):
        for results in run_chunks(function, items, pool, get_timeout):
            update_progress(len(results))
            yield from results
