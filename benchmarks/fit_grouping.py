"""Fit the two classifiers of `panocli group`, on simulated memory cards.

The cards hold the `train` photographs, and views cut from panoramas that the networks never saw.

Usage: fit_grouping.py SOURCES LISTS OUT.json

LISTS is the directory that split_rings.py wrote.
"""

import json
import runpy
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from sklearn.linear_model import LogisticRegression

from panocli.grouping.clustering import Clustering, create_singletons
from panocli.grouping.descriptors import (
    ImageDescriptor,
    compute_pair_features,
    deserialize_descriptor,
)
from panocli.grouping.feature_layout import PAIR_FEATURE_NAMES
from panocli.grouping.graphs import label_components
from panocli.grouping.image_records import ImageRecord, ImageTable, stack_records
from panocli.grouping.merge_features import PairGraph
from panocli.grouping.pair_model import (
    ComparedPairs,
    GroupingModel,
    create_classifier_inputs,
    get_feature_column,
)
from panocli.grouping.pipeline import cluster_images
from panocli.grouping.worker import describe_image
from panocli.images.exif import CaptureMetadata
from panocli.images.reading import read_rgb
from panocli.io.tables import read_table
from panocli.networks.perceptron import Linear

# The bounds of the bands of pair logits in which the oracle merges, from the highest.
LOGIT_BOUNDS = [np.inf, 14, 12, 10, 8, 6, 5, 4, 3, 2, 1, 0, -1, -2, -3, -5, -np.inf]
MIN_ORACLE_INLIERS = 12  # of a true pair, for the oracle to merge it during candidate selection
STICKER_WIDTH, STICKER_HEIGHT = 70, 55
DESCRIPTORS: list[bytes] = []  # by image ID

type Scene = list[tuple[int, ImageRecord]]  # the ID and record of each image of one panorama
type Cutter = dict[str, Any]  # the globals of SOURCES/cut_series.py
type Samples = tuple[np.ndarray, np.ndarray]  # (m, input_count) inputs and (m,) binary targets


class Card(NamedTuple):
    """A simulated memory card, with the pairs that `group` would compare."""

    images: ImageTable
    compared_pairs: ComparedPairs
    is_true_pair: np.ndarray  # whether each compared pair is of one panorama


def register_image(rgb: np.ndarray, metadata: CaptureMetadata) -> tuple[int, ImageRecord]:
    """Add the descriptor of `rgb` to `DESCRIPTORS`, and return its ID and record."""
    record, descriptor = describe_image(rgb, metadata)
    DESCRIPTORS.append(descriptor)
    return len(DESCRIPTORS) - 1, record


def crop_and_relight(rgb: np.ndarray, crop_fraction: float, rng: np.random.Generator) -> np.ndarray:
    """Reduce the overlap by a random crop, and change the exposure and white balance."""
    margins = np.multiply(rgb.shape[:2], crop_fraction)
    top, left = (rng.random(2) * margins).astype(int)
    height, width = (rgb.shape[:2] - margins).astype(int)
    gain = np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.04) * np.array([-1, 0, 1]))
    if rng.random() < 0.06:
        gain *= 2 ** rng.uniform(-2.2, 1.2)  # as in a bracket
    return (rgb[top : top + height, left : left + width] * gain).clip(0, 255).astype(np.uint8)


def paste_sticker(rgb: np.ndarray, sticker: np.ndarray, rng: np.random.Generator) -> None:
    """Paste `sticker` into the corner of `rgb`, like a logo, or at a random location."""
    y, x = (5, 5) if rng.random() < 0.5 else rng.integers(np.subtract(rgb.shape[:2], STICKER_WIDTH))
    rgb[y : y + STICKER_HEIGHT, x : x + STICKER_WIDTH] = sticker


