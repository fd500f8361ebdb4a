"""Measure the errors and the cost of `group`, and the errors of `run-all` with no majority assumed.

Usage: groups.py SOURCES TEST_SETS SCRATCH [PART ...]     parts: errors opencv scale no-majority

TEST_SETS holds val, mixed, and the cards `card-train` and `card-val` of SOURCES/cut_card.py.
"""

import logging
import runpy
import sys
import time
from collections import Counter
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from timing import list_contest_paths, time_decoding, time_uncached_command

import panocli
from panocli.commands.make_series import make_series
from panocli.io.tables import read_table
from panocli.training.synthesis.series import SeriesOptions

SOURCES, TEST_SETS, SCRATCH = map(Path, sys.argv[1:4])
SCORERS = runpy.run_path(f"{SOURCES}/score.py")
OPENCV_SAMPLE_SIZE = 60  # images, from whose pairs the cost of all pairs is extrapolated
CONFIDENCE_THRESHOLD = 0.99


def measure_errors() -> None:
    """Print each card's error rate, and the accuracy of its confident rows."""
    output_path = SCRATCH / "groups.csv"
    for split, order in product(("train", "val"), ("shuffled", "ordered")):
        card = TEST_SETS / f"card-{split}" / order
        rows = panocli.group(card, output_path).rows
        truth = {row["image"]: row["panorama"] for _, row in read_table(card / "truth.csv", [])}
        error_percentage = SCORERS["groups"](output_path, card / "truth.csv")
        # A row is correct if its predicted and true panoramas are each other's largest part.
        label_pairs = [(row.panorama or row.image, truth[row.image] or row.image) for row in rows]
        ascending_pairs = [pair for pair, _ in Counter(label_pairs).most_common()[::-1]]
        true_by_predicted = dict(ascending_pairs)
        predicted_by_true = {true: predicted for predicted, true in ascending_pairs}
        is_correct = [
            true_by_predicted[predicted] == true and predicted_by_true[true] == predicted
            for (predicted, true), row in zip(label_pairs, rows, strict=True)
            if row.confidence >= CONFIDENCE_THRESHOLD
        ]
        print(
            f"{card}: {error_percentage:.2f}% wrong; {len(is_correct)} of {len(rows)} at "
            f"{CONFIDENCE_THRESHOLD}, {np.mean(is_correct):.1%} correct"
        )


def estimate_opencv_seconds(paths: list[Path]) -> float:
    """Estimate the CPU time of OpenCV's stitching matcher on all pairs of `paths`."""
    cv2.setNumThreads(1)
    start_time = time.process_time()
    sift = cv2.SIFT_create(500)
    features = [cv2.detail.computeImageFeatures2(sift, cv2.imread(f"{path}")) for path in paths]
    matching_start_time = time.process_time()
    cv2.detail.BestOf2NearestMatcher(False, 0.35).apply2(features[:OPENCV_SAMPLE_SIZE])
    sample_seconds = time.process_time() - matching_start_time
    seconds_per_pair = sample_seconds / (OPENCV_SAMPLE_SIZE * (OPENCV_SAMPLE_SIZE - 1))
    return matching_start_time - start_time + seconds_per_pair * len(paths) * (len(paths) - 1)


def compare_with_opencv() -> None:
    card = TEST_SETS / "card-val/shuffled"
    paths = sorted(card.glob("*.JPG"))
    cost = min(time_uncached_command("group", card, SCRATCH / "groups.csv") for _ in range(2))
    opencv_seconds = estimate_opencv_seconds(paths)
    decoding_ratio = cost.cpu_seconds / time_decoding(paths)
    cpu_seconds, wall_seconds, _ = cost
    print(f"group: {cpu_seconds:.1f} s CPU, {wall_seconds:.1f} s, {decoding_ratio:.0f} x decoding")
    print(f"OpenCV on all pairs: {opencv_seconds:.0f} s,", end=" ")
    print(f"{opencv_seconds / cpu_seconds:.0f} x group")


def measure_scaling() -> None:
    for image_count in (2000, 20_000):
        if not (directory := SCRATCH / f"loose-{image_count}").exists():
            series_count = image_count // 5
            make_series(TEST_SETS / "lists/val.csv", directory, series_count, SeriesOptions(), None)
        cpu, wall, megabytes = time_uncached_command("group", directory, SCRATCH / "many.csv")
        print(
            f"{image_count} images: {cpu:.1f} s CPU, {wall:.1f} s, {megabytes:.0f} MB", flush=True
        )


def measure_mixed_series() -> None:
    """Print how often `run-all` merges two locations without any warning."""
    output_path = SCRATCH / "mixed.csv"
    predictions = panocli.run_all(TEST_SETS / "mixed", output_path).verdicts
    flagged_series = {row.series for row in predictions if row.status != "ok"}
    merged_percentage = SCORERS["merged"](output_path, TEST_SETS / "mixed/truth.csv")
    print(
        f"mixed: {len(flagged_series)} series flagged; "
        f"{merged_percentage:.2f}% merge two locations confidently and unflagged"
    )


def measure_majority_assumption() -> None:
    """Print the errors of `run-all` on `val`, with and without assuming a majority."""
    for path in list_contest_paths(TEST_SETS / "val", 2000):
        if not (link := SCRATCH / "val" / path.name.partition("_")[0] / path.name).exists():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path.absolute())
    outliers = set((TEST_SETS / "val/truth.txt").read_text().split())
    for min_panorama_size in ("majority", "null"):
        config = panocli.load_config(None, [f"least_panorama={min_panorama_size}"])
        rows = panocli.run_all(
            SCRATCH / "val", SCRATCH / "val.csv", config=config, layout="folders"
        ).verdicts
        is_wrong = np.array([row.extra != (Path(row.image).name in outliers) for row in rows])
        is_confident = np.array([row.confidence >= CONFIDENCE_THRESHOLD for row in rows])
        print(
            f"val in directories, least_panorama={min_panorama_size}: {is_wrong.mean():.2%} wrong, "
            f"{np.mean([row.status != 'ok' for row in rows]):.2%} flagged, "
            f"{1 - is_wrong[is_confident].mean():.2%} correct at {CONFIDENCE_THRESHOLD}"
        )


PARTS = {
    "errors": [measure_errors],
    "opencv": [compare_with_opencv],
    "scale": [measure_scaling],
    "no-majority": [measure_mixed_series, measure_majority_assumption],
}

if __name__ == "__main__":
    logging.disable(logging.WARNING)
    SCRATCH.mkdir(parents=True, exist_ok=True)
    for part_name in sys.argv[4:] or PARTS:
        for run_measurement in PARTS[part_name]:
            run_measurement()
