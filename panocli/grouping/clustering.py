"""Merge images into panoramas by agglomerative clustering, the most probable merges first."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from panocli.grouping.feature_layout import PAIR_FEATURE_NAMES
from panocli.grouping.graphs import label_components
from panocli.grouping.image_records import ImageTable
from panocli.grouping.merge_features import PairGraph
from panocli.grouping.pair_model import ComparedPairs, GroupingModel, load_bundled_model

# Logits, in descending steps, so that a weak merge is scored between clusters of their final size.
_MERGE_THRESHOLDS = (8, 4, 2, 1, 0)
_MIN_UNCERTAIN_LOGIT = -3  # of a rejected merge for which more pairs are compared


class Clustering(NamedTuple):
    """A partition of n images, and the pairs on which it is based."""

    labels: np.ndarray  # (n,), from 0; an image in no panorama has a label of its own
    confidences: np.ndarray  # (n,)
    uncertain_links: np.ndarray  # (m, 2) labels of narrowly rejected merges, by descending logit
    compared_pairs: ComparedPairs

    @property
    def cluster_sizes(self) -> np.ndarray:
        """Return the (n,) size of each image's cluster."""
        return np.bincount(self.labels)[self.labels]


def create_singletons(image_count: int) -> Clustering:
    """Return the clustering before any comparison, with each image in a cluster of its own."""
    no_pairs = np.empty((0, 2), int)
    no_features = np.empty((0, len(PAIR_FEATURE_NAMES)), np.float32)
    return Clustering(
        np.arange(image_count), np.ones(image_count), no_pairs, ComparedPairs(no_pairs, no_features)
    )


def merge_clusters(
    images: ImageTable, compared_pairs: ComparedPairs, model: GroupingModel | None = None
) -> Clustering:
    """Merge single images until no merge has a positive logit under `model`, or the bundled one.

    In each step a cluster joins at most one larger cluster, so it never connects two by itself.
    An image's confidence is the probability of the weakest merge that moved it, multiplied by the
    probability that the strongest rejected one is wrong.
    """
    model = model or load_bundled_model()
    graph = PairGraph(model.pair_classifier, images, compared_pairs)
    labels, confidences, uncertain_links, _ = create_singletons(len(images.checksums))
    thresholds = list(_MERGE_THRESHOLDS)
    while len((merges := graph.find_merge_candidates(labels)).links):
        links = merges.links
        logits = model.merge_classifier.compute_logits(merges.features)
        order = np.argsort(-logits, kind="stable")
        thresholds = [threshold for threshold in thresholds if threshold < logits.max()]
        if not thresholds:
            confidences *= _compute_min_probabilities(labels, links, expit(-logits))
            uncertain_links = links[order[logits[order] > _MIN_UNCERTAIN_LOGIT]]
            break
        best_per_cluster = order[np.unique(links[order, 0], return_index=True)[1]]
        accepted = best_per_cluster[logits[best_per_cluster] > thresholds[0]]
        probabilities = _compute_min_probabilities(labels, links[accepted], expit(logits[accepted]))
        confidences = np.minimum(confidences, probabilities)
        labels = label_components(int(labels.max()) + 1, links[accepted])[labels]
    return Clustering(labels, confidences, uncertain_links, compared_pairs)


def _compute_min_probabilities(
    labels: np.ndarray, links: np.ndarray, probabilities: np.ndarray
) -> np.ndarray:
    """Return each image's minimum over the `links` from its cluster to one that is no smaller."""
    sizes = np.bincount(labels)
    is_moved = sizes[links] <= sizes[links[:, ::-1]]
    minima = np.ones(len(sizes))
    np.minimum.at(minima, links[is_moved], np.column_stack([probabilities] * 2)[is_moved])
    return minima[labels]
