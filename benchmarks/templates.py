"""Measure the accuracy and CPU time of template matching against OpenCV baselines, on one core.

    python benchmarks/templates.py SOURCES TEST_SETS [BENCHMARK ...] [--every N]

SOURCES holds bbs/, ktm/, symbols/ and score.py. TEST_SETS holds screens/ and parts/ from
cut_templates.py of SOURCES, and boards/ from boards.py. Accuracy is given for all images, then for
the half that the constants were tuned on (the first, third ... image) and for the held-out half.
"""

import argparse
import csv
import resource
import runpy
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import groupby
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from panocli.errors import InputError
from panocli.images.boxes import Match
from panocli.images.reading import read_pixels, read_rgb
from panocli.template.array_api import match_template, match_templates
from panocli.template.match_tables import Pair, read_pairs, write_matches

WIDE_SEARCH = {"scales": (0.5, 2), "angles": (0, 90, 180, 270), "mirror": True}
SEARCH_OPTIONS = {
    "screens": {"scales": (1, 2)},
    "parts": {"angles": tuple(range(0, 360, 10))},
    "boards": {"scales": (0.7, 1.5)},
    "symbols": WIDE_SEARCH,
}
MIN_IOU = 0.5  # of a true positive
NMS_IOU = 0.3  # above which the baselines suppress a match
UNRELATED_OFFSETS = (21, 51, 81)  # in the list of pairs, where three in a row share a video

MatchesByPair = dict[Pair, list[Match]]
Matcher = Callable[[list[Pair]], list[list[Match]]]  # for the pairs of one image
LoadDataset = Callable[[str], "Dataset"]


class Dataset:
    """A test set's pairs and true boxes, with the metrics of score.py."""

    def __init__(
        self, source_directory: Path, test_set_directory: Path, name: str, stride: int = 1
    ) -> None:
        parent = source_directory if name in ("bbs", "ktm", "symbols") else test_set_directory
        truth_path = parent / name / "truth.csv"
        pairs_path = parent / name / "pairs.csv"
        self._scorer = runpy.run_path(str(source_directory / "score.py"))
        self._true_boxes = self._scorer["boxes"](truth_path)
        self.all_pairs = read_pairs(pairs_path if pairs_path.exists() else truth_path)
        images = list(dict.fromkeys(pair.image for pair in self.all_pairs))
        self.pairs = [pair for pair in self.all_pairs if pair.image in images[::stride]]
        self.tuning_pairs = [pair for pair in self.pairs if pair.image in images[::2]]

    def run_matchers(self, *matchers: Matcher) -> list[tuple[MatchesByPair, float]]:
        """Return each matcher's matches and CPU seconds. They are interleaved, after a warm-up."""
        results = [{} for _ in matchers]
        cpu_seconds = np.zeros(len(matchers))
        for matcher in matchers:
            matcher(self.pairs[:1])
        for _, group in groupby(self.pairs, lambda pair: pair.image):
            pairs = list(group)
            for index, matcher in enumerate(matchers):
                start_time = time.process_time()
                results[index] |= zip(pairs, matcher(pairs), strict=True)
                cpu_seconds[index] += time.process_time() - start_time
        return list(zip(results, cpu_seconds, strict=True))

    def get_true_boxes(self, pair: Pair) -> list[list[float]]:
        return list(self._true_boxes[pair.template.name, pair.image.name])

    def compute_iou(self, match: Match, box: list[float]) -> float:
        return self._scorer["iou"]([match.x, match.y, match.w, match.h], box)

    def count_true_positives(self, pair: Pair, matches: list[Match]) -> int:
        """Assign `matches` greedily to distinct true boxes, and count the assignments."""
        unmatched_boxes = self.get_true_boxes(pair)
        box_count = len(unmatched_boxes)
        for match in matches:
            ious = [self.compute_iou(match, box) for box in unmatched_boxes]
            if ious and max(ious) >= MIN_IOU:
                del unmatched_boxes[int(np.argmax(ious))]
        return box_count - len(unmatched_boxes)

    def format_by_split(self, compute_metric: Callable[[list[Pair]], float]) -> str:
        """Format `compute_metric` of all pairs, the tuning half and the held-out half."""
        held_out_pairs = [pair for pair in self.pairs if pair not in self.tuning_pairs]
        values = map(compute_metric, (self.pairs, self.tuning_pairs, held_out_pairs))
        return "{:.3f} (tuned {:.3f}, held out {:.3f})".format(*values)

    def format_metric(self, metric_name: str, results: MatchesByPair) -> str:
        """Format the function `metric_name` of score.py, for each split."""

        def compute_metric(pairs: list[Pair]) -> float:
            with tempfile.TemporaryDirectory() as directory:
                matches_path = Path(directory, "matches.csv")
                truth_path = Path(directory, "truth.csv")
                write_matches(matches_path, {pair: results[pair] for pair in pairs})
                with truth_path.open("w", newline="") as file:
                    rows = [(*pair, *box) for pair in pairs for box in self.get_true_boxes(pair)]
                    csv.writer(file).writerows([("image", "template", *"xywh", "angle"), *rows])
                return self._scorer[metric_name](matches_path, truth_path)

        return self.format_by_split(compute_metric)

    def format_detection_summary(self, results: MatchesByPair) -> str:
        """Format the F1 score and the numbers of true and false positives."""
        true_positives = sum(self.count_true_positives(*item) for item in results.items())
        false_positives = sum(map(len, results.values())) - true_positives
        box_count = sum(len(self.get_true_boxes(pair)) for pair in results)
        f1_score = self.format_metric("f1", results)
        return f"F1 {f1_score}; {true_positives} of {box_count} found, {false_positives} false"


