"""Fit the perceptron that estimates an image's orientation.

Usage: fit_upright.py SOURCES LISTS OUT.json
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from sklearn.neural_network import MLPClassifier

from panocli.images.reading import read_rgb
from panocli.images.restoration.upright import THUMBNAIL_SIZE, compute_rotation_features
from panocli.io.tables import read_table
from panocli.training.panorama_list import list_panoramas, read_panoramas
from panocli.training.synthesis.augmentation import apply_camera_style, sample_camera_style
from panocli.training.synthesis.locations import LocationSampler
from panocli.training.synthesis.views import render_view, sample_rig, sample_sweep

VIEW_COUNT = 40_000
CROPS_PER_IMAGE = 10


def render_views(list_path: Path, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield augmented upright views of the panoramas in `list_path`."""
    sampler = LocationSampler(read_panoramas(list_panoramas(list_path), 1024))
    for _ in range(VIEW_COUNT):
        [panorama] = sampler.sample(1, rng)
        rig = sample_rig(rng)
        [view] = sample_sweep(panorama, rig, 1, rng)
        rgb = render_view(panorama, view, 120, 120)
        yield apply_camera_style(rgb, sample_camera_style(rng), rig, rng)


def sample_crops(image_directory: Path, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield random crops, half of them flipped, of the hand-held images of the `train` split."""
    for _, row in read_table(image_directory / "index.csv", ["file", "split"]):
        if row["split"] != "train":
            continue
        rgb = read_rgb(image_directory / row["file"])
        for _ in range(CROPS_PER_IMAGE):
            top, bottom, left, right = rng.integers(1, min(rgb.shape[:2]) // 5, 4)
            yield rgb[top:-bottom, left:-right][:, :: rng.choice([-1, 1])]


def create_thumbnail(rgb: np.ndarray) -> np.ndarray:
    resized = cv2.resize(rgb, (THUMBNAIL_SIZE, THUMBNAIL_SIZE), interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(resized, cv2.COLOR_RGB2YCrCb)


def main(sources_directory: str, lists_directory: str, output_path: str) -> None:
    rng = np.random.default_rng(0)
    images = [
        *render_views(Path(lists_directory, "gap.csv"), rng),
        *sample_crops(Path(sources_directory, "shots"), rng),
    ]
    features = compute_rotation_features(np.array([create_thumbnail(rgb) for rgb in images]))
    is_upright = np.arange(4).repeat(len(images)) == 0
    model = MLPClassifier((64,), alpha=0.02, batch_size=512, max_iter=25, random_state=0)
    model.fit(np.concatenate(features), is_upright)
    parameters = model.coefs_[0], model.intercepts_[0], model.coefs_[1], model.intercepts_[1]
    rounded = [parameter.astype(float).round(3).tolist() for parameter in parameters]
    Path(output_path).write_text(json.dumps(rounded, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
