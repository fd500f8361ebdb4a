"""Locate, lock and open the work directory, which holds a run's cache and summary."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from panocli.errors import BusyError
from panocli.io.files import StrPath, is_append_only
from panocli.io.key_value_store import KeyValueStore
from panocli.io.path_conflicts import ImplicitOutput, Output

CACHE_FILE_NAME = "cache.sqlite"
SUMMARY_FILE_NAME = "summary.json"
_LOCK_FILE_NAME = "lock"
_LOCK_SIGNATURE = rb"\A[\d\s]*\Z"  # some releases of filelock write a process ID


class WorkDirectory(NamedTuple):
    """A locked work directory and its open cache."""

    path: Path
    store: KeyValueStore
    is_persistent: bool  # false for a temporary directory

    @property
    def summary_path(self) -> Path:
        return self.path / SUMMARY_FILE_NAME


def get_work_directory(requested_path: StrPath | None, output_path: StrPath | None) -> Path | None:
    """Return `requested_path`, or else `a.work` for the output `a.csv`, or None for a stream."""
    if requested_path is not None:
        return Path(requested_path)
    if output_path is None or is_append_only(output_path):
        return None
    return Path(output_path).with_suffix(".work")


def list_work_outputs(directory: Path | None) -> list[Output]:
    """Return the cache and lock files of `directory`.

    The cache needs no signature, since `KeyValueStore` rejects another application's database.
    """
    if directory is None:
        return []
    return [
        directory / CACHE_FILE_NAME,
        directory / f"{CACHE_FILE_NAME}-wal",
        ImplicitOutput(directory / _LOCK_FILE_NAME, _LOCK_SIGNATURE),
    ]


@contextmanager
def open_work_directory(directory: Path | None) -> Iterator[WorkDirectory]:
    """Lock `directory`, or a temporary one if it is None. Raise `BusyError` if it is in use."""
    with ExitStack() as stack:
        is_persistent = directory is not None
        if directory is None:
            directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="panocli-")))
        try:
            stack.enter_context(FileLock(directory / _LOCK_FILE_NAME, blocking=False))
        except Timeout:
            raise BusyError(
                f"{directory}: another run is using this work directory; "
                "wait for it, or pass another --work"
            ) from None
        store = stack.enter_context(closing(KeyValueStore(directory / CACHE_FILE_NAME)))
        yield WorkDirectory(directory, store, is_persistent)
