"""Test that a change of units is detected, and a change in the outliers is not taken for one."""

import numpy as np
import pytest

from panocli.cues.pairs import get_pair_indices
from panocli.outliers.model.matrix_calibration import KNOT_QUANTILES, MatrixCalibration


def generate_distances(seed, series_count, outlier_counts=(0, 1, 2), outlier_scale=1):
    """Return (series_count, 10, 1) distances between the positions of five images."""
    rng = np.random.default_rng(seed)
    first, second = get_pair_indices(5)
    is_outlier = np.arange(5) < rng.choice(outlier_counts, (series_count, 1))
    positions = rng.normal(0, 0.02, (series_count, 5, 2))
    positions += is_outlier[..., None] * outlier_scale * rng.uniform(1, 5, positions.shape)
    return np.linalg.norm(positions[:, first] - positions[:, second], axis=2, keepdims=True)


def create_calibration(values, weight=1):
    knots = np.unique(np.quantile(values, KNOT_QUANTILES, method="nearest"))
    return MatrixCalibration([knots.tolist()], [np.linspace(weight, -weight, len(knots)).tolist()])


@pytest.mark.parametrize("factor", [0.001, 0.1, 3.28, 60, 1000])
@pytest.mark.parametrize(
    "transform",
    [
        lambda distances: distances,
        lambda distances: 1.0 * (distances > 0.5),
        lambda distances: np.exp(-distances),
        np.negative,
    ],
    ids=["distance", "binary", "similarity", "negative"],
)
def test_describe_scale_mismatch_reports_rescaled_values(transform, factor):
    calibration = create_calibration(transform(generate_distances(0, 100)))
    values = transform(generate_distances(1, 100))
    assert calibration.describe_scale_mismatch(values) is None
    assert "at calibration" in calibration.describe_scale_mismatch(factor * values)


@pytest.mark.parametrize("series_count", [1, 5, 300])
@pytest.mark.parametrize(
    "options", [{}, {"outlier_counts": [0]}, {"outlier_counts": [2]}, {"outlier_scale": 100}]
)
def test_describe_scale_mismatch_accepts_other_outlier_distributions(series_count, options):
    calibration = create_calibration(generate_distances(0, 100))
    assert (
        calibration.describe_scale_mismatch(generate_distances(1, series_count, **options)) is None
    )


def test_describe_scale_mismatch_ignores_unmeasured_values_and_zero_weights():
    values = generate_distances(0, 100)
    assert create_calibration(values).describe_scale_mismatch(values * np.nan) is None
    assert create_calibration(values, weight=0).describe_scale_mismatch(values * 1000) is None