def load_real_scenes(
    sources: Path, rng: np.random.Generator, crop_fraction: float
) -> dict[str, list[Scene]]:
    """Return the `train` scenes by photographer; augmented, unless `crop_fraction` is 0."""
    timed_images = defaultdict(lambda: defaultdict(list))
    stickers = {}
    for _, row in read_table(sources / "shots/index.csv", ["file"]):
        if row["split"] != "train":
            continue
        photographer = row["repository"]
        rgb = read_rgb(sources / "shots" / row["file"])
        if crop_fraction:
            rgb = crop_and_relight(rgb, crop_fraction, rng)
            stickers.setdefault(photographer, cv2.resize(rgb, (STICKER_WIDTH, STICKER_HEIGHT)))
            if rng.random() < 0.1:
                paste_sticker(rgb, stickers[photographer], rng)
        time_text = row["taken"]
        capture_time = time_text and datetime.strptime(time_text, "%Y:%m:%d %H:%M:%S").timestamp()
        metadata = CaptureMetadata(capture_time or None, row["camera"], row["focal35"])
        timed_images[photographer][row["scene"]].append((time_text, register_image(rgb, metadata)))
    # Sorting breaks ties by image ID, which is the order of the index.
    return {
        photographer: [[image for _, image in sorted(scene)] for scene in scenes.values()]
        for photographer, scenes in timed_images.items()
    }


def cut_sweep(cutter: Cutter, panorama: dict, rng: np.random.Generator) -> list[np.ndarray]:
    """Cut a row of views, in which neighbours often do not overlap."""
    return cutter["sweep"](panorama, int(rng.integers(2, 6)), rng)


def cut_sky_grid(cutter: Cutter, panorama: dict, rng: np.random.Generator) -> list[np.ndarray]:
    """Cut columns of narrow, overlapping views. The highest are often textureless sky."""
    yaw = rng.uniform(0, 360)
    max_pitch = (float(panorama["top"]) - float(panorama["bottom"])) / 2 - 16
    return [
        cutter["view"](panorama, yaw + 14 * column, 26, rng, max_pitch - 11 * row)
        for column in range(rng.integers(1, 4))
        for row in range(3)
    ]


def cut_scenes(
    sources: Path, lists: Path, cut_views: Callable, rng: np.random.Generator
) -> dict[str, list[Scene]]:
    """Cut a scene from one panorama of each held-out location; return the scenes by source."""
    cutter = runpy.run_path(str(sources / "cut_series.py"))
    panoramas = {row["place"]: row for _, row in read_table(lists / "fusion.csv", ["file"])}
    scenes = defaultdict(list)
    for panorama in panoramas.values():
        views = cut_views(cutter, {**panorama, "path": panorama["file"], "north": ""}, rng)
        scenes[panorama["source"]].append(
            [register_image(bgr[..., ::-1].copy(), CaptureMetadata()) for bgr in views]
        )
    return scenes


@lru_cache(maxsize=1000)
def load_descriptor(image_id: int, use_all_keypoints: bool) -> ImageDescriptor:
    return deserialize_descriptor(DESCRIPTORS[image_id], use_all_keypoints)


@cache
def compare_images(source_id: int, target_id: int, use_all_keypoints: bool) -> np.ndarray:
    return compute_pair_features(
        load_descriptor(source_id, use_all_keypoints), load_descriptor(target_id, use_all_keypoints)
    )


def sample_images(scene: Scene, rng: np.random.Generator) -> Scene:
    """Return one image of `scene`, all of them, or a run of random length."""
    draw = rng.random()
    count = 1 if draw < 0.2 else len(scene) if draw < 0.7 else rng.integers(len(scene)) + 1
    start = rng.integers(len(scene) - count + 1)
    return scene[start : start + count]


