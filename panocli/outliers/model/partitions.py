"""Estimate whether a series has a majority panorama, by summing over its partitions.

The partitions are the cuts of the single-linkage dendrogram. A cluster's weight is the mean odds of
its spanning trees, times the Chinese restaurant process's prior for its size.
"""

from math import lgamma, log
from typing import NamedTuple

import numpy as np

from panocli.outliers.model.linkage import list_linkage_clusters
from panocli.outliers.model.posterior import to_link_logits
from panocli.outliers.model.prediction import SeriesPrediction
from panocli.status import SeriesComposition

_MIN_SECOND_PANORAMA_SIZE = 3  # beside a majority, two linked images are only outliers


class PartitionPosterior(NamedTuple):
    """The probability of a majority, and the fallback labels for the case that there is none."""

    majority_probability: float
    composition: SeriesComposition
    fallback_members: np.ndarray  # (n,) mask of the largest panorama
    fallback_probabilities: np.ndarray  # (n,) of being in that panorama


class _Cluster(NamedTuple):
    size: int
    log_weight: float
    members: np.ndarray  # (n,) mask


class _PartitionSet(NamedTuple):
    """A set of partitions of one subtree of the dendrogram."""

    total_log_weight: float
    best_log_weight: float
    best_clusters: list[_Cluster]  # of the most probable partition, without its singletons

    def add_unsplit(self, cluster: _Cluster) -> _PartitionSet:
        """Return this set, plus the partition that keeps the whole subtree as one `cluster`."""
        total_log_weight = float(np.logaddexp(self.total_log_weight, cluster.log_weight))
        if cluster.log_weight > self.best_log_weight:
            return _PartitionSet(total_log_weight, cluster.log_weight, [cluster])
        return self._replace(total_log_weight=total_log_weight)


def marginalize_over_majority(
    prediction: SeriesPrediction, min_panorama_size: int
) -> SeriesPrediction:
    """Mix a `prediction` that assumed a majority with the labels for there being none."""
    posterior = compute_partition_posterior(to_link_logits(prediction.distances), min_panorama_size)
    majority_probability = posterior.majority_probability
    confidence = prediction.confidence
    member_probabilities = (
        majority_probability * np.where(prediction.is_outlier, 1 - confidence, confidence)
        + (1 - majority_probability) * posterior.fallback_probabilities
    )
    is_outlier = (
        prediction.is_outlier if majority_probability > 0.5 else ~posterior.fallback_members
    )
    return prediction._replace(
        is_outlier=is_outlier,
        confidence=np.where(is_outlier, 1 - member_probabilities, member_probabilities),
        composition=posterior.composition,
    )


def compute_partition_posterior(
    link_logits: np.ndarray, min_panorama_size: int
) -> PartitionPosterior:
    """Weigh the partitions, given (n, n) `link_logits`. A majority has `min_panorama_size`."""
    image_count = len(link_logits)
    link_odds = np.exp(link_logits) * ~np.eye(image_count, dtype=bool)
    unrestricted, without_majority = _sum_partitions(link_logits, link_odds, min_panorama_size)
    majority_probability = 1 - np.exp(
        without_majority.total_log_weight - unrestricted.total_log_weight
    )
    fallback_members = max(
        without_majority.best_clusters,
        key=lambda cluster: (cluster.size, cluster.log_weight),
        default=_Cluster(0, 0, np.zeros(image_count, bool)),
    ).members

    if majority_probability > 0.5:
        panorama_count = sum(
            cluster.size >= _MIN_SECOND_PANORAMA_SIZE for cluster in unrestricted.best_clusters
        )
        composition = (
            SeriesComposition.MIXED if panorama_count > 1 else SeriesComposition.ONE_PANORAMA
        )
    elif fallback_members.any():
        composition = SeriesComposition.MIXED
    else:
        composition = SeriesComposition.NO_PANORAMA

    if fallback_members.any():
        member_odds = link_odds[:, fallback_members].sum(1)
    else:
        member_odds = link_odds.max(1) * (min_panorama_size > 2)
    return PartitionPosterior(
        float(majority_probability), composition, fallback_members, member_odds / (1 + member_odds)
    )


def _sum_partitions(
    link_logits: np.ndarray, link_odds: np.ndarray, min_panorama_size: int
) -> tuple[_PartitionSet, _PartitionSet]:
    """Return all cuts of the dendrogram, and those without a majority, by dynamic programming."""
    image_count = len(link_logits)
    roots = np.arange(image_count)  # the first image of each image's subtree so far
    singleton = _PartitionSet(0, 0, [])
    unrestricted = [singleton] * image_count  # both are indexed by root
    without_majority = [singleton] * image_count
    for members in sorted(list_linkage_clusters(-link_logits, 2), key=np.count_nonzero):
        log_weight = _compute_cluster_log_weight(link_odds[members][:, members])
        cluster = _Cluster(members.sum(), log_weight, members)
        children = np.unique(roots[members])
        root = roots[members] = children[0]
        unrestricted[root] = _combine_subtrees([unrestricted[child] for child in children])
        unrestricted[root] = unrestricted[root].add_unsplit(cluster)
        without_majority[root] = _combine_subtrees([without_majority[child] for child in children])
        if cluster.size < min_panorama_size:
            without_majority[root] = without_majority[root].add_unsplit(cluster)
    return unrestricted[0], without_majority[0]


def _combine_subtrees(subtrees: list[_PartitionSet]) -> _PartitionSet:
    """Return the Cartesian product of the partitions of disjoint `subtrees`."""
    return _PartitionSet(
        sum(subtree.total_log_weight for subtree in subtrees),
        sum(subtree.best_log_weight for subtree in subtrees),
        [cluster for subtree in subtrees for cluster in subtree.best_clusters],
    )


def _compute_cluster_log_weight(link_odds: np.ndarray) -> float:
    """Apply the matrix-tree theorem to a cluster's (size, size) `link_odds`, and add its prior."""
    size = len(link_odds)
    laplacian = np.diag(link_odds.sum(1)) - link_odds
    log_tree_sum = np.linalg.slogdet(laplacian[1:, 1:])[1]
    return float(log_tree_sum) - (size - 2) * log(size) + lgamma(size)
