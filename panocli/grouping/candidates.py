"""Select the pairs to compare, so that their number grows linearly with that of the images.

Pairs are (m, 2) arrays of image indices.
"""

import numpy as np

from panocli.grouping.clustering import Clustering
from panocli.grouping.graphs import label_components, split_indices_by_label
from panocli.grouping.image_records import ImageTable
from panocli.grouping.pair_model import (
    VERIFIED_STRENGTH,
    ComparedPairs,
    compute_alignment_strength,
    get_feature_column,
)

_INITIAL_NEIGHBOUR_COUNT = 5
_FURTHER_NEIGHBOUR_COUNT = 3
_MIN_BRACKET_SIMILARITY = 0.7  # of the thumbnails of two images that may be of one bracket
_BASE_PAIRS_PER_CLUSTER = 4  # in each round, plus one for every two of its images
_MAX_PAIRS_PER_LINK = 64  # between two clusters whose merge is uncertain
_MIN_REMATCH_SCORE = 10  # about four in five true pairs reach it, and one in five false ones
_MAX_REMATCHES_PER_LINK = 3
_BLOCK_ELEMENTS = 2**22  # of the similarity matrix, in memory at a time


def select_initial_pairs(images: ImageTable) -> np.ndarray:
    """Pair each image with its nearest neighbours, and with the next by name and by time."""
    indices = np.arange(len(images.checksums))
    nearest_pairs, _ = find_nearest_in_other_clusters(
        images.global_descriptors, indices, indices, _INITIAL_NEIGHBOUR_COUNT
    )
    return np.concatenate([nearest_pairs, select_consecutive_pairs(images.capture_times)])


def select_further_pairs(
    images: ImageTable, clustering: Clustering, query_indices: np.ndarray
) -> np.ndarray:
    """Pair the images `query_indices` with other clusters, and add pairs for uncertain merges.

    Excluding an image's own cluster prevents its bracket from displacing the adjacent views.
    """
    labels = clustering.labels
    pairs, similarities = find_nearest_in_other_clusters(
        images.global_descriptors, labels, query_indices, _FURTHER_NEIGHBOUR_COUNT
    )
    nearest_pairs = _limit_pairs_per_cluster(pairs, similarities, labels)

    pairs, similarities = find_nearest_in_other_clusters(
        images.thumbnails, labels, query_indices, 1
    )
    is_bracket = similarities > _MIN_BRACKET_SIMILARITY
    bracket_pairs = _limit_pairs_per_cluster(pairs[is_bracket], similarities[is_bracket], labels)

    uncertain_pairs = _select_pairs_between_clusters(
        images.global_descriptors, labels, clustering.uncertain_links
    )
    return np.concatenate([nearest_pairs, bracket_pairs, uncertain_pairs])


def select_new_pairs(
    candidates: np.ndarray, previous_pairs: np.ndarray, checksums: np.ndarray
) -> np.ndarray:
    """Return the distinct `candidates` that are not among `previous_pairs`.

    Each pair is ordered by its `checksums`, so that its features do not depend on the file names.
    """
    image_count = len(checksums)
    pairs = np.sort(candidates)
    is_reversed = checksums[pairs[:, 0]] > checksums[pairs[:, 1]]
    pairs[is_reversed] = pairs[is_reversed, ::-1]
    pair_ids = np.setdiff1d(pairs @ (image_count, 1), previous_pairs @ (image_count, 1))
    return np.column_stack(np.divmod(pair_ids, image_count))


