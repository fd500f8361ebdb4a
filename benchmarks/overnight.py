"""Measure resuming after SIGKILL at random times, and a `--deadline` of half the run time.

Usage: overnight.py DATA SCRATCH [PART ...]     parts: kills deadline

DATA holds 2000 series of five and their truth.txt, as `panocli make-series --count 2000` writes.
"""

import json
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

from timing import PANOCLI, time_uncached_command

from panocli import evaluate

KILL_COUNT = 50


def measure_resuming(data: Path, scratch_directory: Path) -> None:
    """Kill and resume runs, and compare their output and total time with an uninterrupted run."""
    answers_path = scratch_directory / "killed.csv"
    work_directory = answers_path.with_suffix(".work")
    options = ["--series", "1-150"]
    command = [PANOCLI, "run-all", data, "--out", answers_path, "--quiet", *options]
    baseline_seconds = time_uncached_command("run-all", data, answers_path, *options).wall_seconds
    expected_bytes = answers_path.read_bytes()
    rng = random.Random(0)
    identical_count = 0
    cache_hit_count = 0
    overheads = []
    while len(overheads) < KILL_COUNT:
        shutil.rmtree(work_directory)
        answers_path.unlink()
        process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        time.sleep(kill_delay := rng.uniform(0, baseline_seconds))
        process.kill()
        if process.wait() == 0:
            continue
        if answers_path.exists():
            assert answers_path.read_bytes() == expected_bytes
        subprocess.run(command, check=True)
        summary = json.loads((work_directory / "summary.json").read_text())
        identical_count += answers_path.read_bytes() == expected_bytes
        cache_hit_count += summary["series_from_cache"] > 0
        overheads.append(kill_delay + summary["seconds"] - baseline_seconds)
    print(f"{identical_count} of {KILL_COUNT} resumed runs give identical bytes")
    print(f"{cache_hit_count} had finished series to reuse")
    print(
        f"both parts took at most {max(overheads):.1f} s longer "
        f"than an uninterrupted run's {baseline_seconds:.1f} s"
    )


def measure_deadline(data: Path, scratch_directory: Path) -> None:
    """Compare the presets fast and accurate with accurate under a deadline."""
    answers_path = scratch_directory / "deadline.csv"

    def measure_run(preset: str, *options: str) -> float:
        """Print the wall time and the error rate of a run, and return the time."""
        arguments = "--series", "1-2000", "--config", preset, *options
        cost = time_uncached_command(
            "run-all", data, answers_path, *arguments, expected_exit_codes=(0, 3)
        )
        scores = evaluate(answers_path, data / "truth.txt")
        print(
            f"{' '.join([preset, *options])}: {cost.wall_seconds:.1f} s, "
            f"{1 - scores.accuracy:.2%} wrong, {scores.not_judged} not judged"
        )
        return cost.wall_seconds

    measure_run("fast")
    accurate_seconds = measure_run("accurate")
    measure_run("accurate", "--deadline", f"{accurate_seconds / 2:.1f}s")


PARTS = {"kills": measure_resuming, "deadline": measure_deadline}


def main(data: str, scratch_directory: str, *part_names: str) -> None:
    Path(scratch_directory).mkdir(parents=True, exist_ok=True)
    for name, run_part in PARTS.items():
        if name in part_names or not part_names:
            run_part(Path(data), Path(scratch_directory))


if __name__ == "__main__":
    main(*sys.argv[1:])
