"""Benchmark HOG against OpenCV and scikit-image on one thread: `python benchmarks/hog.py [PHOTO]`.

The image is resized to each measured size; the default is one from scikit-image.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from skimage import color, data, feature
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from panocli import HogDetector, HogTransformer, dense_hog, multiscale_hog, skimage_hog
from panocli.images.reading import read_rgb
from panocli.images.writing import encode_image

KINDS = "ohog", "ghog", "shog", "phog"
WINDOW_SIZE = 40
# The default OHOG's geometry: 20 px blocks, 10 px cells and strides, and 8 signed bins.
OPENCV_HOG = cv2.HOGDescriptor(
    (WINDOW_SIZE, WINDOW_SIZE), (20, 20), (10, 10), (10, 10), 8, 1, -1, 0, 0.2, False, 64, True
)
Call = Callable[[], object]


def measure_milliseconds(calls: dict[str, Call], round_count: int) -> dict[str, float]:
    """Return the median time of each of `calls`, which are interleaved.

    Each result stays allocated until the next one replaces it, as in a user's loop.
    """
    durations: dict[str, list[float]] = {name: [] for name in calls}
    results = {name: call() for name, call in calls.items()}
    for _ in range(round_count):
        for name, call in calls.items():
            start = time.perf_counter()
            results[name] = call()
            durations[name].append(time.perf_counter() - start)
    return {name: 1000 * float(np.median(seconds)) for name, seconds in durations.items()}


def print_speedups(title: str, baseline: Call, calls: dict[str, Call], round_count: int) -> None:
    """Print the time of each of `calls`, and its speedup over `baseline`."""
    columns = []
    for name, call in calls.items():
        timings = measure_milliseconds({"panocli": call, "baseline": baseline}, round_count)
        panocli_ms, baseline_ms = timings.values()
        columns.append(f"{name} {panocli_ms:.3g} ms, {baseline_ms / panocli_ms:.1f}x")
    print(f"{title:24} baseline {baseline_ms:.3g} ms | {' | '.join(columns)}", flush=True)


def benchmark_dense_hog(title: str, image: np.ndarray, round_count: int) -> None:
    """Compare each kind at one scale with `cv2.HOGDescriptor.compute`."""
    baseline = partial(OPENCV_HOG.compute, image, (10, 10))
    out = dense_hog(image)
    assert baseline().size == out.size
    calls = {kind: partial(dense_hog, image, kind) for kind in KINDS}
    calls["out="] = partial(dense_hog, image, out=out)
    print_speedups(title, baseline, calls, round_count)


def benchmark_multiscale_hog(image: np.ndarray) -> None:
    """Compare each kind at all scales with OpenCV on an image pyramid."""
    scales = WINDOW_SIZE / np.unique(multiscale_hog(image).boxes[:, 2])

    def describe_pyramid() -> list[np.ndarray]:
        return [
            OPENCV_HOG.compute(cv2.resize(image, None, fx=scale, fy=scale), (10, 10))
            for scale in scales
        ]

    calls = {kind: partial(multiscale_hog, image, kind) for kind in KINDS}
    print_speedups(f"1000x500, {len(scales)} scales", describe_pyramid, calls, 9)


def benchmark_skimage_hog(rgb: np.ndarray) -> None:
    """Compare `skimage_hog` with `skimage.feature.hog` on crops of the 1000x500 `rgb`."""
    for width, height, round_count in ((500, 500, 15), (64, 128, 200)):
        left = 500 - width // 2
        crop = rgb[:height, left : left + width].copy()
        for name, image, options in [
            ("uint8", cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY), {}),
            ("float64", color.rgb2gray(crop), {}),
            ("colour", crop, {"channel_axis": -1}),
        ]:
            baseline = partial(feature.hog, image, **options)
            calls = {"skimage_hog": partial(skimage_hog, image, **options)}
            print_speedups(f"{width}x{height} {name}", baseline, calls, round_count)


def benchmark_detection(rgb: np.ndarray) -> None:
    """Compare with `detectMultiScale`: a 64x128 window, a stride of 8 px and a factor of 1.2."""
    opencv_detector = cv2.HOGDescriptor()
    opencv_detector.setSVMDetector(cv2.HOGDescriptor.getDefaultPeopleDetector())
    geometry = {"unit": 8, "window": (16, 8), "bins": 9, "signed": False}
    calls = {}
    for kind in KINDS:
        options = geometry | {"kind": kind, "norm": "l2-hys" if kind == "ohog" else "l2"}
        weights = np.random.default_rng(0).normal(size=dense_hog(rgb[:128, :64], **options).size)
        detector = HogDetector(weights, **options)
        # 100 windows pass, so that non-maximum suppression is timed too.
        threshold = float(np.sort(detector.score(rgb).scores)[-100])
        calls[kind] = partial(detector.detect, rgb, threshold=threshold)
    baseline = partial(opencv_detector.detectMultiScale, rgb, 0, (8, 8), (0, 0), 1.2)
    print_speedups("1080p detection", baseline, calls, 5)
    tracemalloc.start()
    calls["ohog"]()
    print(f"1080p detection allocates {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB at most")
    tracemalloc.stop()


def benchmark_face_classification() -> None:
    """Compare a linear SVM's accuracy on `HogTransformer` and scikit-image features."""
    images = data.lfw_subset()
    labels = np.arange(200) < 100
    transformer = HogTransformer(unit=5, window=5)
    calls: dict[str, Call] = {
        "HogTransformer": lambda: transformer.fit_transform(images),
        "scikit-image": lambda: [
            feature.hog(image, pixels_per_cell=(5, 5), cells_per_block=(2, 2)) for image in images
        ],
    }
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=5, random_state=0)
    for name, milliseconds in measure_milliseconds(calls, 3).items():
        accuracy = cross_val_score(LinearSVC(), calls[name](), labels, cv=folds).mean()
        print(f"lfw_subset, {name}: SVM accuracy {accuracy:.1%}; features {milliseconds:.3g} ms")


