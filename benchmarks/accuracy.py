"""Measure the percentage of mislabelled images, and the calibration of the confidences.

Usage: accuracy.py TEST_SETS SCRATCH [PART ...] [KEY=VALUE ...]

The parts are presets, awkward, tiles, cues and shapes. TEST_SETS holds labelled directories with
the names below, such as `panocli make-series` writes; any but val may be missing. `tiles` and
`shapes` also need wide and handheld, and `shapes` cuts the panoramas of TEST_SETS/lists/val.csv.
"""

import logging
import sys
from pathlib import Path

import cv2
import numpy as np

from panocli import find_extras, load_config, run_all
from panocli.commands.make_series import make_series
from panocli.images.reading import read_rgb
from panocli.outliers.formats.answers import read_answers
from panocli.outliers.formats.truth import read_truth
from panocli.outliers.series import ImagePrediction
from panocli.report.series_page import rank_series_for_review
from panocli.training.synthesis.series import SeriesOptions

TEST_SET_DIRECTORY, SCRATCH_DIRECTORY = map(Path, sys.argv[1:3])
OVERRIDES = [argument for argument in sys.argv[3:] if "=" in argument]
# The number of series that is used from each test set.
STANDARD_SETS = {"val": 2000, "wide": 500, "handheld": 300, "cities": 1000}
HARD_SETS = dict.fromkeys(["rows", "column", "brackets", "haze", "dark", "sideways"], 300)
PRESETS = "fast", "default", "accurate"
HIGH_CONFIDENCE = 0.99
TILE_SERIES_COUNT = 200


def predict_test_set(
    data: Path, series_count: int, preset: str, *overrides: str
) -> tuple[list[ImagePrediction], np.ndarray]:
    """Return the predictions for the first `series_count` series, and a mask of the wrong ones."""
    config = load_config(preset, [*OVERRIDES, *overrides])
    work_directory = SCRATCH_DIRECTORY / f"{data.name}.work"
    answers_path = work_directory / "answers.csv"
    run_all(data, answers_path, config=config, series=f"1-{series_count}", work=work_directory)
    predictions = read_answers(answers_path)
    truth = read_truth(data / "truth.txt", dict.fromkeys(row.id for row in predictions))
    return predictions, np.array([row.extra != truth[row.id] for row in predictions])


def print_error_rates(label: str, test_sets: dict[str, int], preset: str, *overrides: str) -> None:
    """Print the error rate on each test set, and the minimum accuracy at high confidence."""
    cells = []
    min_accuracy = 1.0
    for name, series_count in test_sets.items():
        if not (data := TEST_SET_DIRECTORY / name).exists():
            continue
        predictions, is_wrong = predict_test_set(data, series_count, preset, *overrides)
        is_confident = np.array([row.confidence >= HIGH_CONFIDENCE for row in predictions])
        accuracy = 1 - is_wrong[is_confident].sum() / max(is_confident.sum(), 1)
        min_accuracy = min(min_accuracy, accuracy)
        cells.append(f"{name} {100 * is_wrong.mean():5.2f}")
    suffix = f"| confidence >= {HIGH_CONFIDENCE}: at least {min_accuracy:.2%} correct"
    print(f"{label:32}", *cells, suffix, flush=True)


