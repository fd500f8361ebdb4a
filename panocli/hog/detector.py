"""Detect objects with a linear model over the HOG descriptors of sliding windows."""

import math
from typing import Any, NamedTuple

import numpy as np
lazy from sklearn.utils.validation import check_is_fitted

from panocli.errors import InputError
from panocli.hog.defaults import DEFAULTS
from panocli.hog.kinds import Kind
from panocli.hog.options import DescriptorSpec, Options
from panocli.hog.pixels import to_pixel_array
from panocli.hog.scores import iter_score_maps
from panocli.hog.window_plan import get_window_plan
from panocli.images.boxes import Match, suppress_overlapping_polygons
from panocli.images.drawing import CORNERS

# Bounds the basis vectors per call of a classifier's `decision_function`.
_PROBE_BATCH_SIZE = 256
# The windows per requested detection that enter the first pass of non-maximum suppression.
_CANDIDATES_PER_DETECTION = 300


class ScoredWindows(NamedTuple):
    """Scores and their windows, in the order of `multiscale_hog`."""

    scores: np.ndarray  # (windows,) float32
    boxes: np.ndarray  # (windows, 4) int32: x, y, width and height in pixels


class HogDetector:
    """A multiscale sliding-window detector (Dalal and Triggs, CVPR 2005).

    `model` is either one weight per descriptor value, with `bias` added to the score, or a fitted
    binary linear classifier of scikit-learn, whose second class is detected. The other arguments
    are those of `multiscale_hog`; a pipeline that starts with a `HogTransformer` supplies them.

    Attributes:
        window_size: the (width, height) of the smallest window, in pixels.
    """

    def __init__(
        self, model: Any, kind: str | Kind | None = None, *, bias: float = 0, **options: Any
    ) -> None:
        if kind is not None:
            options["kind"] = kind
        model, transformer_options = _split_off_transformer(model)
        options = transformer_options | options
        options.setdefault("factor", DEFAULTS.factor)
        self.options = Options(**options)
        spec = DescriptorSpec(self.options)
        self.window_size = np.multiply(spec.unit, spec.window)[::-1]
        if hasattr(model, "fit"):
            model, intercept = _extract_linear_model(model, spec.length)
            bias += intercept
        self.weights = np.array(model, np.float32).ravel()
        self.bias = float(bias)
        _check_feature_count(len(self.weights), spec.length)
        if not (np.isfinite(self.weights).all() and math.isfinite(self.bias)):
            raise InputError("the model's weights and bias must be finite")

    def score(self, image: np.ndarray) -> ScoredWindows:
        """Return `descriptor @ weights + bias` for every window; none if `image` is too small."""
        pixels = to_pixel_array(image)
        if (pixels.shape[1::-1] < self.window_size).any():
            return ScoredWindows(np.empty(0, np.float32), np.empty((0, 4), np.int32))
        plan = get_window_plan(pixels.shape[:2], *self.options)
        score_maps = iter_score_maps(pixels, plan, self.weights)
        scores = np.concatenate([score_map.ravel() for score_map in score_maps])
        return ScoredWindows(scores + np.float32(self.bias), plan.compute_boxes())

    def detect(
        self, image: np.ndarray, *, threshold: float | None = None, top: int | None = None
    ) -> list[Match]:
        """Return the detections in `image` after non-maximum suppression, by descending score.

        Keep those that score at least `threshold` (by default 0), or else the `top` best.
        """
        check_selection_options(threshold, top)
        return self.select_detections(self.score(image), threshold, top)

    def select_detections(
        self, windows: ScoredWindows, threshold: float | None, top: int | None
    ) -> list[Match]:
        """Apply `threshold` or `top`, and greedy non-maximum suppression, to `windows`."""
        scores, boxes = windows
        ranking = np.flatnonzero(scores >= (-np.inf if top else threshold or 0))
        ranking = ranking[np.argsort(-scores[ranking], kind="stable")]
        candidate_count = _CANDIDATES_PER_DETECTION * top if top else len(ranking)
        while True:
            candidates = ranking[:candidate_count]
            keep_mask = suppress_overlapping_polygons(_to_polygons(boxes[candidates]))
            selected = candidates[keep_mask][:top]
            if len(selected) == top or candidate_count >= len(ranking):
                return [
                    self._create_match(float(scores[index]), *boxes[index].tolist())
                    for index in selected
                ]
            candidate_count *= 4

    def _create_match(self, score: float, x: int, y: int, width: int, height: int) -> Match:
        return Match(
            x=x,
            y=y,
            w=width,
            h=height,
            score=round(score, 4),
            scale=round(float(width / self.window_size[0]), 3),
            angle=0,
            mirrored=False,
            centre_x=x + width / 2,
            centre_y=y + height / 2,
        )


def check_selection_options(threshold: float | None, top: int | None) -> None:
    """Raise `InputError` unless at most one of `threshold` and `top` is set, to a valid value."""
    if top is not None and (threshold is not None or top < 1):
        raise InputError(
            f"pass either a threshold or a top of at least 1, not {threshold=} and {top=}"
        )
    if threshold is not None and math.isnan(threshold):
        raise InputError(f"threshold must be a number, not {threshold}")


def _to_polygons(boxes: np.ndarray) -> list[np.ndarray]:
    """Convert (n, 4) `boxes` to n (4, 2) float32 arrays of corners."""
    half_sizes = boxes[:, None, 2:] / 2
    corners = boxes[:, None, :2] + half_sizes + CORNERS * half_sizes
    return list(corners.astype(np.float32))


def _split_off_transformer(model: Any) -> tuple[Any, dict[str, Any]]:
    """Return `model` without a leading `HogTransformer`, and its options other than `factor`."""
    _, first_step = getattr(model, "steps", [(None, None)])[0]
    if not all(hasattr(first_step, name) for name in Options._fields):
        return model, {}
    return model[1:], {
        name: getattr(first_step, name) for name in Options._fields if name != "factor"
    }


def _check_feature_count(feature_count: int, descriptor_length: int) -> None:
    if feature_count != descriptor_length:
        raise InputError(
            f"the model takes {feature_count} values, but the options give {descriptor_length}; "
            "fit it on single windows, with the same options"
        )


def _extract_linear_model(classifier: Any, length: int) -> tuple[np.ndarray, float]:
    """Return the (length,) weights and the intercept of a fitted `classifier`.

    Probe its `decision_function` with the basis vectors, which folds in any preceding scaler or
    projection, then verify on random inputs that it is linear.
    """
    check_is_fitted(classifier)
    _check_feature_count(getattr(classifier, "n_features_in_", length), length)
    decision_function = getattr(classifier, "decision_function", None)
    if decision_function and (intercept := decision_function(np.zeros((1, length)))).shape == (1,):
        basis_batches = (
            np.eye(min(_PROBE_BATCH_SIZE, length - start), length, start)
            for start in range(0, length, _PROBE_BATCH_SIZE)
        )
        weights = np.concatenate([decision_function(batch) for batch in basis_batches]) - intercept
        samples = np.random.default_rng(0).random((4, length)) / 4
        if np.allclose(decision_function(samples), samples @ weights + intercept, atol=1e-3):
            return weights, float(intercept[0])
    raise InputError("model must be a linear classifier of two classes, such as LinearSVC")
