"""Fit the bundled fusion model, mostly on locations that neither network was trained on.

Usage: fit_shipped.py SOURCES LISTS SCRATCH OUT.json [KEY=VALUE ...]

LISTS is the directory that split_rings.py wrote. Series and pair features are cached in SCRATCH.
The data set `cities`, which nothing is fitted on, is generated beside LISTS for accuracy.py.
"""

import logging
import runpy
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2

from panocli.commands.make_series import make_series
from panocli.io.tables import read_table
from panocli.outliers.config.loading import load_config
from panocli.outliers.formats.fusion_file import write_fusion
from panocli.outliers.formats.series_discovery import find_series
from panocli.training.examples import Cascade, Example
from panocli.training.fit_fusion import fit_fusion
from panocli.training.labelled_series import extract_examples
from panocli.training.synthesis.series import SeriesOptions

BASE_CUES = "scene,gap,palette,overlap,content"
CHEAP_CUES = f"{BASE_CUES},colour,gradients"
ALL_CUES = f"{CHEAP_CUES},keypoints,strips"
PRESETS = ["fast", "default", "accurate", "all-cues"]
ENSEMBLE_SIZE = 8


class GenerationTask(NamedTuple):
    """The inputs and the output of a data set's generator."""

    source_directory: Path
    list_directory: Path
    output_directory: Path
    series_count: int
    seed: int


Generator = Callable[[GenerationTask], None]


class TrainingSet(NamedTuple):
    name: str  # of its directory in SCRATCH
    series_count: int
    generate: Generator
    cue_names: str = BASE_CUES
    repeat_count: int = 1


def generate_with_make_series(
    list_name: str, options: dict[str, Any], task: GenerationTask
) -> None:
    panoramas = task.list_directory / f"{list_name}.csv"
    series_options = SeriesOptions(seed=task.seed, **options)
    make_series(panoramas, task.output_directory, task.series_count, series_options, None)


def generate_contest_series(list_name: str, task: GenerationTask) -> None:
    """Generate series like the contest's, with cut_series.py of SOURCES."""
    rows = read_table(task.list_directory / f"{list_name}.csv", ["file"])
    panoramas = [{**row, "path": Path(row["file"]), "north": ""} for _, row in rows]
    script = runpy.run_path(str(task.source_directory / "cut_series.py"))
    script["cut"](panoramas, task.output_directory, task.series_count, task.seed)


def generate_handheld_series(task: GenerationTask, *, stride: int = 1) -> None:
    """Mix consecutive real images of the `train` scenes with outliers from other scenes.

    A `stride` above 1 skips images, which leaves real gaps and changes of exposure.
    """
    script = runpy.run_path(str(task.source_directory / "cut_series.py"))
    directory = task.source_directory / "shots"
    images_by_scene = defaultdict(list)
    for _, row in read_table(directory / "index.csv", ["file", "scene", "split"]):
        if row["split"] == "train" and row["scene"]:
            image = cv2.imread(f"{directory}/{row['file']}")
            images_by_scene[row["scene"]].append(script["same_size"](image))
    scenes = [
        {"source": "", "place": scene, "north": "", "pictures": images[offset::stride]}
        for scene, images in images_by_scene.items()
        for offset in range(stride)
        if len(images[offset::stride]) >= 3
    ]
    script["mix"](scenes, task.output_directory, task.series_count, task.seed)


def create_generator(list_name: str, **options: Any) -> Generator:
    return partial(generate_with_make_series, list_name, options)


# A set's index is its seed. Expensive cues get fewer series, and the commonest uses count twice.
TRAINING_SETS = [
    TrainingSet("contest", 4000, partial(generate_contest_series, "fusion"), repeat_count=2),
    TrainingSet("tours", 700, partial(generate_contest_series, "tours")),
    TrainingSet("plain", 1200, create_generator("fusion"), CHEAP_CUES),
    TrainingSet("cameras", 900, create_generator("fusion", vary_camera=True), CHEAP_CUES),
    TrainingSet(
        "sizes", 500, create_generator("fusion", series_lengths=(3, 4, 4, 6, 7, 8, 12)), CHEAP_CUES
    ),
    TrainingSet(
        "abutting", 900, create_generator("fusion", series_types=("abutting",), vary_camera=True)
    ),
    TrainingSet(
        "rows",
        500,
        create_generator(
            "fusion", series_types=("rows", "tiles", "rows"), series_lengths=(7, 8, 10, 11)
        ),
    ),
    TrainingSet(
        "tiles",
        200,
        create_generator("tours", series_types=("tiles",), series_lengths=(5, 7, 10, 11)),
    ),
    TrainingSet(
        "column",
        500,
        create_generator("fusion", series_types=("column",), series_lengths=(3, 4, 5)),
    ),
    TrainingSet(
        "lights",
        800,
        create_generator("fusion", series_types=("haze", "dark", "sideways", "brackets")),
    ),
    TrainingSet("handheld", 1500, generate_handheld_series, repeat_count=2),
    TrainingSet("costly", 700, create_generator("fusion"), ALL_CUES),
    TrainingSet("costly by hand", 300, generate_handheld_series, ALL_CUES),
    TrainingSet("seen", 3000, partial(generate_contest_series, "network")),
    TrainingSet(
        "every second shot", 600, partial(generate_handheld_series, stride=2), repeat_count=2
    ),
    TrainingSet(
        "every third shot", 400, partial(generate_handheld_series, stride=3), repeat_count=2
    ),
]


def collect_examples(
    source_directory: Path, list_directory: Path, scratch_directory: Path, overrides: Sequence[str]
) -> list[Example]:
    """Generate the training sets that are missing, and return the examples of all of them."""
    examples = []
    for seed, (name, series_count, generate, cue_names, repeat_count) in enumerate(TRAINING_SETS):
        directory = scratch_directory / name
        truth_path = directory / "truth.txt"
        if not truth_path.exists():
            generate(
                GenerationTask(source_directory, list_directory, directory, series_count, seed)
            )
        config = load_config(None, [f"cues={cue_names}", *overrides])
        work_path = scratch_directory / f"{name}.work"
        examples += repeat_count * extract_examples(
            find_series(directory), truth_path, config, work_path, None
        )
    return examples


def main(sources: str, lists: str, scratch: str, output_path: str, *overrides: str) -> None:
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    cities_directory = Path(lists).parent / "cities"
    if not cities_directory.exists():
        task = GenerationTask(Path(sources), Path(lists), cities_directory, 1000, 0)
        generate_contest_series("cities", task)
    examples = collect_examples(Path(sources), Path(lists), Path(scratch), overrides)
    cascades = [Cascade(config.cues, config.stages) for config in map(load_config, PRESETS)]
    config = load_config("all-cues", list(overrides))
    model = fit_fusion(
        examples, cascades, config.fitted.sure, config.serialize_cue_settings(), ENSEMBLE_SIZE
    )
    write_fusion(output_path, model)


if __name__ == "__main__":
    main(*sys.argv[1:])