def measure_presets() -> None:
    """Print each preset's error rates, and the calibration and review order of the default."""
    for preset in PRESETS:
        print_error_rates(preset, STANDARD_SETS, preset)
    print_error_rates("default, the first 200 series", {"val": 200}, "default")
    series_count = STANDARD_SETS["val"]
    predictions, is_wrong = predict_test_set(TEST_SET_DIRECTORY / "val", series_count, "default")
    confidences = np.array([row.confidence for row in predictions])
    is_confident = confidences >= HIGH_CONFIDENCE
    print(
        f"confidence >= {HIGH_CONFIDENCE}: {is_confident.mean():.1%} of rows, "
        f"{1 - is_wrong[is_confident].mean():.2%} correct"
    )
    brier_score = ((1 - confidences - is_wrong) ** 2).mean()
    print(f"Brier score: {1 - brier_score / is_wrong.var():.1%} better than the best constant's")
    top_row_indices = list(rank_series_for_review(predictions, {}).values())[: series_count // 10]
    error_recall = is_wrong[top_row_indices].sum() / is_wrong.sum()
    print(f"the review's first tenth holds {error_recall:.1%} of the errors")


def measure_hard_sets() -> None:
    """Print each preset's error rates on unusual camera layouts and degraded images."""
    for preset in PRESETS:
        print_error_rates(preset, HARD_SETS, preset)


def measure_tiles() -> None:
    """Count the errors on series of nine tiles of one image, and one tile of another."""
    config = load_config(None, OVERRIDES)
    for name in ("handheld", "wide"):
        all_paths = sorted((TEST_SET_DIRECTORY / name).glob("*.jpg"))
        unique_paths = list({path.read_bytes(): path for path in all_paths}.values())
        rng = np.random.default_rng(0)
        false_positive_count = 0
        false_negative_count = 0
        for _ in range(TILE_SERIES_COUNT):
            member_tiles, outlier_tiles = (
                cut_tiles(read_rgb(unique_paths[index]))
                for index in rng.permutation(len(unique_paths))[:2]
            )
            images = [*member_tiles, outlier_tiles[rng.integers(len(outlier_tiles))]]
            is_outlier = find_extras(images, config=config).extra
            false_positive_count += is_outlier[:-1].any()
            false_negative_count += not is_outlier[-1]
        print(
            f"tiles of {name}: of {TILE_SERIES_COUNT} series, {false_positive_count} reject a "
            f"member and {false_negative_count} accept the outlier"
        )


def cut_tiles(image: np.ndarray) -> list[np.ndarray]:
    """Cut `image` into a 3 x 3 grid of tiles that overlap by half."""
    y_step, x_step = image.shape[0] // 4, image.shape[1] // 4
    return [
        image[y * y_step : (y + 2) * y_step, x * x_step : (x + 2) * x_step]
        for y in range(3)
        for x in range(3)
    ]


def measure_cues() -> None:
    """Print the error rates as the cues of the default preset are added one by one."""
    test_sets = STANDARD_SETS | {"val": 1000}
    cue_names = ["scene", "palette", "overlap", "gap", "content"]
    for cue_count in range(1, len(cue_names) + 1):
        cue_list = ",".join(cue_names[:cue_count])
        print_error_rates(cue_list, test_sets, "fast", f"cues={cue_list}")


def measure_shapes() -> None:
    """Print the default preset's error rates on other series lengths, cameras and image sizes."""
    variants = {
        f"{length} images": (4800 // length, SeriesOptions((length,), 0.25))
        for length in (4, 8, 12)
    }
    variants["100 images"] = 12, SeriesOptions((100,), 0.25)
    variants["portrait"] = 500, SeriesOptions(aspect_ratio=0.75, fov_range=(35, 50))
    variants["other cameras"] = 500, SeriesOptions(vary_camera=True)
    for name, (series_count, options) in variants.items():
        if not (data := SCRATCH_DIRECTORY / name).exists():
            make_series(TEST_SET_DIRECTORY / "lists/val.csv", data, series_count, options, None)
        _, is_wrong = predict_test_set(data, series_count, "default")
        print(f"{name}, {series_count}: {100 * is_wrong.mean():.2f}")
    for name, size, columns in (
        ("12 MP", (4000, 3000), slice(None)),
        ("upright", (288, 384), slice(112, 400)),
    ):
        if not (data := SCRATCH_DIRECTORY / name).exists():
            resize_test_set(TEST_SET_DIRECTORY / "handheld", data, size, columns)
        _, is_wrong = predict_test_set(data, STANDARD_SETS["handheld"], "default")
        print(f"handheld, {name}: {100 * is_wrong.mean():.2f}")


def resize_test_set(
    source_directory: Path, output_directory: Path, size: tuple[int, int], columns: slice
) -> None:
    """Copy a test set, with each image cropped to `columns` and resized to (width, height) `size`.

    An image that occurs in several series is converted once, and then hard-linked.
    """
    output_directory.mkdir()
    paths_by_content: dict[bytes, Path] = {}
    for source_path in source_directory.glob("*.jpg"):
        output_path = output_directory / source_path.name
        first_path = paths_by_content.setdefault(source_path.read_bytes(), output_path)
        if first_path.exists():
            output_path.hardlink_to(first_path)
        else:
            crop = cv2.imread(str(source_path))[:, columns]
            cv2.imwrite(str(output_path), cv2.resize(crop, size, interpolation=cv2.INTER_CUBIC))
    (output_directory / "truth.txt").write_bytes((source_directory / "truth.txt").read_bytes())


PARTS = {
    "presets": measure_presets,
    "awkward": measure_hard_sets,
    "tiles": measure_tiles,
    "cues": measure_cues,
    "shapes": measure_shapes,
}


def main(part_names: list[str]) -> None:
    logging.disable(logging.WARNING)
    SCRATCH_DIRECTORY.mkdir(parents=True, exist_ok=True)
    for name, run_part in PARTS.items():
        if name in part_names or not part_names:
            run_part()


if __name__ == "__main__":
    main([argument for argument in sys.argv[3:] if "=" not in argument])
