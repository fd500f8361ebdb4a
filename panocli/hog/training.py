"""Train a HOG detector: a linear SVM with hard negative mining (Dalal and Triggs, CVPR 2005)."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import numpy as np
lazy from sklearn.svm import LinearSVC

from panocli.errors import InputError
from panocli.hog.detector import HogDetector
from panocli.hog.options import DescriptorSpec, Options
from panocli.hog.pipeline import compute_selected_descriptors
from panocli.hog.pixels import to_pixel_array
from panocli.hog.window_plan import get_window_plan
from panocli.images.arrays import to_image_sequence
from panocli.progress import log

# The default window: its target short side and its maximum area in units, and the unit in pixels.
_TARGET_SHORT_SIDE = 7
_MAX_WINDOW_AREA = 128
_UNIT_RANGE = (4, 8)

# Few examples are augmented towards this many positive windows.
_TARGET_POSITIVE_COUNT = 3000
_MAX_VARIANTS_PER_EXAMPLE = 30
# Detection never resizes the image, so a larger object shows finer detail.
_EXAMPLE_SCALES = (1, 1, 1.5, 2.5)
_MAX_LOG_SCALE_JITTER = 0.07
_MAX_SHIFT_UNITS = 0.35
# With a margin of one unit, an example has 3x3 windows.
_CENTRE_WINDOW_INDEX = 4

_MAX_ROUND_COUNT = 6
# A background window that scores above the SVM's margin is a hard negative.
_HARD_NEGATIVE_THRESHOLD = -1.0
_INITIAL_NEGATIVE_COUNT = 3000
_HARD_NEGATIVES_PER_ROUND = 2000
# In each round, few backgrounds are augmented towards this many views.
_TARGET_VIEW_COUNT = 60
_MAX_VIEWS_PER_BACKGROUND = 8
_SVM_C = 0.03


def fit_detector(
    examples: np.ndarray | Sequence[np.ndarray],
    backgrounds: np.ndarray | Sequence[np.ndarray],
    *,
    mirror: bool = False,
    seed: int = 0,
    **options: Any,
) -> HogDetector:
    """Fit a linear SVM, and refit it in rounds on the hard negatives in `backgrounds`.

    Each of `examples` is cropped to one object, at any size; with `mirror`, it is also flipped
    horizontally. `options` are those of `multiscale_hog`. By default `window` and `unit` follow
    the examples' size, and a named kind has the norm L2-Hys.
    """
    examples = to_image_sequence(examples)
    backgrounds = to_image_sequence(backgrounds)
    if not (examples and backgrounds):
        raise InputError(
            "examples and backgrounds must each hold at least one image, "
            f"not {len(examples)} and {len(backgrounds)}"
        )
    rng = np.random.default_rng(seed)
    options = _fill_default_options(examples, options)
    # With zero weights every window is a hard negative, so the first round samples uniformly.
    detector = HogDetector(np.zeros(DescriptorSpec(Options(**options)).length), **options)
    variant_count = int(
        np.clip(_TARGET_POSITIVE_COUNT // len(examples), 1, _MAX_VARIANTS_PER_EXAMPLE)
    )
    positives = [
        descriptor
        for example in examples
        for descriptor in _iter_positives(example, variant_count, mirror, detector.options, rng)
    ]
    negatives: list[np.ndarray] = []
    for round_index in range(_MAX_ROUND_COUNT):
        target_count = _HARD_NEGATIVES_PER_ROUND if round_index else _INITIAL_NEGATIVE_COUNT
        hard_negatives = _mine_hard_negatives(detector, backgrounds, target_count, rng)
        negatives += hard_negatives
        if not negatives:
            width, height = detector.window_size
            raise InputError(
                f"no background is as large as the {width}x{height} window; "
                "use larger backgrounds, or a smaller unit or window"
            )
        log.info("round %d: %d new background windows", round_index + 1, len(hard_negatives))
        if not hard_negatives:
            break
        labels = np.repeat([1, 0], [len(positives), len(negatives)])
        svm = LinearSVC(C=_SVM_C, intercept_scaling=10, dual=False)
        svm.fit(np.array(positives + negatives), labels)
        detector = HogDetector(svm.coef_, bias=svm.intercept_[0], **options)
    return detector


def _fill_default_options(
    examples: Sequence[np.ndarray], options: dict[str, Any]
) -> dict[str, Any]:
    """Add `unit`, `window` and `norm` to `options` where missing, from the median example size."""
    size = np.median([to_pixel_array(example).shape[:2] for example in examples], axis=0)
    unit = options.get("unit", int(np.clip(round(size.min() / _TARGET_SHORT_SIDE), *_UNIT_RANGE)))
    size_in_units = size / unit
    size_in_units *= min(1, np.sqrt(_MAX_WINDOW_AREA / size_in_units.prod()))
    window = tuple((2 * (size_in_units / 2).round().clip(1)).astype(int).tolist())
    defaults = {"unit": unit, "window": window}
    if isinstance(options.get("kind", ""), str):
        defaults["norm"] = "l2-hys"
    return defaults | options


def _iter_positives(
    example: np.ndarray, count: int, mirror: bool, options: Options, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Yield `count` descriptors of `example`, jittered in position and scale after the first.

    The jitter imitates a sliding window, which never fits an object exactly.
    """
    spec = DescriptorSpec(options)
    pixels = to_pixel_array(example).astype(np.float32)
    window = np.array(spec.window)
    for variant_index in range(count):
        is_jittered = variant_index > 0
        unit = np.round(np.multiply(spec.unit, rng.choice(_EXAMPLE_SCALES))).astype(int)
        log_scale = rng.uniform(-_MAX_LOG_SCALE_JITTER, _MAX_LOG_SCALE_JITTER) * is_jittered
        size = (window * unit * np.exp(log_scale)).round().astype(int)
        interpolation = cv2.INTER_AREA if size.prod() < pixels[..., 0].size else cv2.INTER_CUBIC
        resized = cv2.resize(pixels, size[::-1], interpolation=interpolation)
        if mirror and rng.random() < 0.5:
            resized = resized[:, ::-1]
        # Without a margin of one unit, the model would learn that the border has no gradient.
        padded_size = (window + 2) * unit
        shift = rng.uniform(-_MAX_SHIFT_UNITS, _MAX_SHIFT_UNITS, 2) * unit * is_jittered
        top_left = (padded_size - size) / 2 + shift
        translation = np.column_stack([np.eye(2), top_left[::-1].round()])
        padded = cv2.warpAffine(
            resized, translation, padded_size[::-1], borderMode=cv2.BORDER_REFLECT
        )
        variant_options = options._replace(unit=tuple(unit.tolist()), step=1, factor=None)
        plan = get_window_plan(padded.shape[:2], *variant_options)
        window_indices = np.array([_CENTRE_WINDOW_INDEX])
        yield compute_selected_descriptors(to_pixel_array(padded), plan, window_indices)[0]


