"""Report progress: as a bar on a terminal, and otherwise as periodic log lines."""

import logging
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from tqdm.contrib.logging import tqdm_logging_redirect

log = logging.getLogger("panocli")
_LOG_INTERVAL_SECONDS = 30


def format_count(count: int, noun: str) -> str:
    """Return `count` and `noun`, in the plural where needed: "1 row", "2 rows", "2 series"."""
    return f"{count} {noun}" if count == 1 or noun.endswith("s") else f"{count} {noun}s"


@contextmanager
def track_progress(total: int, unit: str) -> Iterator[Callable[[int], object]]:
    """Yield a callback that takes the number of newly completed units, out of `total`."""
    if log.isEnabledFor(logging.INFO) and sys.stderr and sys.stderr.isatty():
        with tqdm_logging_redirect(total=total, unit=f" {unit}", loggers=[log]) as bar:
            yield bar.update
        return
    completed_count = 0
    next_log_time = time.monotonic() + _LOG_INTERVAL_SECONDS

    def update_progress(count: int) -> None:
        nonlocal completed_count, next_log_time
        completed_count += count
        if time.monotonic() >= next_log_time:
            next_log_time = time.monotonic() + _LOG_INTERVAL_SECONDS
            log.info("%d of %s done", completed_count, format_count(total, unit))

    yield update_progress


def silence_decoders() -> None:
    """Suppress the decoder libraries' warnings, which name no file and need no action.

    The effect is process-wide, so call this only in processes that panocli owns.
    """
    warnings.filterwarnings("ignore", module=r"PIL\.")
    for library in ("tifffile", "imagecodecs"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
