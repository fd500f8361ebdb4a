"""Time whole commands. CPU time is summed over every process that a command starts."""

import ctypes
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import cv2

PANOCLI = str(Path(sys.executable).with_name("panocli"))
SAMPLE_DIRECTORY = Path(__file__).parents[1] / "data" / "sample_series"
IMAGES_PER_SERIES = 5
_PR_SET_CHILD_SUBREAPER = 36  # Linux: reparent orphans to this process, so that their time counts


class Cost(NamedTuple):
    """The resources that one command used."""

    cpu_seconds: float
    wall_seconds: float
    peak_megabytes: float  # the resident set size of the largest process


def time_command(
    *command: object, expected_exit_codes: tuple[int, ...] = (0,), **popen_options: Any
) -> Cost:
    """Run `command` and return its cost. Exit if its code is not in `expected_exit_codes`."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)
    start_time = time.perf_counter()
    argv = list(map(str, command))
    process = subprocess.Popen(argv, stdout=subprocess.DEVNULL, process_group=0, **popen_options)
    _, wait_status, main_usage = os.wait4(process.pid, 0)
    wall_seconds = time.perf_counter() - start_time
    process.returncode = os.waitstatus_to_exitcode(wait_status)
    usages = [main_usage]
    with suppress(ChildProcessError):
        while True:
            usages.append(os.wait4(-process.pid, 0)[2])
    if process.returncode not in expected_exit_codes:
        raise SystemExit(f"{' '.join(argv)}: exit code {process.returncode}")
    cpu_seconds = sum(usage.ru_utime + usage.ru_stime for usage in usages)
    return Cost(cpu_seconds, wall_seconds, max(usage.ru_maxrss for usage in usages) / 1024)


def time_uncached_command(
    command: str, data: Path, output_path: Path, *arguments: object, **options: Any
) -> Cost:
    """Time the panocli subcommand `command` after deleting its work directory."""
    shutil.rmtree(output_path.with_suffix(".work"), ignore_errors=True)
    return time_command(
        PANOCLI, command, data, "--out", output_path, "--quiet", *arguments, **options
    )


def measure_min_wall_time(*command: object, repeat_count: int = 5) -> float:
    """Return the shortest wall time of `repeat_count` runs of `command`, in seconds."""
    return min(time_command(*command).wall_seconds for _ in range(repeat_count))


def time_decoding(paths: Iterable[Path]) -> float:
    """Return the CPU seconds of a single-threaded `cv2.imread` loop over `paths`."""
    cv2.setNumThreads(1)
    file_names = list(map(str, paths))
    start_time = time.process_time()
    for file_name in file_names:
        cv2.imread(file_name)
    return time.process_time() - start_time


def list_contest_paths(directory: Path, series_count: int) -> list[Path]:
    """Return the image paths of the first `series_count` series in the contest layout."""
    return [
        directory / f"{series_number}_{image_number}.jpg"
        for series_number in range(1, series_count + 1)
        for image_number in range(1, IMAGES_PER_SERIES + 1)
    ]


def link_series(data: Path, source_count: int, output_directory: Path, series_count: int) -> Path:
    """Create `series_count` series of hard links that cycle through `source_count` of `data`.

    Return `output_directory`, which is reused if it exists.
    """
    if not output_directory.exists():
        output_directory.mkdir(parents=True)
        source_paths = list_contest_paths(data, source_count)
        for index, path in enumerate(list_contest_paths(output_directory, series_count)):
            path.hardlink_to(source_paths[index % len(source_paths)])
    return output_directory
