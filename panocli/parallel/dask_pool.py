"""Run functions on the workers of a Dask cluster."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

lazy import distributed

from panocli.errors import InputError, PanocliError
from panocli.parallel.chunks import POLL_INTERVAL_SECONDS
from panocli.progress import format_count, log

NO_WORKER_TIMEOUT_SECONDS = 60


class ClusterPool:
    """A `Pool` on the Dask scheduler at `address`.

    `check_worker` raises on an incompatible worker. It runs on all workers at the start, and
    before each task, since a worker may join later.
    """

    def __init__(self, address: str, check_worker: Callable[[], None]) -> None:
        try:
            self.crash_error_type: type[Exception] = distributed.KilledWorker
        except ImportError:
            raise InputError('--scheduler needs the dask extra: pip install ".[dask]"') from None
        try:
            self._client = distributed.Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"{address}: cannot connect to a Dask scheduler ({error})") from None
        self.worker_count = 0
        self._address = address
        self._check_worker = check_worker
        self._executor = self._client.get_executor(pure=False)
        self._last_poll_time = -math.inf
        self._last_worker_time = time.monotonic()  # when the cluster last had a worker
        try:
            self._wait_for_valid_workers()
        except BaseException:
            self.close()
            raise
        log.info("using %s of %s", format_count(self.worker_count, "worker"), address)

    def _wait_for_valid_workers(self) -> None:
        while not self.worker_count:
            self.poll_workers()
            time.sleep(0.05)
        for address, error in self._client.run(self._check_worker, on_error="return").items():
            if error is not None:
                raise InputError(f"the worker {address} is refused: {error}")

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        check_worker = self._check_worker

        # A closure, or Dask would search the arguments for its own tasks and rebuild them.
        def run_task() -> Any:
            try:
                check_worker()
            except Exception as error:  # another version of panocli may raise anything
                address = distributed.get_worker().address
                raise InputError(f"the worker {address} is refused: {error}") from error
            return function(*arguments)

        return self._executor.submit(run_task)

    def replace_dead_workers(self) -> None:
        """Do nothing: Dask reschedules tasks by itself."""

    def poll_workers(self) -> None:
        now = time.monotonic()
        if now < self._last_poll_time + POLL_INTERVAL_SECONDS:
            return
        self._last_poll_time = now
        if self._client.status != "running":
            raise PanocliError(f"{self._address}: the connection to the scheduler was lost")
        if worker_count := len(self._client.nthreads()):
            self.worker_count = worker_count
            self._last_worker_time = now
        elif now > self._last_worker_time + NO_WORKER_TIMEOUT_SECONDS:
            raise PanocliError(
                f"{self._address}: has had no worker for {NO_WORKER_TIMEOUT_SECONDS} s"
            )

    def close(self) -> None:
        self._executor.shutdown(wait=False)
        self._client.close()