def match_with_panocli(pairs: list[Pair], **options: object) -> list[list[Match]]:
    templates = [read_pixels(pair.template) for pair in pairs]
    results = match_templates(read_pixels(pairs[0].image), templates, **options)
    return [result.matches for result in results]


def match_opencv_best(pair: Pair) -> list[Match]:
    """Return the maximum of the normalized correlation, in one pose."""
    image, template = (cv2.imread(str(path)) for path in pair)
    _, score, _, corner = cv2.minMaxLoc(cv2.matchTemplate(image, template, cv2.TM_CCOEFF_NORMED))
    return [Match(*corner, *template.shape[1::-1], score, 1, 0, False, 0, 0)]


def match_opencv_multiscale(pair: Pair) -> list[Match]:
    """Correlate in greyscale at 15 scales and 8 orientations, with non-maximum suppression."""
    image, template = (cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in pair)
    boxes = []
    scores = []
    for scale in np.geomspace(0.5, 2, 15):
        interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
        scaled = cv2.resize(template, None, fx=scale, fy=scale, interpolation=interpolation)
        for variant in (np.rot90(base, turns) for base in (scaled, scaled.T) for turns in range(4)):
            if (np.array(variant.shape) > image.shape).any():
                continue
            score_map = cv2.matchTemplate(image, variant.copy(), cv2.TM_CCOEFF_NORMED)
            peaks = np.flatnonzero((score_map >= cv2.dilate(score_map, None)) & (score_map > 0.5))
            for peak in peaks[np.argsort(-score_map.flat[peaks])[:100]]:
                y, x = divmod(int(peak), score_map.shape[1])
                boxes.append([x, y, *variant.shape[::-1]])
                scores.append(float(score_map.flat[peak]))
    indices = cv2.dnn.NMSBoxes(boxes, scores, 0, NMS_IOU)[:100]
    return [Match(*boxes[index], scores[index], 1, 0, False, 0, 0) for index in indices]


def match_opencv_masked(
    image: np.ndarray, variants: Iterable[tuple], threshold: float
) -> list[Match]:
    """Match `variants`, each a transformed template, its mask or None, and its angle."""
    matches = []
    for template, mask, angle in variants:
        score_map = cv2.matchTemplate(image, template, cv2.TM_CCOEFF_NORMED, mask=mask)
        score_map[~(score_map <= 1.001)] = 0  # flat windows
        is_peak = (score_map >= threshold) & (score_map >= cv2.dilate(score_map, None))
        for y, x in np.argwhere(is_peak).tolist():
            score = float(score_map[y, x])
            matches.append(Match(x, y, *template.shape[1::-1], score, 1, angle, 0, 0, 0))
    boxes = [(match.x, match.y, match.w, match.h) for match in matches]
    scores = [match.score for match in matches]
    return [matches[index] for index in cv2.dnn.NMSBoxes(boxes, scores, 0, NMS_IOU)]


def match_opencv_known_scales(pair: Pair) -> list[Match]:
    """Match at the four true scales of `screens`, with the alpha channel as the mask."""
    template = cv2.imread(str(pair.template), cv2.IMREAD_UNCHANGED)
    variants = []
    for scale in (1, 1.25, 1.5, 2):
        scaled = cv2.resize(template, None, fx=scale, fy=scale)
        mask = scaled[..., 3].copy() if scaled.shape[2] == 4 else None
        variants.append((scaled[..., :3].copy(), mask, 0))
    return match_opencv_masked(cv2.imread(str(pair.image)), variants, 0.9)


