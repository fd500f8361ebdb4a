"""Number the images of each panorama from left to right, row by row.

A point is the complex number x + iy, in image widths and heights; a rotation is a unit one.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

from panocli.grouping.graphs import label_components, split_indices_by_label
from panocli.grouping.pair_model import ComparedPairs, get_feature_column

# An alignment must reach both for its offset to be used.
_MIN_INLIER_COUNT = 8
_MIN_CORRELATION = 0.25
_UNALIGNED_DX = 1.1  # assumed between two images with a gap between them
_ROW_DY_RANGE = (0.12, 0.3)  # a link lies within a row if |dy| is below |dx|, clipped to this
_ROW_SPACING_RANGE = (0.12, 0.25)  # a new row lies lower by the last row's width, clipped to this
_MIN_SEGMENT_GAP = 0.2  # horizontally, for a segment to continue a row at any height


def select_aligned_pairs(pair_features: np.ndarray) -> np.ndarray:
    """Return the mask of the pairs whose alignment gives a reliable offset."""
    has_enough_inliers = get_feature_column(pair_features, "inlier_count") >= _MIN_INLIER_COUNT
    is_correlated = get_feature_column(pair_features, "correlation") > _MIN_CORRELATION
    return has_enough_inliers & is_correlated


def order_panoramas(panoramas: Sequence[str], compared_pairs: ComparedPairs) -> np.ndarray:
    """Return each image's position, given the name of its panorama, or "" if it is in none."""
    labels_by_name: dict[str, int] = {}
    labels = [
        labels_by_name.setdefault(name, index) if name else index
        for index, name in enumerate(panoramas)
    ]
    return compute_positions(np.array(labels), compared_pairs)


def compute_positions(labels: np.ndarray, compared_pairs: ComparedPairs) -> np.ndarray:
    """Return each image's position, from 1, among the images with the same label.

    Offsets are chained along a minimum spanning tree, so a full circle opens at its weakest link.
    """
    image_count = len(labels)
    is_internal = np.diff(labels[compared_pairs.pairs])[:, 0] == 0
    pairs = compared_pairs.pairs[is_internal]
    offsets, rotations, costs = _estimate_relative_poses(compared_pairs.features[is_internal])
    tree = minimum_spanning_tree(coo_array((costs, pairs.T), shape=(image_count, image_count)))
    edges = np.column_stack(tree.nonzero())
    poses = dict(zip(map(tuple, pairs), zip(offsets, rotations, strict=True), strict=True))
    centres = _compute_centres(image_count, edges, poses)

    steps = np.diff(centres[edges])[:, 0]
    is_horizontal = abs(steps.imag) < abs(steps.real).clip(*_ROW_DY_RANGE)
    segment_labels = label_components(image_count, edges[is_horizontal])
    positions = np.empty(image_count, int)
    for members in split_indices_by_label(labels):
        rows = _assign_rows(centres[members], segment_labels[members])
        order = members[np.lexsort((centres[members].real, rows))]
        positions[order] = np.arange(1, len(order) + 1)
    return positions


def _estimate_relative_poses(features: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each pair's offset and rotation, and a cost that is lowest for the most reliable."""
    is_aligned = select_aligned_pairs(features)
    offsets = np.where(
        is_aligned,
        get_feature_column(features, "dx") + 1j * get_feature_column(features, "dy"),
        np.copysign(_UNALIGNED_DX, get_feature_column(features, "gap_lead")),
    )
    # Only multiples of 90 degrees count, or a row taken with a tilted camera would curve.
    quarter_turns = np.round(get_feature_column(features, "rotation") / (np.pi / 2))
    costs = np.where(
        is_aligned,
        1 / (1 + get_feature_column(features, "inlier_count")),
        1 + get_feature_column(features, "gap_distance"),
    )
    return offsets, 1j ** (is_aligned * quarter_turns), costs


def _compute_centres(
    image_count: int, edges: np.ndarray, poses: Mapping[tuple[int, ...], tuple[complex, complex]]
) -> np.ndarray:
    """Chain the relative `poses` along the forest `edges`, and return each image's centre.

    Each tree takes the orientation of most of its images. Trees lie side by side, in name order.
    """
    tree_labels = label_components(image_count, edges)
    roots = np.unique(tree_labels, return_index=True)[1]
    virtual_root = image_count  # connects the trees, so that one traversal covers all
    edges = np.concatenate([edges, np.column_stack([roots, np.full(len(roots), virtual_root)])])
    graph = coo_array((np.ones(len(edges)), edges.T), shape=(image_count + 1,) * 2)
    order, parents = breadth_first_order(graph, virtual_root, directed=False)
    centres = np.zeros(image_count, complex)
    orientations = np.ones(image_count, complex)
    for child in order[1 + len(roots) :]:
        parent = parents[child]
        if (parent, child) in poses:
            offset, rotation = poses[parent, child]
        else:
            inverse_offset, inverse_rotation = poses[child, parent]
            offset = -inverse_offset / inverse_rotation
            rotation = 1 / inverse_rotation
        centres[child] = centres[parent] + orientations[parent] * offset
        orientations[child] = orientations[parent] * rotation
    for members in split_indices_by_label(tree_labels):
        values, counts = np.unique(orientations[members].round(), return_counts=True)
        centres[members] /= values[np.lexsort((values.real, counts))[-1]]
        centres[members] += 2 * image_count * members[0] - 1j * centres[members].imag.min()
    return centres


def _assign_rows(centres: np.ndarray, segment_labels: np.ndarray) -> np.ndarray:
    """Return each image's row index. A segment is a set of horizontally linked images."""
    segments = split_indices_by_label(segment_labels)
    segments.sort(key=lambda members: centres[members].imag.mean())
    row_indices = np.zeros(len(centres), int)
    row_index = 0
    row = centres[:0]
    for members in segments:
        segment = centres[members]
        if len(row) and _starts_new_row(segment, row):
            row_index += 1
            row = centres[:0]
        row_indices[members] = row_index
        row = np.concatenate([row, segment])
    return row_indices


def _starts_new_row(segment: np.ndarray, row: np.ndarray) -> bool:
    """Test whether the centres `segment` lie below the centres `row`, rather than beside them."""
    horizontal_gap = max(segment.real.min() - row.real.max(), row.real.min() - segment.real.max())
    min_dy = np.ptp(row.real).clip(*_ROW_SPACING_RANGE)
    return horizontal_gap < _MIN_SEGMENT_GAP and segment.imag.mean() - row.imag.mean() > min_dy
