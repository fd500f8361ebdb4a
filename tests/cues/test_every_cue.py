"""Test the properties that the distance matrix of every cue must have."""

import numpy as np
import pytest

from panocli import distances
from panocli.cues.registry import CUES
from tests.cues.helpers import FOREST, STREET


@pytest.mark.parametrize("cue_name", CUES)
def test_distance_matrix_is_valid_and_permutation_equivariant(cue_name):
    degenerate_images = [np.zeros((1, 1), np.uint8), np.full((40, 900, 3), 255, np.uint8)]
    images = [FOREST[:, :200], FOREST[:, 100:], STREET, *degenerate_images]
    matrix = distances(images, cue_name)
    assert matrix.dtype == np.float32
    assert (matrix >= 0).all()
    assert (matrix <= 1).all()
    assert np.array_equal(matrix, matrix.T)
    assert not matrix.diagonal().any()
    assert matrix[0, 1] < min(matrix[0, 2], matrix[1, 2])

    order = [3, 1, 4, 0, 2]
    permuted_matrix = distances([images[index] for index in order], cue_name)
    assert np.array_equal(permuted_matrix, matrix[np.ix_(order, order)])