def match_opencv_rotations(pair: Pair) -> list[Match]:
    """Match every 5 degrees, with the rotated rectangle as the mask."""
    image, template = (cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in pair)
    size = np.array(template.shape[::-1])
    variants = []
    for angle in range(0, 360, 5):
        matrix = cv2.getRotationMatrix2D((size - 1) / 2, angle, 1)
        extent = (abs(matrix[:, :2]) @ size).round().astype(int)
        matrix[:, 2] += (extent - size) / 2
        mask = cv2.warpAffine(np.full_like(template, 255), matrix, extent)
        variants.append((cv2.warpAffine(template, matrix, extent), mask, angle))
    return match_opencv_masked(image, variants, 0.75)


def compare_with_baseline(
    name: str,
    metric_name: str,
    match_baseline: Callable[[Pair], list[Match]],
    load_dataset: LoadDataset,
    **options: object,
) -> None:
    """Print the accuracy and CPU time of panocli and of `match_baseline` on the set `name`."""
    dataset = load_dataset(name)
    measurements = dataset.run_matchers(
        partial(match_with_panocli, **options), lambda pairs: list(map(match_baseline, pairs))
    )
    for label, (results, cpu_seconds) in zip(("panocli", "OpenCV"), measurements, strict=True):
        if metric_name == "f1":
            summary = dataset.format_detection_summary(results)
        else:
            summary = f"{metric_name} {dataset.format_metric(metric_name, results)}"
        if name == "parts":
            summary += f"; angle {dataset.format_metric('angle', results)}"
        print(f"{name}, {label}: {summary}; {cpu_seconds:.1f} s CPU", flush=True)


def measure_screens(load_dataset: LoadDataset) -> None:
    options = SEARCH_OPTIONS["screens"]
    compare_with_baseline("screens", "f1", match_opencv_known_scales, load_dataset, **options)


def measure_parts(load_dataset: LoadDataset) -> None:
    options = SEARCH_OPTIONS["parts"]
    compare_with_baseline("parts", "f1", match_opencv_rotations, load_dataset, **options)


def measure_symbols(load_dataset: LoadDataset) -> None:
    options = SEARCH_OPTIONS["symbols"] | {"top": 100}
    compare_with_baseline("symbols", "ap", match_opencv_multiscale, load_dataset, **options)


def measure_video_frames(load_dataset: LoadDataset) -> None:
    for name in ("bbs", "ktm"):
        compare_with_baseline(name, "auc", match_opencv_best, load_dataset, top=1)


def measure_other_methods(load_dataset: LoadDataset) -> None:
    dataset = load_dataset("bbs")
    for method in ("paper", "pixels"):
        matcher = partial(match_with_panocli, top=1, method=method)
        [(results, cpu_seconds)] = dataset.run_matchers(matcher)
        auc = dataset.format_metric("auc", results)
        print(f"bbs AUC, {method}: {auc}; {cpu_seconds:.1f} s CPU")


def measure_detection_rates(load_dataset: LoadDataset) -> None:
    """Print how often a template is reported in its own video, and in an unrelated one."""
    dataset = load_dataset("bbs")
    all_pairs = dataset.all_pairs
    is_detected = {}
    false_alarms = {}
    for pair in dataset.pairs:
        image = read_rgb(pair.image)
        index = all_pairs.index(pair)
        unrelated = [all_pairs[(index + offset) % len(all_pairs)] for offset in UNRELATED_OFFSETS]
        templates = [read_rgb(path) for _, path in (pair, *unrelated)]
        templates = [rgb for rgb in templates if np.less_equal(rgb.shape, image.shape).all()]
        is_detected[pair], *false_alarms[pair] = (
            bool(result.matches) for result in match_templates(image, templates)
        )
    recall = dataset.format_by_split(lambda pairs: np.mean([is_detected[pair] for pair in pairs]))
    false_alarm_rate = dataset.format_by_split(
        lambda pairs: np.mean([is_alarm for pair in pairs for is_alarm in false_alarms[pair]])
    )
    print("bbs matched in their own frame:", recall)
    print("bbs reported in an unrelated one:", false_alarm_rate)


def measure_thresholds(load_dataset: LoadDataset) -> None:
    for name, threshold in (("boards", None), ("symbols", None), ("symbols", 0.4)):
        dataset = load_dataset(name)
        matcher = partial(match_with_panocli, threshold=threshold, **SEARCH_OPTIONS[name])
        [(results, cpu_seconds)] = dataset.run_matchers(matcher)
        summary = dataset.format_detection_summary(results)
        print(f"{name}, threshold {threshold}: {summary}; {cpu_seconds:.1f} s CPU", flush=True)


