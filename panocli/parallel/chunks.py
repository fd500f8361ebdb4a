"""Map a function over items in worker processes, isolating each failure to its item."""

import faulthandler
import os
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from functools import cache
from itertools import islice
from typing import Any, NamedTuple, Protocol

lazy import cv2
lazy from threadpoolctl import threadpool_limits

from panocli.errors import ImageError, PanocliError
from panocli.progress import log, silence_decoders

POLL_INTERVAL_SECONDS = 2
_TARGET_CHUNK_SECONDS = 0.3
_MAX_CHUNK_SECONDS = 4 * _TARGET_CHUNK_SECONDS  # bounds the work that a killed worker loses
_MAX_CHUNK_SIZE = 200
_CHUNKS_PER_WORKER = 2  # in flight: one running and one queued
_worker_lock = threading.Lock()  # the threads of a worker share its networks and its watchdog

type TimeoutFunction = Callable[[Any], float]  # returns the timeout of an item, in seconds
type ChunkResults = list[tuple[Any, Any]]  # (item, result or TaskFailure)


class TaskFailure(NamedTuple):
    """The result of an item on which the function raised, crashed or timed out."""

    error_message: str
    traceback: str = ""  # only for a bug, not for invalid input


class Pool(Protocol):
    """Worker processes that run functions."""

    crash_error_type: type[Exception]  # raised by a future whose worker has died

    @property
    def worker_count(self) -> int: ...

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        """Schedule `function(*arguments)` on a worker."""

    def replace_dead_workers(self) -> None:
        """Make the pool usable again after a crash."""

    def poll_workers(self) -> None:
        """Update `worker_count`, and raise `PanocliError` if no result can arrive."""

    def close(self) -> None:
        """Release the workers without waiting for their results."""


def run_chunks(
    function: Callable[[Any], Any],
    items: Iterable[Any],
    pool: Pool,
    get_timeout: TimeoutFunction | None = None,
    deadline: float | None = None,
) -> Iterator[ChunkResults]:
    """Apply `function` to `items`, and yield lists of (item, result) in order of completion.

    The result of an item that fails, or exceeds `get_timeout(item)` seconds, is a `TaskFailure`.
    Iteration ends early when `time.time()` reaches `deadline`.
    """
    scheduler = _ChunkScheduler(function, items, pool, get_timeout)
    while deadline is None or time.time() < deadline:
        scheduler.submit_chunks()
        if not scheduler.in_flight:
            return
        pool.poll_workers()
        wait_seconds: float = POLL_INTERVAL_SECONDS
        if deadline:
            wait_seconds = min(max(deadline - time.time(), 0), wait_seconds)
        for future in wait(scheduler.in_flight, wait_seconds, FIRST_COMPLETED).done:
            if results := scheduler.collect_results(future):
                yield results


class _Chunk(NamedTuple):
    items: list[Any]
    submit_time: float
    is_isolated: bool  # it has one item and nothing else is in flight, so a crash is that item's


