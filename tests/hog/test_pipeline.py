"""Compare every kind, scale and option with the reference implementation."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from skimage import data
from skimage.feature import hog

from panocli.hog import window_plan
from panocli.hog.dense import dense_hog
from panocli.hog.kinds import Ghog, Ohog, Phog, Shog
from panocli.hog.multiscale import multiscale_hog
from panocli.hog.options import Options
from panocli.hog.pipeline import compute_descriptors, iter_descriptor_strips
from tests.hog import reference

KINDS = ["shog", "phog", "ohog", "ghog"]
NORMS = ["l2", "l1", "l1-sqrt", "l2-hys"]
assert_close = partial(assert_allclose, rtol=1e-4, atol=1e-6)


def generate_noise(*shape, levels=256, seed=0):
    return np.random.default_rng(seed).integers(levels, size=shape, dtype=np.uint8)


def create_pair_strategy(minimum, maximum):
    return st.tuples(st.integers(minimum, maximum), st.integers(minimum, maximum))


def flatten_grids(grids):
    """Concatenate (rows, columns, n) `grids` into one (windows, n) array."""
    return np.concatenate([np.concatenate(grid) for grid in grids])


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("kind", KINDS)
def test_multiscale_hog_matches_reference_for_every_kind_and_norm(kind, norm):
    image = generate_noise(31, 38)
    votes = reference.compute_votes(image)
    compute_descriptor = partial(reference.DESCRIPTOR_FUNCTIONS[kind], norm=norm)
    # 2 * 1.2 ** k rounds to 2, 2, 3, 3, 4, 5, 6, 7, 9; a window of 4 * 9 does not fit.
    scales = [
        reference.describe_windows(votes, compute_descriptor, (unit, unit)) for unit in range(2, 8)
    ]
    descriptors, boxes = multiscale_hog(image, kind, unit=2, norm=norm)
    assert_close(descriptors, flatten_grids(grid for grid, _ in scales))
    assert_array_equal(boxes, flatten_grids(grid for _, grid in scales))


@settings(max_examples=120, deadline=None, derandomize=True, database=None)
@given(
    kind=st.sampled_from(KINDS),
    unit=create_pair_strategy(1, 4),
    cell_counts=create_pair_strategy(2, 4),
    cell=create_pair_strategy(1, 2),
    step=create_pair_strategy(1, 3),
    margin=create_pair_strategy(0, 9),
    channels=st.sampled_from([(), (1,), (3,)]),
    levels=st.sampled_from([2, 5, 256]),  # few levels put most gradients on bin boundaries
    bins=st.integers(1, 19),
    signed=st.booleans(),
    gradient=st.sampled_from(["central", "forward"]),
    norm=st.sampled_from(NORMS),
)
def test_dense_hog_matches_reference_for_any_options(
    kind, unit, cell_counts, cell, step, margin, channels, levels, bins, signed, gradient, norm
):
    window = np.multiply(cell_counts, cell).tolist()
    image = generate_noise(*np.multiply(unit, window) + margin, *channels, levels=levels)
    vote_options = {"bins": bins, "signed": signed, "gradient": gradient}
    compute_descriptor = partial(reference.DESCRIPTOR_FUNCTIONS[kind], cell=cell, norm=norm)
    expected, _ = reference.describe_windows(
        reference.compute_votes(image, **vote_options), compute_descriptor, unit, window, step
    )
    actual = dense_hog(
        image, kind, unit=unit, window=window, step=step, cell=cell, norm=norm, **vote_options
    )
    assert actual.dtype == np.float32
    assert_close(actual, expected)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (2, 2, 3), (3, 1100), (2, 8300)])
@pytest.mark.parametrize("gradient", ["central", "forward"])
def test_dense_hog_matches_reference_on_thin_images(shape, gradient):
    image = generate_noise(*shape)
    votes = reference.compute_votes(image, gradient=gradient)
    expected, _ = reference.describe_windows(votes, reference.compute_shog, (1, 1), (1, 1))
    assert_close(dense_hog(image, "shog", unit=1, window=1, gradient=gradient), expected)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "uint16", "int64", "bool"])
@pytest.mark.parametrize("channels", [(), (3,)])
def test_dense_hog_matches_reference_for_other_dtypes(dtype, channels):
    values = np.random.default_rng(1).normal(size=(20, 23, *channels))
    image = (values if dtype.startswith("float") else (values > 0) * values * 9000).astype(dtype)
    expected, _ = reference.describe_windows(
        reference.compute_votes(image), reference.compute_ohog, (3, 3)
    )
    assert_close(dense_hog(image, unit=3), expected)


def test_nested_ghog_matches_reference_with_overlapping_and_separated_cells():
    inner_kind = Ghog([Phog(norm="l1-sqrt"), Ohog(cell=2, spacing=(1, 2), block=(3, 1), norm="l1")])
    kind = Ghog([Shog(cell=(2, 1), spacing=(1, 5)), inner_kind, "ohog"])

    def compute_descriptor(votes, unit):
        return reference.combine_parts(
            reference.compute_shog(votes, unit, cell=(2, 1), spacing=(1, 5)),
            reference.combine_parts(
                reference.compute_phog(votes, unit, norm="l1-sqrt"),
                reference.compute_ohog(votes, unit, (2, 2), (1, 2), (3, 1), "l1"),
            ),
            reference.compute_ohog(votes, unit),
        )

    image = generate_noise(25, 30)
    expected, _ = reference.describe_windows(
        reference.compute_votes(image), compute_descriptor, (3, 3), (6, 6)
    )
    actual = dense_hog(image, kind, unit=3, window=6)
    assert_close(actual, expected)
    assert_close(actual.sum(axis=2), 1)


def test_kind_names_joined_by_plus_equal_ghog():
    image = generate_noise(50, 50)
    parts = Ghog([Shog(norm="l1-sqrt"), Ohog(norm="l1-sqrt")])
    assert_array_equal(dense_hog(image, "shog+ohog", norm="l1-sqrt"), dense_hog(image, parts))


def test_strips_match_reference_for_anisotropic_units_and_steps(monkeypatch):
    monkeypatch.setattr(window_plan, "STRIP_BYTES", 10_000)
    image = generate_noise(60, 47, 1)
    step = (2, 3)
    plan = window_plan.WindowPlan((60, 47), Options("ghog", unit=(3, 2), step=step, factor=2))
    assert len(plan.strips) > len(plan.scales)
    votes = reference.compute_votes(image)
    scales = [
        reference.describe_windows(votes, reference.compute_ghog, (3 * k, 2 * k), step=step)
        for k in (1, 2, 4)
    ]
    expected = flatten_grids(grid for grid, _ in scales)
    assert_close(compute_descriptors(image, plan, plan.prepare_output(plan.shape)), expected)
    assert_close(flatten_grids(iter_descriptor_strips(image, plan)), expected)
    boxes = flatten_grids(grid for _, grid in scales)
    assert_array_equal(plan.compute_boxes(), boxes)


@pytest.mark.parametrize(("kind", "length"), list(zip(KINDS, [128, 168, 288, 456], strict=True)))
def test_dense_hog_has_published_descriptor_lengths(kind, length):
    assert dense_hog(generate_noise(500, 1000), kind).shape == (47, 97, length)


def test_dense_hog_is_precise_in_far_corner_of_fifty_megapixels():
    image = np.tile(generate_noise(600, 840), (10, 10))
    image[-60:, -60:] = 7
    image[-25, -25] = 8  # the smallest possible gradient, after the sum of all the others
    corner = image[-81:, -81:]  # one more row and column than is described, for the gradients
    votes = reference.compute_votes(corner)[1:, 1:]
    expected, _ = reference.describe_windows(votes, reference.compute_ohog, (10, 10), step=(4, 4))
    actual = dense_hog(image, step=4)[-2:, -2:]
    assert_close(actual, expected)
    assert_array_equal(actual == 0, expected == 0)


@pytest.mark.parametrize(
    ("norm", "scikit_norm"),
    [("l2", "L2"), ("l1", "L1"), ("l1-sqrt", "L1-sqrt"), ("l2-hys", "L2-Hys")],
)
@pytest.mark.parametrize("block", [1, 2])
@pytest.mark.parametrize("bins", [8, 9])
@pytest.mark.parametrize("colour", [False, True])
def test_unsigned_ohog_blocks_match_scikit_image(norm, scikit_norm, block, bins, colour):
    image = (data.chelsea() if colour else data.camera())[100:203, 150:260]
    expected = hog(
        image.astype(float),
        bins,
        (8, 6),
        (block, block),
        scikit_norm,
        feature_vector=False,
        channel_axis=2 if colour else None,
    )
    kind = Ohog(block=block, norm=norm)
    actual = dense_hog(image, kind, unit=(8, 6), window=block, bins=bins, signed=False)
    assert_allclose(actual, expected.reshape(actual.shape), atol=1e-4)
