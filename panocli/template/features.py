"""Scores for photographs: four VGG layers, each standardised on the picture and of unit length."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from panocli.images.boxes import Pose
from panocli.images.correlation import correlate_feature_maps
from panocli.kernels import kernel
from panocli.template.backbone import Backbone
from panocli.template.images import half_octave, resized
from panocli.template.pattern import Template
from panocli.template.sweep import ScoreMap, parabola_offsets

FINE, COARSE = 4, 8  # the strides of the first three layers, and of the last
MARGIN = 16  # pixels of stand-in surroundings around a template
WHOLE_SAMPLE = 400_000  # pixels; of a larger picture, only patches give the statistics
PATCH_SIDE, PATCHES_A_SIDE = 96, 5

# Tuned for the AUC on every other pair of `bbs` (docs/templates.md, Figures).
WORKING_SIDE = 36  # a larger template is reduced to about this, and the picture with it
VARIANTS = ((1.0, 0.0), (1.15, 8.0), (0.87, -8.0))  # scales and angles whose features are averaged
SLACK = 0.4  # of a cell's product, taken from its best place within one step
# The last layer's share of the score, by the template's side: a small one has too few cells.
COARSE_SIDES, COARSE_SHARES = (20, 32), (0, 0.5)
CENTRING = 0.7  # how fast cells count less toward the rim, where the background changes
USUAL_SAMENESS, LUCK_POWER = 0.1, 0.5  # see `_luck`
LEAST_SAMENESS = 0.1  # of the usual, which bounds what a varied template gains
GAIN_DAMPING = 0.1  # of the mean spread, added to each channel's

Layers = list[np.ndarray]


class FeatureProbe(NamedTuple):
    layers: Layers
    mask: np.ndarray


class FeatureMaps(NamedTuple):
    fine: np.ndarray
    coarse: np.ndarray
    statistics: list[tuple[np.ndarray, np.ndarray]]


class FeatureScorer:
    offsets = staticmethod(parabola_offsets)

    def __init__(self, backbone: Backbone, floor: float) -> None:
        self.backbone, self.floor = backbone, floor
        first, second, third = backbone.pools[:3]
        self.layers = [first, second, third - 1, third + 2]  # pool1, pool2, conv3_last, conv4_2
        self.context = backbone.receptive_fields[third + 2] // 2 + 5 * COARSE

    def zoom(self, template: Template, pose: Pose, pose_count: int) -> float:
        return min(1.0, half_octave(WORKING_SIDE / (template.side * pose.scale)))

    def probe(self, template: Template, pose: Pose) -> FeatureProbe:
        canvas = np.ceil(pose.compute_extent(template.size) / COARSE) * COARSE
        poses = [Pose(pose.scale * s, pose.angle + a, pose.mirrored) for s, a in VARIANTS]
        pictures = np.array([template.render(each, canvas + 2 * MARGIN)[0] for each in poses])
        layers = []
        for maps in self._layers(pictures):
            margin = MARGIN * maps.shape[1] // pictures.shape[1]
            layers.append(maps[:, margin:-margin, margin:-margin].mean(0))
        return FeatureProbe(layers, template.render(pose, canvas)[1])

    def extractor(
        self, level: np.ndarray, probes: list[FeatureProbe]
    ) -> Callable[[np.ndarray], FeatureMaps]:
        is_small = level.shape[0] * level.shape[1] <= WHOLE_SAMPLE
        sample = self._layers(level[None] if is_small else _patches(level))
        statistics = [_statistics(maps) for maps in sample]

        def describe(tile: np.ndarray) -> FeatureMaps:
            known = is_small and tile.shape == level.shape
            layers = sample if known else self._layers(tile[None])
            return FeatureMaps(*_join([maps[0] for maps in layers], statistics), statistics)

        return describe

    def score(self, features: FeatureMaps, probe: FeatureProbe) -> ScoreMap:
        def correlate(maps: np.ndarray, cells: np.ndarray, overhang: int) -> np.ndarray:
            cells = cells * _cell_weights(probe.mask, cells)[..., None]
            return correlate_feature_maps(maps, cells, overhang=overhang, deformation_weight=SLACK)

        fine_cells, coarse_cells = _join(probe.layers, features.statistics)
        fine = correlate(features.fine, fine_cells, 2)
        coarse = correlate(features.coarse, coarse_cells, 1)
        how = {"flags": cv2.INTER_CUBIC, "borderMode": cv2.BORDER_REPLICATE}
        coarse = cv2.warpAffine(coarse, 2 * np.eye(2, 3), fine.shape[::-1], **how)
        origin = np.array(probe.mask.shape[::-1]) / 2 - COARSE
        share = float(np.interp(np.sqrt(probe.mask.sum()), COARSE_SIDES, COARSE_SHARES))
        scores = (1 - share) * fine + share * coarse
        return ScoreMap(scores / _luck(fine_cells, probe.mask), origin, FINE)

    def _layers(self, pictures: np.ndarray) -> Layers:
        rows, columns = (-side % COARSE for side in pictures.shape[1:3])
        pictures = np.pad(pictures, [(0, 0), (0, rows), (0, columns), (0, 0)], "edge")
        first, *others = self.backbone.run(pictures, self.layers)
        first = first[:, ::2] + first[:, 1::2]
        return [np.sqrt(maps, out=maps) for maps in (first[:, :, ::2] + first[:, :, 1::2], *others)]


def _luck(cells: np.ndarray, mask: np.ndarray) -> float:
    """How high chance scores this template, against a usual one: like cells match together."""
    vectors, weights = cells.reshape(-1, cells.shape[2]), _cell_weights(mask, cells).ravel()
    sameness = weights @ (vectors @ vectors.T) ** 2 @ weights
    return float(max(sameness / USUAL_SAMENESS, LEAST_SAMENESS) ** LUCK_POWER)


def _cell_weights(mask: np.ndarray, cells: np.ndarray) -> np.ndarray:
    weights = resized(mask, np.array(cells.shape[1::-1]))
    down, across = ((np.arange(n, dtype=np.float32) * 2 + 1) / n - 1 for n in weights.shape)
    weights = weights * np.exp(-CENTRING * (down[:, None] ** 2 + across**2))
    return weights / max(weights.sum(), 1e-6)


def _patches(level: np.ndarray) -> np.ndarray:
    tops, lefts = (
        np.linspace(0, max(side - PATCH_SIDE, 0), PATCHES_A_SIDE, dtype=int)
        for side in level.shape[:2]
    )
    return np.array([level[y : y + PATCH_SIDE, x : x + PATCH_SIDE] for y in tops for x in lefts])


def _statistics(maps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's mean and gain. The gain is damped, since a rare channel is mostly noise."""
    cells = maps.reshape(-1, maps.shape[-1])
    mean = cells.mean(0)
    spread = np.sqrt((np.einsum("ij,ij->j", cells, cells) / len(cells) - mean**2).clip(0))
    return mean, 1 / (spread + GAIN_DAMPING * spread.mean() + 1e-3)


def _join(layers: Layers, statistics: list) -> tuple[np.ndarray, np.ndarray]:
    """Unit vectors at the fine stride, in which three layers weigh alike, and at the coarse."""
    *fine, coarse = (_unit(maps, *each) for maps, each in zip(layers, statistics, strict=True))
    joined = np.concatenate(fine, axis=2)
    joined *= len(fine) ** -0.5
    return joined, coarse


@kernel
def _unit(maps: np.ndarray, mean: np.ndarray, gain: np.ndarray) -> np.ndarray:
    result = np.empty_like(maps)
    for y, x in np.ndindex(*maps.shape[:2]):
        square = np.float32(1e-3)
        for k in range(len(mean)):
            result[y, x, k] = (maps[y, x, k] - mean[k]) * gain[k]
            square += result[y, x, k] ** 2
        result[y, x] *= 1 / np.sqrt(square)
    return result