class _ChunkScheduler:
    """The queues of one `run_chunks` call.

    Chunks are sized to take `_TARGET_CHUNK_SECONDS`. A crash may fail every chunk in flight, so
    their items are retried in isolation to identify the one that caused it.
    """

    def __init__(
        self,
        function: Callable[[Any], Any],
        items: Iterable[Any],
        pool: Pool,
        get_timeout: TimeoutFunction | None,
    ) -> None:
        self.in_flight: dict[Future, _Chunk] = {}
        self._function = function
        self._pool = pool
        self._get_timeout = get_timeout
        self._new_items = iter(items)
        self._requeued_items = deque[Any]()  # from chunks that exceeded `_MAX_CHUNK_SECONDS`
        self._crashed_items = deque[Any]()
        self._chunk_size = 1
        self._logged_frames: set[str] = set()

    def submit_chunks(self) -> None:
        """Retry one crashed item once the pool is idle; if there is none, fill the pool."""
        if self._crashed_items and not self.in_flight:
            self._pool.replace_dead_workers()
            self._submit_chunk([self._crashed_items.popleft()], is_isolated=True)
        if self._crashed_items or any(chunk.is_isolated for chunk in self.in_flight.values()):
            return
        while len(self.in_flight) < _CHUNKS_PER_WORKER * self._pool.worker_count:
            if not (items := self._dequeue_items()):
                break
            self._submit_chunk(items)

    def collect_results(self, future: Future) -> ChunkResults:
        """Return the results of the completed `future`, and requeue its items that have none."""
        chunk = self.in_flight.pop(future)
        try:
            results, elapsed_seconds = future.result()
        except CancelledError:
            raise PanocliError("the connection to the workers was lost") from None
        except self._pool.crash_error_type:
            return self._handle_crash(chunk)
        for result in results:
            if isinstance(result, TaskFailure) and result.traceback:
                self._log_traceback_once(result.traceback)
        self._requeued_items.extend(chunk.items[len(results) :])
        target_size = int(_TARGET_CHUNK_SECONDS * len(results) / max(elapsed_seconds, 1e-6))
        self._chunk_size = max(min(target_size, 2 * self._chunk_size, _MAX_CHUNK_SIZE), 1)
        return list(zip(chunk.items, results, strict=False))

    def _dequeue_items(self) -> list[Any]:
        if count := min(self._chunk_size, len(self._requeued_items)):
            return [self._requeued_items.popleft() for _ in range(count)]
        return list(islice(self._new_items, self._chunk_size))

    def _submit_chunk(self, items: list[Any], *, is_isolated: bool = False) -> None:
        timeouts = [self._get_timeout(item) if self._get_timeout else None for item in items]
        try:
            future = self._pool.submit(_run_chunk, self._function, items, timeouts)
        except self._pool.crash_error_type as error:
            future = Future()
            future.set_exception(error)
        self.in_flight[future] = _Chunk(items, time.monotonic(), is_isolated)

    def _handle_crash(self, chunk: _Chunk) -> ChunkResults:
        """Fail the item of an isolated `chunk`, or else queue its items for an isolated retry."""
        if not chunk.is_isolated:
            self._crashed_items.extend(chunk.items)
            return []
        [item] = chunk.items
        elapsed_seconds = time.monotonic() - chunk.submit_time
        timed_out = self._get_timeout and elapsed_seconds >= self._get_timeout(item)
        self._pool.replace_dead_workers()
        return [(item, TaskFailure("the worker hung" if timed_out else "the worker crashed"))]

    def _log_traceback_once(self, traceback_text: str) -> None:
        """Log `traceback_text` unless one that ends at the same source line has been logged."""
        last_frame = traceback_text.rpartition("\n  File ")[2].partition("\n")[0]
        if last_frame not in self._logged_frames:
            self._logged_frames.add(last_frame)
            log.error("%s\nContinuing with the remaining items.", traceback_text.rstrip())


def _run_chunk(
    function: Callable[[Any], Any], items: list[Any], timeouts: list[float | None]
) -> tuple[list[Any], float]:
    """Process `items` in a worker for up to `_MAX_CHUNK_SECONDS`; return results and seconds."""
    with _worker_lock:
        _initialize_worker()
        results = []
        start_time = time.monotonic()
        for item, timeout in zip(items, timeouts, strict=True):
            results.append(_run_item(function, item, timeout))
            if time.monotonic() - start_time > _MAX_CHUNK_SECONDS:
                break
        return results, time.monotonic() - start_time


def _run_item(function: Callable[[Any], Any], item: Any, timeout: float | None) -> Any:
    """Return `function(item)` or a `TaskFailure`. Exit the process after `timeout` seconds."""
    if timeout:  # this watchdog fires even while a library holds the GIL
        faulthandler.dump_traceback_later(timeout, file=_open_null_device(), exit=True)
    try:
        return function(item)
    except ImageError as error:
        return TaskFailure(f"{error}")
    except PanocliError:
        raise  # it applies to the whole run
    except MemoryError:
        return TaskFailure("out of memory")
    except Exception as error:
        error_message = f"a fault in panocli: {type(error).__name__}: {error}"
        return TaskFailure(" ".join(error_message.split()), traceback.format_exc())
    finally:
        faulthandler.cancel_dump_traceback_later()


@cache
def _initialize_worker() -> None:
    """Limit this process to one thread, which also makes the order of summation deterministic."""
    cv2.setNumThreads(1)
    threadpool_limits(1)
    silence_decoders()


@cache
def _open_null_device() -> int:
    return os.open(os.devnull, os.O_WRONLY)
