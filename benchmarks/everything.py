"""Time every command and documented function against a baseline, on small and large inputs.

Usage: everything.py DATA PANORAMAS SCRATCH [PART ...]     parts: commands inputs functions

DATA holds 500 series of five and their truth.txt, and PANORAMAS is the input of `make-series`.
Each command runs on an input and on one ten times as large; its cost may grow ten times at most.
"""

import logging
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import cycle
from pathlib import Path

import cv2
from timing import (
    IMAGES_PER_SERIES,
    PANOCLI,
    Cost,
    link_series,
    list_contest_paths,
    time_command,
    time_decoding,
    time_uncached_command,
)

import panocli
from panocli.cues.registry import CUES
from panocli.images.reading import read_rgb

DATA_DIRECTORY, PANORAMAS, SCRATCH_DIRECTORY = map(Path, sys.argv[1:4])
SOURCE_SERIES_COUNT = 500
DOWNSTREAM_COMMANDS = (
    "cluster {run}.work/scene.npy --config fast -o {out}/a.csv",
    "list {data} -o {out}/a.csv",
    "export {data} --config fast --pairs {out}/a.csv",
    "evaluate {run}.csv {data}/truth.txt",
    "merge {run}.csv {run}.csv -o {out}/a.csv",
    "report {data} {run}.csv -o {out}/a.html",
    "explain {data} 7 -o {out}/a.png",
    "calibrate {data} {data}/truth.txt --config fast -o {out}/a.yaml",
    "make-series {panoramas} --count {count} -o {out}",
)

type Measurement = tuple[Cost, float]  # a command's cost, and the CPU seconds of its baseline


def print_scaling(name: str, measure: Callable[[int], Measurement], small_size: int) -> None:
    """Call `measure` with `small_size` and with ten times that, and print how the cost grows."""
    large_size = 10 * small_size
    small, _ = measure(small_size)
    large, baseline_seconds = measure(large_size)
    print(
        f"{name:24} {small_size:>6} -> {large_size:<7} "
        f"{small.cpu_seconds:5.1f} -> {large.cpu_seconds:5.1f} s CPU "
        f"({large.cpu_seconds / small.cpu_seconds:.1f} x), "
        f"{small.peak_megabytes:.0f} -> {large.peak_megabytes:.0f} MB; "
        f"{large.cpu_seconds / baseline_seconds:.1f} x its baseline of {baseline_seconds:.2f} s",
        flush=True,
    )


def create_dataset(series_count: int) -> Path:
    """Return a directory of `series_count` series, linked from DATA, with their truth.txt."""
    directory = SCRATCH_DIRECTORY / f"data{series_count}"
    link_series(DATA_DIRECTORY, SOURCE_SERIES_COUNT, directory, series_count)
    outlier_names = set((DATA_DIRECTORY / "truth.txt").read_text().split())
    source_paths = cycle(list_contest_paths(DATA_DIRECTORY, SOURCE_SERIES_COUNT))
    links = zip(list_contest_paths(directory, series_count), source_paths, strict=False)
    lines = [f"{path.name}\n" for path, source in links if source.name in outlier_names]
    (directory / "truth.txt").write_text("".join(lines))
    return directory


def time_image_command(command: str, output_suffix: str, series_count: int) -> Measurement:
    """Time a `command` that reads every image. The baseline decodes them."""
    data = create_dataset(series_count)
    output_path = SCRATCH_DIRECTORY / f"{command}{series_count}{output_suffix}"
    return time_uncached_command(command, data, output_path), time_decoding(data.glob("*.jpg"))


def time_downstream_command(template: str, series_count: int) -> Measurement:
    """Time a command that follows run-all. The baseline decodes that run's images."""
    data = create_dataset(series_count)
    output_directory = SCRATCH_DIRECTORY / "out"
    shutil.rmtree(output_directory, ignore_errors=True)
    fields = {
        "data": data,
        "run": SCRATCH_DIRECTORY / f"run-all{series_count}",
        "out": output_directory,
        "count": series_count,
        "panoramas": PANORAMAS,
    }
    arguments = [argument.format(**fields) for argument in template.split()]
    cost = time_command(PANOCLI, *arguments, stderr=subprocess.DEVNULL)
    return cost, time_decoding(data.glob("*.jpg"))