def simulate_card(scenes: list[Scene], rng: np.random.Generator) -> Card:
    """Sample images of `scenes`, often without name order or EXIF data, and compare their pairs."""
    rows = [
        (label, *image) for label, scene in enumerate(scenes) for image in sample_images(scene, rng)
    ]
    if rng.random() >= 0.5:
        rows = [rows[index] for index in rng.permutation(len(rows))]
    true_labels, image_ids, records = zip(*rows, strict=True)
    if rng.random() < 0.4:
        records = [record._replace(metadata=CaptureMetadata()) for record in records]

    def select_true_pairs(pairs: np.ndarray) -> np.ndarray:
        return np.diff(np.array(true_labels)[pairs])[:, 0] == 0

    def merge_by_oracle(_: ImageTable, compared_pairs: ComparedPairs) -> Clustering:
        pairs, features = compared_pairs
        is_aligned = get_feature_column(features, "inlier_count") >= MIN_ORACLE_INLIERS
        labels = label_components(len(records), pairs[select_true_pairs(pairs) & is_aligned])
        return create_singletons(len(records))._replace(
            labels=labels, compared_pairs=compared_pairs
        )

    def compare_pairs(pairs: np.ndarray, use_all_keypoints: bool) -> np.ndarray:
        features = [
            compare_images(image_ids[source], image_ids[target], use_all_keypoints)
            for source, target in pairs
        ]
        return np.reshape(features, (len(pairs), len(PAIR_FEATURE_NAMES)))

    clustering = cluster_images(records, np.arange(len(records)), compare_pairs, merge_by_oracle)
    compared_pairs = clustering.compared_pairs
    return Card(stack_records(records), compared_pairs, select_true_pairs(compared_pairs.pairs))


def simulate_cards(
    scenes_by_source: dict[str, list[Scene]], full_card_count: int, rng: np.random.Generator
) -> list[Card]:
    """Return cards of all sources together, of each source alone, and of a few scenes of one."""
    all_scenes = [scene for scenes in scenes_by_source.values() for scene in scenes]
    selections = [all_scenes] * full_card_count
    for scenes in scenes_by_source.values():
        if len(scenes) > 1:
            selections += [scenes, scenes]
            for _ in scenes[2::2]:
                indices = rng.permutation(len(scenes))[: rng.integers(2, 6)]
                selections.append([scenes[index] for index in indices])
    return [simulate_card(scenes, rng) for scenes in selections]


def create_training_cards(sources: Path, lists: Path) -> list[Card]:
    rng = np.random.default_rng(0)
    cards = []
    for crop_fraction in (0, 0.15, 0.3):
        cards += simulate_cards(load_real_scenes(sources, rng, crop_fraction), 4, rng)
    for cut_views in (cut_sweep, cut_sweep, cut_sweep, cut_sky_grid):
        cards += simulate_cards(cut_scenes(sources, lists, cut_views, rng), 1, rng)
    return cards


def fit_logistic_regression(batches: Iterable[Samples]) -> Linear:
    """Fit on standardized inputs, and fold the standardization into the weights."""
    inputs, targets = map(np.concatenate, zip(*batches, strict=True))
    mean, standard_deviation = inputs.mean(0), inputs.std(0)
    model = LogisticRegression(alpha=1, max_iter=1000)
    model.fit((inputs - mean) / standard_deviation, targets)
    weights = model.coef_[0] / standard_deviation
    return Linear(weights, float(model.intercept_[0] - weights @ mean))


def generate_merge_samples(card: Card, pair_classifier: Linear) -> Iterator[Samples]:
    """Yield the merge candidates met by an oracle that takes the pairs by descending logit."""
    graph = PairGraph(pair_classifier, card.images, card.compared_pairs)
    for max_logit, min_logit in pairwise(LOGIT_BOUNDS):
        merged_pairs = graph.pairs[card.is_true_pair & (graph.logits > max_logit)]
        labels = label_components(len(card.images.checksums), merged_pairs)
        merges = graph.find_merge_candidates(labels)
        logits = graph.logits[merges.best_pair_rows]
        is_in_band = (min_logit < logits) & (logits <= max_logit)
        yield merges.features[is_in_band], card.is_true_pair[merges.best_pair_rows[is_in_band]]


def fit_model(cards: list[Card]) -> GroupingModel:
    pair_classifier = fit_logistic_regression(
        (create_classifier_inputs(card.images, card.compared_pairs), card.is_true_pair)
        for card in cards
    )
    merge_classifier = fit_logistic_regression(
        samples for card in cards for samples in generate_merge_samples(card, pair_classifier)
    )
    return GroupingModel(pair_classifier, merge_classifier)


def main(sources: Path, lists: Path, output_path: Path) -> None:
    cv2.setNumThreads(1)
    model = fit_model(create_training_cards(sources, lists))
    parameters = [[weights.round(5).tolist(), round(bias, 5)] for weights, bias in model]
    output_path.write_text(json.dumps(parameters) + "\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:4]))
