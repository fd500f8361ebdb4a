"""Test which pairs the cascade requests from each refinement cue."""

import numpy as np

from panocli.cues.pairs import get_pair_indices
from panocli.outliers.config.schema import Config
from panocli.outliers.methods import load_fusion
from panocli.outliers.model.cascade import run_cascade
from panocli.outliers.model.constraints import SeriesConstraints
from panocli.outliers.model.fitted import FittedMethod

# 0, 1 and 2 are a chain; 3 may adjoin 2 or, less likely, 0; and 4 is unrelated.
DISTANCES = {(0, 1): 1e-4, (1, 2): 1e-4, (2, 3): 0.8, (0, 3): 0.9}


class PassThroughMethod(FittedMethod):
    """A method whose fused distance is the first feature of the first cue."""

    def compute_cue_term(self, cue_name, pair_features):
        return pair_features[:, 0]

    def fuse_cue_terms(self, cue_terms):
        return cue_terms[0]


def get_requested_pairs(refinement_cue_name):
    pairs = list(zip(*get_pair_indices(5), strict=True))
    requested_pairs = {}

    def get_features(cue_name, pair_mask):
        requested_pairs[cue_name] = {pairs[index] for index in np.flatnonzero(pair_mask)}
        return np.array([[DISTANCES.get(pair, 0.999)] for pair in pairs])

    method = PassThroughMethod(load_fusion(Config()), 0.985)
    constraints = SeriesConstraints(np.zeros(5, bool), np.arange(5), 3)
    prediction = run_cascade(method, constraints, get_features, ["scene"], [refinement_cue_name])
    assert prediction.is_outlier.tolist() == [False, False, False, True, True]
    return requested_pairs[refinement_cue_name]


def test_cascade_pairs_uncertain_image_with_every_other_for_palette():
    assert get_requested_pairs("palette") == {(0, 3), (1, 3), (2, 3), (3, 4)}


def test_cascade_requests_possible_and_competing_links_for_gap():
    assert get_requested_pairs("gap") == {(2, 3), (0, 3), (0, 1), (1, 2)}


def test_cascade_pairs_uncertain_outlier_with_nearest_member_for_content():
    assert get_requested_pairs("content") == {(2, 3)}