def time_converted_images(
    name: str, size: tuple[int, int], suffix: str, series_length: int, series_count: int
) -> Measurement:
    """Time run-all on images of (width, height) `size`. The baseline decodes them.

    The images cycle through 100 distinct files, or through 10 if they are large.
    """
    directory = SCRATCH_DIRECTORY / f"{name}{series_count}"
    paths = [
        directory / f"{series_number}_{image_number}{suffix}"
        for series_number in range(1, series_count + 1)
        for image_number in range(1, series_length + 1)
    ]
    if not directory.exists():
        directory.mkdir()
        source_paths = list_contest_paths(DATA_DIRECTORY, 20 if size[0] < 1000 else 2)
        for index, path in enumerate(paths):
            if index < len(source_paths):
                cv2.imwrite(str(path), cv2.resize(cv2.imread(str(source_paths[index])), size))
            else:
                path.hardlink_to(paths[index % len(source_paths)])
    cost = time_uncached_command("run-all", directory, SCRATCH_DIRECTORY / "a.csv")
    return cost, time_decoding(paths)


def time_large_directory(file_count: int) -> Measurement:
    """Time run-all on one series among `file_count` files. The baseline lists and sorts them."""
    directory = SCRATCH_DIRECTORY / f"names{file_count}"
    link_series(DATA_DIRECTORY, SOURCE_SERIES_COUNT, directory, file_count // IMAGES_PER_SERIES)
    listing_script = f"import os; sorted(os.listdir({str(directory)!r}))"
    baseline = time_command(sys.executable, "-c", listing_script)
    cost = time_uncached_command("run-all", directory, SCRATCH_DIRECTORY / "a.csv", "--series", 1)
    return cost, baseline.cpu_seconds


def measure_commands() -> None:
    """Print how the cost of each command grows with the number of series."""
    print_scaling("run-all", partial(time_image_command, "run-all", ".csv"), 100)
    for cue in CUES.values():
        small_size = 5 if cue.matrix_stem == "feat" else 50
        print_scaling(cue.command, partial(time_image_command, cue.command, ".npy"), small_size)
    for template in DOWNSTREAM_COMMANDS:
        print_scaling(template.split()[0], partial(time_downstream_command, template), 100)


def measure_inputs() -> None:
    """Print how the cost of run-all grows on inputs of unusual size or format."""
    print_scaling("one series", partial(time_image_command, "run-all", ".csv"), 1)
    for label, dataset_options, small_size in (
        ("series of 100 images", ("long", (400, 400), ".jpg", 100), 1),
        ("12 megapixels", ("large", (4000, 3000), ".jpg", 5), 4),
        ("PNG", ("png", (400, 400), ".png", 5), 50),
    ):
        print_scaling(label, partial(time_converted_images, *dataset_options), small_size)
    print_scaling("files in a directory", time_large_directory, 100_000)


def measure_functions() -> None:
    """Print the wall time of each function of the Python API on 100 series."""
    logging.disable(logging.WARNING)
    data = create_dataset(100)
    truth_path = data / "truth.txt"
    output_directory = SCRATCH_DIRECTORY / "python"
    answers_path = output_directory / "a.csv"
    shutil.rmtree(output_directory, ignore_errors=True)
    all_series = [
        list(map(read_rgb, list_contest_paths(data, number)[-IMAGES_PER_SERIES:]))
        for number in range(1, 101)
    ]
    panocli.find_extras(all_series[0], config="all-cues")  # loads the models and the kernels
    baseline_seconds = time_decoding(data.glob("*.jpg"))
    calls: dict[str, Callable[[], object]] = {
        "find_extras": lambda: list(map(panocli.find_extras, all_series)),
        "distances": lambda: list(map(panocli.distances, all_series)),
        "load_config": lambda: panocli.load_config("accurate"),
        "run_all": lambda: panocli.run_all(data, answers_path),
        "measure": lambda: panocli.measure("scene", data, output_directory / "scene.npy"),
        "cluster": lambda: panocli.cluster([output_directory / "scene.npy"]),
        "list_pictures": lambda: panocli.list_pictures(data),
        "export": lambda: panocli.export(data, embeddings=output_directory / "embeddings.npy"),
        "group": lambda: panocli.group(data, output_directory / "groups.csv"),
        "evaluate": lambda: panocli.evaluate(answers_path, truth_path),
        "merge": lambda: panocli.merge([answers_path]),
        "explain": lambda: panocli.explain(data, 7),
        "write_report": lambda: panocli.write_report(
            data, answers_path, output_directory / "a.html"
        ),
        "calibrate": lambda: panocli.calibrate(data, truth_path, output_directory / "a.yaml"),
    }
    for name, call in calls.items():
        start_time = time.perf_counter()
        call()
        seconds = time.perf_counter() - start_time
        ratio = seconds / baseline_seconds
        print(f"{name:24} {seconds:.3f} s, {ratio:.2f} x decoding 100 series", flush=True)


PARTS = {"commands": measure_commands, "inputs": measure_inputs, "functions": measure_functions}


def main(part_names: list[str]) -> None:
    SCRATCH_DIRECTORY.mkdir(parents=True, exist_ok=True)
    for name, run_part in PARTS.items():
        if name in part_names or not part_names:
            run_part()


if __name__ == "__main__":
    main(sys.argv[4:])