def measure_random_crops(load_dataset: LoadDataset) -> None:
    """Print how many random crops are located. Any exact duplicate in a drawing also counts."""
    rng = np.random.default_rng(0)
    correct_count = 0
    crop_count = 0
    pairs = [pair for name in ("bbs", "symbols") for pair in load_dataset(name).pairs[::3]]
    for pair in pairs * 2:
        image = read_rgb(pair.image)
        height, width = (int(rng.integers(8, min(side, 160))) for side in image.shape[:2])
        y, x = rng.integers(0, np.subtract(image.shape[:2], (height, width)) + 1)
        crop = image[y : y + height, x : x + width]
        try:
            [best] = match_template(image, crop, top=1)
        except InputError:  # a flat crop
            continue
        is_exact = np.array_equal(image[best.y : best.y + height, best.x : best.x + width], crop)
        is_near = max(abs(best.x - x), abs(best.y - y)) <= 1
        correct_count += best.score >= 0.5 and (is_exact or is_near)
        crop_count += 1
    print(f"random crops found to within a pixel: {correct_count} of {crop_count}")


def measure_batching(load_dataset: LoadDataset) -> None:
    """Print the CPU time of 50 templates in one call, and in separate calls."""
    for name in ("symbols", "bbs"):
        pairs = load_dataset(name).pairs
        image = read_rgb(pairs[9].image)
        templates = [read_rgb(pair.template) for pair in pairs[:50]]
        match_templates(image, templates[:2])
        start_time = time.process_time()
        match_templates(image, templates)
        batch_seconds = time.process_time() - start_time
        for template in templates:
            match_template(image, template)
        separate_seconds = time.process_time() - start_time - batch_seconds
        size = "{}x{}".format(*image.shape[1::-1])
        print(
            f"50 templates on {size} of {name}: {batch_seconds:.1f} s; "
            f"one by one {separate_seconds:.1f} s"
        )


def measure_large_images(load_dataset: LoadDataset) -> None:
    """Print the CPU time and peak memory on 24 megapixels, each in a new process."""
    drawing = load_dataset("symbols").pairs[1]
    video_pairs = load_dataset("bbs").pairs
    photograph = video_pairs[1]
    for label, pair, options in (
        ("drawing, 88 poses", drawing, WIDE_SEARCH),
        ("drawing, paper", drawing, {"method": "paper"}),
        ("photograph", photograph, {}),
        ("photograph, template absent", photograph._replace(image=video_pairs[50].image), {}),
    ):
        with ProcessPoolExecutor(1, get_context("spawn"), limit_to_one_thread) as pool:
            print(f"6000x4000, {label}:", pool.submit(profile_tiled_image, pair, options).result())


def profile_tiled_image(pair: Pair, options: dict) -> str:
    """Match `pair` with its image tiled to 6000x4000, and format the cost."""
    image = read_rgb(pair.image)
    image = np.pad(image, [(0, 4000 - image.shape[0]), (0, 6000 - image.shape[1]), (0, 0)], "wrap")
    start_time = time.process_time()
    match_count = len(match_template(image, read_rgb(pair.template), **options))
    cpu_seconds = time.process_time() - start_time
    peak_gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return f"{match_count} matches, {cpu_seconds:.1f} s, {peak_gigabytes:.2f} GB at the peak"


def limit_to_one_thread() -> None:
    cv2.setNumThreads(1)
    threadpool_limits(1)


BENCHMARKS = {
    "large": measure_large_images,
    "screens": measure_screens,
    "parts": measure_parts,
    "symbols": measure_symbols,
    "video": measure_video_frames,
    "methods": measure_other_methods,
    "absent": measure_detection_rates,
    "threshold": measure_thresholds,
    "cut": measure_random_crops,
    "many": measure_batching,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", type=Path)
    parser.add_argument("test_sets", type=Path)
    parser.add_argument("benchmarks", nargs="*", default=[*BENCHMARKS], help=", ".join(BENCHMARKS))
    parser.add_argument("--every", type=int, default=1, help="use every Nth image; an odd number")
    arguments = parser.parse_args()
    limit_to_one_thread()
    load_dataset = partial(Dataset, arguments.sources, arguments.test_sets, stride=arguments.every)
    for name in arguments.benchmarks:
        BENCHMARKS[name](load_dataset)


if __name__ == "__main__":
    main()
