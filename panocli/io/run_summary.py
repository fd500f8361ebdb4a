"""Read and write the JSON summary of a run."""

import json
import platform
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

from panocli.errors import InputError
from panocli.io.files import StrPath, is_append_only, read_text, write_text
from panocli.io.path_conflicts import ImplicitOutput, Output
from panocli.io.work_directory import (
    CACHE_FILE_NAME,
    SUMMARY_FILE_NAME,
    WorkDirectory,
    open_work_directory,
)
from panocli.version import __version__

_FORMAT_VERSION = 1
_SIGNATURE = rb'\A\{\s*("format": \d+,\s*)?"finished": '
_UNFINISHED_SUMMARY = {"finished": False}
_DISTRIBUTION_NAMES = {"numpy": "numpy", "cv2": "opencv-contrib-python-headless", "numba": "numba"}


def create_summary(start_time: float, **fields: Any) -> dict[str, Any]:
    """Return the summary of a finished run that began at the `time.time()` of `start_time`."""
    versions = {
        module_name: distribution.version
        for module_name, distribution_name in _DISTRIBUTION_NAMES.items()
        for distribution in metadata.distributions(name=distribution_name)
    }
    return {
        "format": _FORMAT_VERSION,
        "finished": True,
        "started": time.strftime("%Y-%m-%dT%H:%M:%S%z", time.localtime(start_time)),
        "seconds": round(time.time() - start_time, 3),
        **fields,
        "versions": {"panocli": __version__, "python": platform.python_version(), **versions},
    }


def write_summary(paths: Iterable[StrPath], summary: dict[str, Any]) -> None:
    for path in paths:
        write_text(path, json.dumps(summary, indent=1) + "\n")


def read_summary(path: Path) -> dict[str, Any]:
    """Return the summary at `path` if it is that of a finished `run-all`, or else `{}`."""
    try:
        summary = json.loads(read_text(path))
    except InputError, json.JSONDecodeError, RecursionError:
        return {}
    return summary if isinstance(summary, dict) and "warnings" in summary else {}


def get_summary_output(work_directory: Path | None, summary_path: StrPath | None) -> Output:
    """Return `summary_path`, or else the default summary file of `work_directory`."""
    if summary_path:
        return summary_path
    return work_directory and ImplicitOutput(work_directory / SUMMARY_FILE_NAME, _SIGNATURE)


@contextmanager
def invalidate_summary_on_error(output: Output) -> Iterator[None]:
    """On `InputError`, mark an earlier run's summary at `output` as unfinished."""
    try:
        yield
    except InputError:
        if not isinstance(output, ImplicitOutput):
            output = ImplicitOutput(Path(output or ""), _SIGNATURE)
        if output.path.is_file() and not output.is_user_file():
            write_summary([output.path], _UNFINISHED_SUMMARY)
        raise


@contextmanager
def lock_work_directory(
    directory: Path | None, summary_path: StrPath | None, dry_run: bool
) -> Iterator[tuple[WorkDirectory, list[StrPath]]]:
    """Lock `directory`, and yield it with the paths to pass to `write_summary` at the end.

    The summary is marked as unfinished until then. A `dry_run` has no summary and creates no cache.
    """
    if dry_run and directory is not None and not (directory / CACHE_FILE_NAME).exists():
        directory = None
    with open_work_directory(directory) as work_directory:
        paths: list[StrPath] = [] if dry_run else [summary_path or work_directory.summary_path]
        write_summary([path for path in paths if not is_append_only(path)], _UNFINISHED_SUMMARY)
        yield work_directory, paths
