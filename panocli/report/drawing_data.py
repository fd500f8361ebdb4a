"""Compute the cue distances, spanning tree and keypoint matches that `explain` draws."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, cast

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree

from panocli.cues.keypoints import KeypointSettings
from panocli.cues.keypoints.matching import describe_image, match_keypoints
from panocli.cues.pairs import to_square_matrix
from panocli.outliers.config.schema import Config
from panocli.outliers.feature_extractor import FeatureExtractor, select_readable_pairs
from panocli.outliers.series import ImagePrediction
from panocli.report.explanations import SeriesExplainer


class SpanningTreeEdge(NamedTuple):
    """An edge of the minimum spanning tree, with its keypoint matches."""

    left_index: int
    right_index: int
    inliers: np.ndarray  # rows that start with x, y in the left image and x, y in the right


class Explanation(NamedTuple):
    """The data to draw. Matrices are (image_count, image_count), NaN for unreadable images."""

    predictions: Sequence[ImagePrediction]
    images: Mapping[int, np.ndarray]  # RGB, by index; only the readable ones
    chains: list[list[int]]  # image indices from left to right
    cue_distances: Mapping[str, np.ndarray]
    fused_distances: np.ndarray
    threshold: float
    links: Sequence[SpanningTreeEdge]


def collect_drawing_data(
    extractor: FeatureExtractor,
    explainer: SeriesExplainer,
    predictions: Sequence[ImagePrediction],
    fused_distances: np.ndarray,
    threshold: float,
    config: Config,
) -> Explanation:
    """Compute every cue of `config` for all pairs, and match keypoints along the spanning tree."""
    decode_result = extractor.features.decode_result
    pair_mask = select_readable_pairs(decode_result)
    cue_distances = {
        cue_name: to_square_matrix(
            extractor.compute_pair_features(cue_name, pair_mask)[:, 0], len(predictions)
        )
        for cue_name in config.all_cues
    }
    pyramids = {
        index: extractor.get_image(index, config.restore)
        for index, status in enumerate(decode_result.statuses)
        if status.is_readable
    }
    settings = cast(KeypointSettings, config.get_cue_settings("keypoints"))
    descriptors = {index: describe_image(pyramid, settings) for index, pyramid in pyramids.items()}
    edges = []
    for first, second in _list_spanning_tree_pairs(fused_distances):
        left, right = (first, second) if explainer.is_left[first, second] else (second, first)
        inliers = match_keypoints(descriptors[left], descriptors[right], settings)[1]
        edges.append(SpanningTreeEdge(left, right, inliers))
    images = {index: pyramid.rgb for index, pyramid in pyramids.items()}
    chains = explainer.find_chains()
    return Explanation(
        predictions, images, chains, cue_distances, fused_distances, threshold, edges
    )


def _list_spanning_tree_pairs(distances: np.ndarray) -> list[tuple[int, int]]:
    """Return the index pairs of the minimum spanning tree of `distances`, nearest first."""
    # SciPy reads 0 as no edge, so 1 is added to every distance.
    tree = minimum_spanning_tree(np.triu(np.nan_to_num(distances + 1), 1))
    return sorted(zip(*tree.nonzero(), strict=True), key=lambda pair: distances[pair])
