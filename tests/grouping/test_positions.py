import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from panocli.grouping.positions import compute_positions
from tests.grouping.synthetic_pairs import create_compared_pairs


def order_panorama(image_count, alignments):
    """Return the positions for {(source, target): (dx, dy, rotation, inlier_count)}."""
    names = "dx", "dy", "rotation", "inlier_count"
    features_by_pair = {
        pair: dict(zip(names, values, strict=True), correlation=0.9)
        for pair, values in alignments.items()
    }
    labels = np.zeros(image_count, int)
    return compute_positions(labels, create_compared_pairs(features_by_pair)).tolist()


@given(st.integers(0, 10_000), st.integers(1, 4), st.integers(2, 6))
def test_compute_positions_numbers_a_jittered_grid_row_by_row(seed, row_count, column_count):
    rng = np.random.default_rng(seed)
    cells = rng.permutation(row_count * column_count)
    centres = np.column_stack(np.divmod(cells, column_count)[::-1]) * 0.6
    centres += rng.uniform(-0.08, 0.08, centres.shape)
    alignments = {
        (source, target): (*(centres[target] - centres[source]), 0, rng.integers(20, 200))
        for source in range(len(cells))
        for target in range(source)
        if abs(centres[target] - centres[source]).max() < 0.9
    }
    assert order_panorama(len(cells), alignments) == (cells + 1).tolist()


@pytest.mark.parametrize("dy", [0, 0.25, -0.25])
def test_compute_positions_opens_a_drifting_circle_at_its_weakest_link(dy):
    alignments = {
        (index, (index + 1) % 6): (0.7, dy, 0, 15 if index == 3 else 90) for index in range(6)
    }
    assert order_panorama(6, alignments) == [3, 4, 5, 6, 1, 2]


def test_compute_positions_takes_the_orientation_of_most_images():
    alignments = {(0, 1): (0, 0.6, np.pi / 2, 50), (1, 2): (0.6, 0, 0, 50)}
    assert order_panorama(3, alignments) == [1, 2, 3]
