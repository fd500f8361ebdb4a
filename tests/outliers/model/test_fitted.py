"""Test the fitted method, on synthetic distances and through `find_extras`."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from panocli import InputError, find_extras, load_config
from panocli.cues import scene as scene_cue
from panocli.cues.pairs import get_pair_indices, to_square_matrix
from panocli.outliers.config.schema import Config
from panocli.outliers.methods import load_fusion, load_method
from panocli.outliers.model.fitted import FittedMethod
from panocli.outliers.model.prediction import SeriesPrediction
from tests.helpers import SAMPLE_OUTLIERS, load_sample_series

PRESETS = ["fast", "default", "contest-2011"]
MEMBERS = load_sample_series(7)
OUTLIER = load_sample_series(5)[2]


@given(st.integers(0, 10**6), st.sampled_from([3, 4, 5, 8, 9, 30]))
def test_label_images_is_permutation_equivariant_and_keeps_min_size(seed, image_count):
    rng = np.random.default_rng(seed)
    method = load_method(Config())
    min_panorama_size = image_count // 2 + 1
    pair_distances = rng.choice([0.01, 0.4, 0.9, 0.999], image_count * (image_count - 1) // 2)
    distances = to_square_matrix(pair_distances, image_count)
    permutation = rng.permutation(image_count)

    original = method.label_images(distances, min_panorama_size)
    permuted = method.label_images(distances[np.ix_(permutation, permutation)], min_panorama_size)

    assert (~original.is_outlier).sum() >= min_panorama_size
    assert np.array_equal(original.is_outlier[permutation], permuted.is_outlier)
    assert np.allclose(original.confidence[permutation], permuted.confidence, atol=1e-5)


@pytest.mark.parametrize("image_count", [12, 100])
def test_label_images_keeps_long_chain_together(image_count):
    is_member = np.arange(image_count) < image_count * 3 // 4
    distances = np.where(np.outer(is_member, is_member), 0.7, 0.98)
    indices = np.arange(is_member.sum() - 1)
    distances[indices, indices + 1] = distances[indices + 1, indices] = 0.001
    np.fill_diagonal(distances, 0)
    prediction = load_method(Config()).label_images(distances, image_count // 2 + 1)
    assert np.array_equal(prediction.is_outlier, ~is_member)


def test_hubness_correction_discounts_similarity_to_repeated_view():
    # The last image is an outlier that slightly resembles twenty of the others.
    link_logits = np.full((41, 41), 11.0)
    link_logits[40] = link_logits[:, 40] = np.where(np.arange(41) < 20, 1, -6)
    identity_classifier = SimpleNamespace(compute_logits_from_projection=lambda logits: logits)
    method = FittedMethod(replace(load_fusion(Config()), link_classifier=identity_classifier), 0.99)
    distances = to_square_matrix(method.fuse_cue_terms([link_logits[get_pair_indices(41)]]), 41)
    assert method.label_images(distances, 21).is_outlier.tolist() == [False] * 40 + [True]


def test_select_uncertain_pairs_takes_only_nearest_neighbours_in_long_series():
    distances = to_square_matrix(np.random.default_rng(0).uniform(0.6, 1, 4950), 100)
    prediction = SeriesPrediction(np.zeros(100, bool), np.full(100, 0.6), distances)
    pair_mask = load_method(Config()).select_uncertain_pairs(prediction)
    nearest_indices = np.argsort(distances)[:, 1]
    assert pair_mask.sum() <= 1200
    assert to_square_matrix(pair_mask, 100)[np.arange(100), nearest_indices].all()


def test_scene_features_discount_join_to_occupied_side():
    def compute_join_score(competitor_margin):
        """Score image 2 on the right of 0, where 1 joins 0 on the side that the margin gives."""
        pair_features = [
            [0, 0, 16, 0, 0, competitor_margin],
            [0, 0, 8, 0, 0, 9],
            [0, 0, 0, 0, 0, 1],
        ]
        return scene_cue.CUE.compute_fusion_features(np.array(pair_features, float))[1, 6]

    assert compute_join_score(-16) == pytest.approx(8, abs=0.01)
    assert compute_join_score(16) < 0


@pytest.mark.parametrize("config", PRESETS)
def test_find_extras_gives_copies_one_label(config):
    is_outlier = find_extras([OUTLIER, *load_sample_series(11), OUTLIER], config=config).extra
    assert is_outlier[0]
    assert is_outlier[-1]
    assert not find_extras([OUTLIER] * 5, config=config).extra.any()


@pytest.mark.parametrize("config", PRESETS)
def test_find_extras_never_links_blank_images(config):
    blank = np.zeros((300, 300, 3), np.uint8)
    labels = find_extras([blank, *MEMBERS[:1] * 3, blank], config=config)
    assert labels.extra.tolist() == [True, False, False, False, True]
    labels = find_extras([blank] * 5, config=config)
    assert not labels.extra.any()
    assert (labels.confidence < 0.9).all()


def test_find_extras_labels_near_copies_as_members():
    near_copies = [(OUTLIER * gain).astype(np.uint8) for gain in (1, 0.97, 0.94)]
    labels = find_extras([*near_copies, MEMBERS[0], load_sample_series(11)[0]])
    assert labels.extra.tolist() == [False, False, False, True, True]


def test_find_extras_has_low_confidence_on_unrelated_images():
    labels = find_extras([load_sample_series(number)[0] for number in (6, 7, 10, 11)] + [OUTLIER])
    assert labels.extra.sum() <= 2
    assert labels.confidence.min() < 0.9


def test_find_extras_respects_min_panorama_size():
    assert {"2_4.jpg", "2_5.jpg"} <= SAMPLE_OUTLIERS
    config = load_config(None, {"least_panorama": 4})
    assert find_extras(load_sample_series(2), config=config).extra.sum() == 1


@pytest.mark.parametrize(
    "images",
    [MEMBERS[:2], [np.zeros((9, 9, 3))] * 3, [np.zeros(9, "u1")] * 3],
    ids=["too-few", "float", "one-dimensional"],
)
def test_find_extras_rejects_invalid_arrays(images):
    with pytest.raises(InputError):
        find_extras(images)
