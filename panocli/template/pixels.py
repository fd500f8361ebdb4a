"""Scores by plain correlation of pixels, on a reduced picture when there are many poses."""

import math
from collections.abc import Callable

import numpy as np

from panocli.images.boxes import Pose
from panocli.images.correlation import CorrelationImage, NormalizedTemplate
from panocli.template.images import half_octave
from panocli.template.pattern import Template, pure
from panocli.template.sweep import ScoreMap, parabola_offsets

# Sizes of a reduced template in pixels, which trade time against the AP on `symbols`.
LEAST_SIDE, LEAST_WIDTH = 14, 6
SIDE_FOR_ONE_POSE, PIXELS_FOR_ONE_POSE = 128, 1.5e6  # more poses share the cost of this one
OVERHANG = 2  # room for the rounding of sizes, at the very border


def working_side(pose_count: int, picture_size: np.ndarray, template: Template) -> float:
    affordable = template.side * math.sqrt(PIXELS_FOR_ONE_POSE / picture_size.prod())
    return max(LEAST_SIDE, min(SIDE_FOR_ONE_POSE, affordable) / math.sqrt(pose_count))


class PixelScorer:
    context = 8
    offsets = staticmethod(parabola_offsets)

    def __init__(self, floor: float, picture_size: np.ndarray) -> None:
        self.floor, self._picture_size = floor, picture_size

    def zoom(self, template: Template, pose: Pose, pose_count: int) -> float:
        side = working_side(pose_count, self._picture_size, template)
        zoom = max(side / template.side, LEAST_WIDTH / template.size.min())
        return min(1.0, half_octave(zoom / pose.scale))

    def probe(self, template: Template, pose: Pose) -> NormalizedTemplate:
        pixels, mask = template.render(pose, pose.compute_extent(template.size).round().clip(1))
        return NormalizedTemplate(pixels, pure(mask))

    def extractor(
        self, level: np.ndarray, probes: list[NormalizedTemplate]
    ) -> Callable[[np.ndarray], CorrelationImage]:
        padding = [(OVERHANG, OVERHANG)] * 2 + [(0, 0)]
        return lambda tile: CorrelationImage(np.pad(tile, padding, "edge"))

    def score(self, features: CorrelationImage, probe: NormalizedTemplate) -> ScoreMap:
        origin = np.array(probe.weights.shape[::-1]) / 2 - OVERHANG
        return ScoreMap(features.correlate(probe), origin, 1)
