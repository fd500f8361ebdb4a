"""Measure the effect of a user matrix: calibrate on 300 series, and test on the next 1700.

Usage: user_matrix.py DATA SCRATCH

DATA holds 2000 series of five and their truth.txt, as `panocli make-series --count 2000` writes.
"""

import logging
import sys
from pathlib import Path

import numpy as np

from panocli import calibrate, cluster, list_pictures, run_all
from panocli.outliers.series import ImagePrediction

CALIBRATION_SERIES = "1-300"
TEST_SERIES = "301-2000"
TEST_ROWS = slice(5 * 300, 5 * 2000)
NOISE_LEVELS = 0.3, 0.5, 1  # standard deviations
LINKAGE_THRESHOLDS = 0.1, 0.2, 0.3, 0.5


def create_matrices(is_outlier: np.ndarray) -> dict[str, np.ndarray]:
    """Return distance matrices of varying quality, given (series_count, 5) labels."""
    true_distances = (is_outlier[:, :, None] | is_outlier[:, None]).astype(float)
    noise = np.random.default_rng(0).normal(size=true_distances.shape)
    return {"truth": true_distances, "noise": noise} | {
        f"truth with noise of {level}": true_distances + level * noise for level in NOISE_LEVELS
    }


def main(data: Path, scratch_directory: Path) -> None:
    scratch_directory.mkdir(parents=True, exist_ok=True)
    truth_path = data / "truth.txt"
    matrix_path = scratch_directory / "user.npy"
    config_path = scratch_directory / "calibrated.yaml"
    work_directory = scratch_directory / "work"
    outlier_names = set(truth_path.read_text().split())
    is_outlier = np.reshape([row.image in outlier_names for row in list_pictures(data)], (-1, 5))

    def compute_error_rate(predictions: list[ImagePrediction]) -> float:
        return float(np.mean([row.extra != (row.image in outlier_names) for row in predictions]))

    baseline_run = run_all(data, series=TEST_SERIES, work=work_directory)
    print(f"without: {compute_error_rate(baseline_run.verdicts):.2%}")
    options = {"matrix": matrix_path, "work": work_directory}
    for name, matrix in create_matrices(is_outlier).items():
        np.save(matrix_path, matrix)
        calibrate(data, truth_path, config_path, series=CALIBRATION_SERIES, **options)
        fused_run = run_all(data, config=config_path, series=TEST_SERIES, **options)
        matrix_only_runs = (
            cluster([matrix_path], data=data, threshold=threshold)
            for threshold in LINKAGE_THRESHOLDS
        )
        min_error_rate = min(
            compute_error_rate(run.verdicts[TEST_ROWS]) for run in matrix_only_runs
        )
        print(
            f"{name}: {compute_error_rate(fused_run.verdicts):.2%} with panocli's cues, "
            f"at best {min_error_rate:.2%} alone",
            flush=True,
        )


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    main(*map(Path, sys.argv[1:]))
