"""Convert between edge lists, component labels and lists of members."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def label_components(node_count: int, edges: np.ndarray) -> np.ndarray:
    """Return each node's connected component, numbered from 0, given (m, 2) undirected `edges`."""
    graph = coo_array((np.ones(len(edges), bool), edges.T), shape=(node_count, node_count))
    return connected_components(graph, directed=False)[1]


def split_indices_by_label(labels: np.ndarray) -> list[np.ndarray]:
    """Return the indices of each distinct value of `labels`, by ascending value."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
