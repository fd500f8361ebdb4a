"""Time the series commands, relative to the cost of decoding their images.

Usage: speed.py DATA SCRATCH [PART ...]     parts: start large contest scale

DATA holds 6000 series of five and their truth.txt, as `panocli make-series --count 6000` writes.
"""

import sys
import tempfile
from pathlib import Path
from statistics import median

from timing import (
    PANOCLI,
    SAMPLE_DIRECTORY,
    link_series,
    list_contest_paths,
    measure_min_wall_time,
    time_command,
    time_decoding,
    time_uncached_command,
)

from panocli import evaluate

SERIES_COUNT = 6000


def measure_startup(data: Path, scratch_directory: Path) -> None:
    """Time `--help` and a run on the sample, relative to importing the libraries."""
    numpy_seconds = measure_min_wall_time(sys.executable, "-c", "import numpy")
    import_seconds = measure_min_wall_time(sys.executable, "-c", "import cv2, numba")
    help_ratio = measure_min_wall_time(PANOCLI, "--help") / numpy_seconds
    print(f"--help: {help_ratio:.2f} x importing numpy ({numpy_seconds:.2f} s)")
    command = "run-all", SAMPLE_DIRECTORY, scratch_directory / "a.csv"
    with tempfile.TemporaryDirectory() as cache_directory:
        cold_cost = time_uncached_command(*command, env={"NUMBA_CACHE_DIR": cache_directory})
    warm_seconds = min(time_uncached_command(*command).wall_seconds for _ in range(4))
    for name, seconds in (("warm", warm_seconds), ("compiling", cold_cost.wall_seconds)):
        ratio = seconds / import_seconds
        print(f"the sample, {name}: {seconds:.2f} s, {ratio:.1f} x importing cv2, numba")


def measure_presets(data: Path, scratch_directory: Path) -> None:
    """Time each preset, a cached rerun and the report on all series."""
    answers_path = scratch_directory / "a.csv"
    page_path = scratch_directory / "a.html"
    uncached_commands = {
        "histdist": ("histdist", data, scratch_directory / "hist.npy"),
        "fast": ("run-all", data, answers_path, "--config", "fast"),
        "accurate": ("run-all", data, answers_path, "--config", "accurate"),
        "default": ("run-all", data, answers_path),
    }
    costs = {}
    decoding_times = []
    for name, command in uncached_commands.items():
        costs[name] = time_uncached_command(*command)
        decoding_times.append(time_decoding(list_contest_paths(data, SERIES_COUNT)))
    costs["rerun"] = time_command(PANOCLI, "run-all", data, "--out", answers_path, "--quiet")
    costs["report"] = time_command(
        PANOCLI, "report", data, answers_path, "--out", page_path, "--quiet"
    )
    baseline_seconds = median(decoding_times)
    print(
        f"decoding: {baseline_seconds:.1f} s, the median of",
        *(f"{seconds:.1f}" for seconds in decoding_times),
    )
    for name, (cpu_seconds, wall_seconds, peak_megabytes) in costs.items():
        print(
            f"{name}: {cpu_seconds / baseline_seconds:.2f} x decoding, {cpu_seconds:.1f} s CPU, "
            f"{wall_seconds:.1f} s, {peak_megabytes:.0f} MB",
            flush=True,
        )
    print(f"the report has {page_path.stat().st_size / 1e6:.1f} MB")


def measure_contest_method(data: Path, scratch_directory: Path) -> None:
    """Measure the error rate and cost of contest-2011, and its speed-up from a second job."""
    answers_path = scratch_directory / "a.csv"
    command = "run-all", data, answers_path, "--config", "contest-2011"
    time_uncached_command(*command, "--series", "1-3")  # compiles the kernels
    baseline_seconds = time_decoding(list_contest_paths(data, 200))
    serial, parallel = (
        time_uncached_command(*command, "--series", "1-200", "--jobs", jobs) for jobs in (1, 2)
    )
    error_rate = 1 - evaluate(answers_path, data / "truth.txt").accuracy
    print(
        f"contest-2011 on 200 series: {error_rate:.1%} wrong, "
        f"{parallel.cpu_seconds / baseline_seconds:.0f} x decoding"
    )
    print(
        f"one job {serial.wall_seconds:.1f} s, two {parallel.wall_seconds:.1f} s: "
        f"{serial.wall_seconds / parallel.wall_seconds:.2f} x"
    )


def measure_scaling(data: Path, scratch_directory: Path) -> None:
    """Compare the cost per series on `data` and on ten times as many series."""
    large_count = 10 * SERIES_COUNT
    large_data = link_series(data, SERIES_COUNT, scratch_directory / f"{large_count}", large_count)
    for series_count, directory in ((SERIES_COUNT, data), (large_count, large_data)):
        cost = time_uncached_command("run-all", directory, scratch_directory / "many.csv")
        print(
            f"{series_count} series: {1000 * cost.cpu_seconds / series_count:.2f} ms CPU and "
            f"{1000 * cost.wall_seconds / series_count:.2f} ms per series, "
            f"{cost.peak_megabytes:.0f} MB"
        )


PARTS = {
    "start": measure_startup,
    "large": measure_presets,
    "contest": measure_contest_method,
    "scale": measure_scaling,
}


def main(data: str, scratch_directory: str, *part_names: str) -> None:
    Path(scratch_directory).mkdir(parents=True, exist_ok=True)
    for name, run_part in PARTS.items():
        if name in part_names or not part_names:
            run_part(Path(data), Path(scratch_directory))


if __name__ == "__main__":
    main(*sys.argv[1:])