def benchmark_command(rgb: np.ndarray, image_count: int) -> None:
    """Time `panocli hog --descriptors` on `image_count` JPEG copies of `rgb`."""
    with tempfile.TemporaryDirectory() as directory:
        jpeg = encode_image(rgb, "JPEG", quality=90)
        for index in range(image_count):
            Path(directory, f"{index}.jpg").write_bytes(jpeg)
        start = time.perf_counter()
        arguments = ["hog", directory, "--descriptors", f"{directory}/out", "--jobs", "1"]
        subprocess.run(
            [sys.executable, "-m", "panocli", *arguments], check=True, capture_output=True
        )
        seconds = time.perf_counter() - start
    height, width = rgb.shape[:2]
    print(f"panocli hog --descriptors, {image_count} x {width}x{height}: {seconds:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", nargs="?", type=Path)
    path = parser.parse_args().photo
    cv2.setNumThreads(1)
    threadpool_limits(1)
    source_image = read_rgb(path) if path else data.stereo_motorcycle()[0]
    rgb = cv2.resize(source_image, (1000, 500))
    large_rgb = cv2.resize(source_image, (4000, 3000))
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)

    benchmark_dense_hog("1000x500", grey, 40)
    benchmark_dense_hog("1000x500 colour", rgb, 40)
    benchmark_multiscale_hog(grey)
    benchmark_dense_hog("64x128", grey[200:328, 500:564].copy(), 500)
    benchmark_dense_hog("4000x3000", cv2.cvtColor(large_rgb, cv2.COLOR_RGB2GRAY), 3)
    benchmark_skimage_hog(rgb)
    benchmark_detection(cv2.resize(source_image, (1920, 1080)))
    benchmark_face_classification()
    for image, image_count in [(rgb, 1), (rgb, 100), (large_rgb, 1)]:
        benchmark_command(image, image_count)


if __name__ == "__main__":
    main()