def _mine_hard_negatives(
    detector: HogDetector,
    backgrounds: Sequence[np.ndarray],
    target_count: int,
    rng: np.random.Generator,
) -> list[np.ndarray]:
    """Return the descriptors of the top-scoring hard negatives, `target_count` split over views."""
    view_count = int(np.clip(_TARGET_VIEW_COUNT // len(backgrounds), 1, _MAX_VIEWS_PER_BACKGROUND))
    max_per_view = math.ceil(target_count / (view_count * len(backgrounds)))
    descriptors: list[np.ndarray] = []
    for background in backgrounds:
        for view in _iter_background_views(background, view_count, rng):
            scores = detector.score(view).scores
            # The permutation breaks ties at random.
            candidates = rng.permutation(np.flatnonzero(scores > _HARD_NEGATIVE_THRESHOLD))
            selected = candidates[np.argsort(-scores[candidates], kind="stable")[:max_per_view]]
            if len(selected):
                plan = get_window_plan(view.shape[:2], *detector.options)
                descriptors.extend(
                    compute_selected_descriptors(to_pixel_array(view), plan, selected)
                )
    return descriptors


def _iter_background_views(
    background: np.ndarray, count: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Yield `background`, then `count - 1` randomly rotated, flipped and resized copies.

    The copies let a few images supply many hard negatives.
    """
    pixels = to_pixel_array(background)
    yield pixels
    for _ in range(count - 1):
        rotated = np.rot90(pixels, rng.integers(4))[:: rng.choice([1, -1])]
        size = (np.array(rotated.shape[1::-1]) * 2 ** rng.uniform(-1, 1)).clip(1).astype(int)
        interpolation = cv2.INTER_AREA if size[1] < len(rotated) else cv2.INTER_CUBIC
        yield cv2.resize(rotated, size, interpolation=interpolation)
