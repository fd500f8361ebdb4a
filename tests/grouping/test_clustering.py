"""Test the merging of clusters, on synthetic pair features."""

from itertools import combinations

import numpy as np
import pytest
from scipy.special import expit

from panocli.grouping.clustering import merge_clusters
from panocli.grouping.graphs import split_indices_by_label
from panocli.grouping.image_records import ImageTable
from panocli.grouping.merge_features import estimate_name_order_reliability
from panocli.grouping.pair_model import GroupingModel, load_bundled_model
from panocli.networks.perceptron import Linear
from tests.grouping.synthetic_pairs import create_compared_pairs

UNRELATED = {"texture_energy": 0.7, "content_distance": 0.6, "gap_odds": -5}
SIMILAR = {"texture_energy": 0.7, "content_distance": 0.25, "scene_place": 12, "gap_odds": 6}
OVERLAPPING = SIMILAR | {
    "inlier_count": 100,
    "inlier_fraction": 0.9,
    "overlap": 0.4,
    "inlier_coverage": 0.6,
    "correlation": 0.9,
}
# The input columns of the stub classifiers.
OVERLAP_INPUT = 4
BEST_PAIR_LOGIT_INPUT = 0
SMALLER_LOG_SIZE_INPUT = 3


def create_images(image_count, **fields):
    """Return a table of distinct images without metadata, except for `fields`."""
    images = ImageTable(
        global_descriptors=np.empty((image_count, 0)),
        thumbnails=np.empty((image_count, 0)),
        checksums=np.arange(image_count),
        capture_times=np.full(image_count, np.nan),
        equipment_ids=np.full((image_count, 3), -1),
    )
    return images._replace(**{name: np.array(values) for name, values in fields.items()})


def merge_by_logits(image_count, logits_by_pair, size_weight=0):
    """Merge with a stub: a link's logit is its best pair's + `size_weight` * log(smaller size)."""
    pair_weights, merge_weights = (np.zeros_like(weights) for weights, _ in load_bundled_model())
    pair_weights[OVERLAP_INPUT] = 1
    merge_weights[BEST_PAIR_LOGIT_INPUT] = 1
    merge_weights[SMALLER_LOG_SIZE_INPUT] = size_weight
    model = GroupingModel(Linear(pair_weights, 0), Linear(merge_weights, 0))
    compared_pairs = create_compared_pairs(
        {pair: {"overlap": logit} for pair, logit in logits_by_pair.items()}
    )
    return merge_clusters(create_images(image_count), compared_pairs, model)


def list_clusters(clustering):
    return sorted(members.tolist() for members in split_indices_by_label(clustering.labels))


def compute_merge_probability(images, features_by_pair):
    """Return the bundled model's probability that the last image belongs with the first."""
    labels, confidences, *_ = merge_clusters(images, create_compared_pairs(features_by_pair))
    return confidences[-1] if labels[0] == labels[-1] else 1 - confidences[-1]


def test_merge_clusters_leaves_uncompared_images_single():
    clustering = merge_by_logits(3, {})
    assert list_clusters(clustering) == [[0], [1], [2]]
    assert clustering.confidences.tolist() == [1, 1, 1]


def test_merge_clusters_accepts_only_positive_logits():
    clustering = merge_by_logits(6, {(0, 1): 9, (1, 2): 0.1, (2, 3): 0, (4, 5): -0.1})
    assert list_clusters(clustering) == [[0, 1, 2], [3], [4], [5]]


def test_merge_clusters_scores_a_weak_link_after_the_strong_ones():
    clustering = merge_by_logits(4, {(0, 1): 9, (2, 3): 5, (1, 2): 0.5}, size_weight=-2)
    assert list_clusters(clustering) == [[0, 1], [2, 3]]


def test_merge_clusters_does_not_connect_two_clusters_through_one_image():
    logits_by_pair = {(0, 1): 9, (2, 3): 9, (1, 4): 2.5, (2, 4): 3}
    clustering = merge_by_logits(5, logits_by_pair, size_weight=-5)
    assert list_clusters(clustering) == [[0, 1], [2, 3, 4]]


def test_merge_clusters_lowers_only_the_smaller_clusters_confidence():
    clustering = merge_by_logits(3, {(0, 1): 9, (1, 2): 0.5})
    assert clustering.confidences == pytest.approx(expit([9, 9, 0.5]))


def test_merge_clusters_discounts_confidence_by_the_strongest_rejected_merge():
    clustering = merge_by_logits(4, {(0, 1): 3, (2, 3): 9, (1, 2): -1, (0, 3): -4})
    assert clustering.confidences == pytest.approx(expit([3, 3, 9, 9]) * expit(1))


def test_merge_clusters_lists_narrowly_rejected_links_by_descending_logit():
    clustering = merge_by_logits(6, {(0, 1): -2, (2, 3): -1, (4, 5): -4})
    assert clustering.uncertain_links.tolist() == [[2, 3], [0, 1]]


def test_bundled_model_merges_overlapping_images_and_separates_unrelated_ones():
    features_by_pair = dict.fromkeys(combinations(range(6), 2), UNRELATED)
    features_by_pair |= dict.fromkeys([(0, 2), (2, 4), (1, 5)], OVERLAPPING)
    clustering = merge_clusters(create_images(6), create_compared_pairs(features_by_pair))
    assert list_clusters(clustering) == [[0, 2, 4], [1, 5], [3]]
    assert clustering.confidences.min() > 0.9


def test_bundled_model_merges_duplicates_whatever_their_features():
    images = create_images(2, checksums=[7, 7])
    assert compute_merge_probability(images, {(0, 1): UNRELATED}) > 0.99


def test_bundled_model_favours_a_short_time_gap():
    short_gap_probability, long_gap_probability = (
        compute_merge_probability(create_images(2, capture_times=[0.0, gap]), {(0, 1): SIMILAR})
        for gap in (3, 3000)
    )
    assert short_gap_probability > long_gap_probability


def test_bundled_model_favours_the_same_camera():
    same_camera_probability, other_camera_probability = (
        compute_merge_probability(
            create_images(2, equipment_ids=[[1, 2, -1], [1, camera_id, -1]]), {(0, 1): SIMILAR}
        )
        for camera_id in (2, 3)
    )
    assert same_camera_probability > other_camera_probability


def test_name_order_reliability_is_high_only_if_clusters_are_consecutive():
    labels = np.arange(60) // 4
    assert estimate_name_order_reliability(labels) > 0.95
    assert estimate_name_order_reliability(np.random.default_rng(0).permutation(labels)) < 0.15
