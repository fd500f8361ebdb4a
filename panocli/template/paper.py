"""Kim et al., Robust Template Matching Using Scale-Adaptive Deep Convolutional Features, 2017."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from panocli.images.boxes import Pose
from panocli.images.correlation import correlate_feature_maps
from panocli.template.backbone import Backbone
from panocli.template.images import resized
from panocli.template.pattern import Template
from panocli.template.sweep import ScoreMap

# As published: k, and the neighbours that refine a peak.
LAYERS_BACK = 3
NEIGHBOURS = np.array([(column, row) for row in (-1, 0, 1) for column in (-2, -1, 0, 1)])


class PaperProbe(NamedTuple):
    layer: int
    cells: np.ndarray  # weighted, and of unit norm
    weights: np.ndarray
    size: np.ndarray


def choose_layer(backbone: Backbone, shorter_side: int) -> int:
    """Three layers before the deepest whose receptive field fits inside the template."""
    fitting = sum(field <= shorter_side for field in backbone.receptive_fields[1:])
    return max(fitting - LAYERS_BACK, 1)


class PaperScorer:
    def __init__(self, backbone: Backbone, floor: float) -> None:
        self.backbone, self.floor = backbone, floor
        self.context = backbone.receptive_fields[-1 - LAYERS_BACK] // 2 + 48

    def zoom(self, template: Template, pose: Pose, pose_count: int) -> float:
        return 1.0

    def probe(self, template: Template, pose: Pose) -> PaperProbe:
        size = pose.compute_extent(template.size).round().clip(1)
        pixels, mask = template.render(pose, size)
        layer = choose_layer(self.backbone, size.min())
        [cells] = self.backbone.describe(pixels, [layer])
        weights = resized(mask, np.array(cells.shape[1::-1]))
        norm = np.sqrt((cells**2 * weights[..., None]).sum() + 1e-12)
        return PaperProbe(layer, cells * weights[..., None] / norm, weights, size)

    def extractor(
        self, level: np.ndarray, probes: list[PaperProbe]
    ) -> Callable[[np.ndarray], dict]:
        layers = sorted({probe.layer for probe in probes})
        return lambda tile: dict(zip(layers, self.backbone.describe(tile, layers), strict=True))

    def score(self, features: dict[int, np.ndarray], probe: PaperProbe) -> ScoreMap:
        maps = features[probe.layer]
        energy = cv2.matchTemplate(
            np.einsum("ijk,ijk->ij", maps, maps), probe.weights, cv2.TM_CCORR
        )
        scores = correlate_feature_maps(maps, probe.cells) / np.sqrt(energy.clip(1e-6))
        return ScoreMap(scores, probe.size / 2, self.backbone.strides[probe.layer])

    def offsets(self, scores: np.ndarray, peaks: np.ndarray, probe: PaperProbe) -> np.ndarray:
        """The score-weighted mean of the neighbours, in strides of the layer's input."""
        columns, rows = np.moveaxis(peaks[:, None] + NEIGHBOURS + 2, 2, 0)
        weights = np.pad(scores, 2)[rows, columns]
        mean = weights @ NEIGHBOURS / (weights.sum(1, keepdims=True) + 1e-12)
        return mean * self.backbone.strides[probe.layer - 1] / self.backbone.strides[probe.layer]