def select_pairs_for_rematching(compared_pairs: ComparedPairs, image_count: int) -> np.ndarray:
    """Return the rows of the best pairs between components that no verified alignment connects."""
    pairs, features = compared_pairs
    is_verified = compute_alignment_strength(features) > VERIFIED_STRENGTH
    links = np.sort(label_components(image_count, pairs[is_verified])[pairs])
    inlier_counts = get_feature_column(features, "inlier_count")
    scores = get_feature_column(features, "scene_place") + get_feature_column(features, "gap_odds")
    scores += 2 * inlier_counts * get_feature_column(features, "correlation")
    scores += get_feature_column(features, "distinctive_match_count")
    rows = np.flatnonzero((links[:, 0] != links[:, 1]) & (scores > _MIN_REMATCH_SCORE))
    rows = rows[np.argsort(-scores[rows], kind="stable")]
    link_ids = np.unique(links[rows] @ (image_count, 1), return_inverse=True)[1]
    best_ranks = [ranks[:_MAX_REMATCHES_PER_LINK] for ranks in split_indices_by_label(link_ids)]
    return rows[np.sort(np.concatenate(best_ranks))][: image_count // 3 + _MAX_PAIRS_PER_LINK]


def select_consecutive_pairs(capture_times: np.ndarray) -> np.ndarray:
    """Pair the images that are consecutive by name, then those consecutive by capture time."""
    name_order = np.arange(len(capture_times))
    time_order = np.argsort(capture_times, kind="stable")[: np.isfinite(capture_times).sum()]
    return np.concatenate(
        [np.column_stack([order[:-1], order[1:]]) for order in (name_order, time_order)]
    )


def find_nearest_in_other_clusters(
    descriptors: np.ndarray, labels: np.ndarray, query_indices: np.ndarray, neighbour_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Pair each query with the `neighbour_count` most similar images that have another label.

    Return the pairs, nearest first for each query, and the dot products of their `descriptors`.
    """
    neighbour_count = min(neighbour_count, len(descriptors))
    neighbours = np.empty((len(query_indices), neighbour_count), int)
    similarities = np.empty(neighbours.shape, np.float32)
    block_size = max(_BLOCK_ELEMENTS // max(len(descriptors), 1), 64)
    for start in range(0, len(query_indices), block_size):
        rows = slice(start, start + block_size)
        block = descriptors[query_indices[rows]] @ descriptors.T
        block[labels[query_indices[rows], None] == labels] = -np.inf
        neighbours[rows] = _find_top_k(block, neighbour_count)
        similarities[rows] = np.take_along_axis(block, neighbours[rows], axis=1)
    pairs = np.column_stack([query_indices.repeat(neighbour_count), neighbours.ravel()])
    is_valid = similarities > -np.inf
    return pairs[is_valid.ravel()], similarities[is_valid]


def _find_top_k(scores: np.ndarray, k: int) -> np.ndarray:
    """Return the columns of each row's `k` highest `scores`, by descending score, then by index."""
    columns = np.argpartition(scores, -k, axis=1)[:, -k:]
    # Duplicate images tie, and `argpartition` breaks a tie for the k-th score arbitrarily.
    kth_scores = np.take_along_axis(scores, columns[:, :1], axis=1)
    is_tied = np.count_nonzero(scores >= kth_scores, axis=1) > k
    columns[is_tied] = np.argsort(-scores[is_tied], axis=1, kind="stable")[:, :k]
    order = np.lexsort((columns, -np.take_along_axis(scores, columns, axis=1)))
    return np.take_along_axis(columns, order, axis=1)


def _limit_pairs_per_cluster(
    pairs: np.ndarray, similarities: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """Retain the most similar `pairs` of each cluster that their first images belong to."""
    query_labels = labels[pairs[:, 0]]
    order = np.lexsort((-similarities, query_labels))
    query_labels = query_labels[order]
    ranks = np.arange(len(order)) - np.searchsorted(query_labels, query_labels)
    return pairs[order[ranks < _BASE_PAIRS_PER_CLUSTER + np.bincount(labels)[query_labels] // 2]]


def _select_pairs_between_clusters(
    descriptors: np.ndarray, labels: np.ndarray, links: np.ndarray
) -> np.ndarray:
    """Pair the two clusters of each of `links` in turn, up to about one pair per image in all.

    Two halves of a panorama may meet in a thin overlap, between images of low similarity.
    """
    members = split_indices_by_label(labels)
    pairs = [np.empty((0, 2), int)]
    remaining_count = max(len(labels), _MAX_PAIRS_PER_LINK)
    for source_label, target_label in links:
        if remaining_count <= 0:
            break
        sources = members[source_label][:_MAX_PAIRS_PER_LINK]
        targets = members[target_label]
        order = np.argsort(-descriptors[sources] @ descriptors[targets].T, axis=None, kind="stable")
        rows, columns = np.divmod(order[:_MAX_PAIRS_PER_LINK], len(targets))
        pairs.append(np.column_stack([sources[rows], targets[columns]]))
        remaining_count -= len(rows)
    return np.concatenate(pairs)
