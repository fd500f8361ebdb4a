"""Measure the networks' equal error rate on neighbours that do not overlap.

Usage: gap_error.py SOURCES LIST.csv ... [KEY=VALUE ...]

Each of 1200 positive pairs lies 1.05 to 1.2 fields of view apart, and has a negative from the same
source. This rate has less variance than the error rate on series.
"""

import runpy
import sys
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from sklearn.metrics import roc_curve

from panocli import load_config
from panocli.cues.pyramid import ImagePyramid
from panocli.cues.registry import load_cue
from panocli.io.tables import read_table

TRIPLET_COUNT = 1200
CUE_NAMES = ("scene", "gap")


def sample_triplet(
    cut_series: dict[str, Any], panoramas: list[dict[str, str]], rng: np.random.Generator
) -> list[ImagePyramid]:
    """Render an anchor, a positive and a negative with the functions of SOURCES/cut_series.py."""
    panorama, candidates = cut_series["pick"](panoramas, rng)
    fov = min(rng.uniform(48, 60), float(panorama["top"]) - float(panorama["bottom"]) - 4)
    yaw = rng.uniform(0, 360)
    negative_panorama = candidates[rng.integers(len(candidates))]
    positive_yaw = yaw + fov * rng.uniform(1.05, 1.2)
    images = []
    for view in ((panorama, yaw), (panorama, positive_yaw), (negative_panorama, yaw)):
        bgr = cut_series["view"](*view, fov, rng)
        _, jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 85])
        images.append(ImagePyramid(cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB)))
    return images


def score_triplet(cue_name: str, settings: object, images: list[ImagePyramid]) -> list[float]:
    """Return the anchor's negated distances to the positive and to the negative."""
    algorithm = load_cue(cue_name).load_algorithm()
    anchor, *others = (algorithm.describe_image(image, settings) for image in images)
    return [-algorithm.compare_pair(anchor, other, settings)[0] for other in others]


def compute_equal_error_rate(scores: list[float]) -> float:
    """Return the equal error rate of `scores`, which alternate between positive and negative."""
    labels = [1, 0] * (len(scores) // 2)
    false_positive_rates, true_positive_rates, _ = roc_curve(
        labels, scores, drop_intermediate=False
    )
    return np.maximum(false_positive_rates, 1 - true_positive_rates).min()


def main(sources_directory: str, *arguments: str) -> None:
    cut_series = runpy.run_path(f"{sources_directory}/cut_series.py")
    config = load_config(None, [argument for argument in arguments if "=" in argument])
    for list_path in (argument for argument in arguments if "=" not in argument):
        panoramas = [
            {**row, "path": row["file"], "north": ""} for _, row in read_table(list_path, ["file"])
        ]
        rng = np.random.default_rng(0)
        scores_by_cue: dict[str, list[float]] = {cue_name: [] for cue_name in CUE_NAMES}
        for _ in range(TRIPLET_COUNT):
            images = sample_triplet(cut_series, panoramas, rng)
            for cue_name, scores in scores_by_cue.items():
                scores += score_triplet(cue_name, config.get_cue_settings(cue_name), images)
        for cue_name, scores in scores_by_cue.items():
            print(f"{Path(list_path).name}, {cue_name}: {compute_equal_error_rate(scores):.1%}")


if __name__ == "__main__":
    cv2.setNumThreads(1)
    main(*sys.argv[1:])
