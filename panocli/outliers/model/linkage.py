"""Cluster by single linkage, in a form that does not depend on the order of the images."""

import numpy as np


def compute_cophenetic_distances(distance_matrix: np.ndarray) -> np.ndarray:
    """Return the (n, n) single-linkage merge heights of `distance_matrix`; the diagonal is -inf.

    These are the minimax path distances, computed by the Floyd-Warshall algorithm.
    """
    # benchmarks/library_calls.py compares this with `scipy.cluster.hierarchy.cophenet`.
    heights = distance_matrix.copy()
    np.fill_diagonal(heights, -np.inf)
    for k in range(len(heights)):
        np.minimum(heights, np.maximum(heights[:, k, None], heights[k]), out=heights)
    return heights


def list_linkage_clusters(distance_matrix: np.ndarray, min_size: int) -> np.ndarray:
    """Return (cluster_count, n) masks of the dendrogram's clusters of `min_size` images or more."""
    heights = compute_cophenetic_distances(distance_matrix)
    clusters = (heights[:, None, :] <= heights[:, :, None]).reshape(-1, len(heights))
    return drop_duplicate_rows(clusters[clusters.sum(1) >= min_size])


def drop_duplicate_rows(rows: np.ndarray) -> np.ndarray:
    """Return the distinct `rows` in order of first occurrence, which `np.unique` would not keep."""
    return np.array(list({row.tobytes(): row for row in rows}.values()))
