"""Add the pair values of user-supplied matrices to the link logits."""

from collections.abc import Mapping, Sequence

import numpy as np

from panocli.errors import InputError
from panocli.outliers.config.schema import Config
from panocli.outliers.formats.user_matrices import UserMatrix
from panocli.outliers.methods import load_fusion
from panocli.outliers.model.matrix_calibration import MatrixCalibration
from panocli.outliers.series import Series


def get_matrix_calibrations(config: Config) -> dict[str, MatrixCalibration]:
    """Return the calibration of each matrix that `config` needs, by file stem."""
    return load_fusion(config).matrix_calibrations if config.method == "fitted" else {}


def add_logit_offsets(
    all_series: Sequence[Series], matrices: Sequence[UserMatrix], config: Config
) -> list[Series]:
    """Return `all_series` with `logit_offsets` from `matrices`.

    Raise `InputError` unless `matrices` are exactly those that `config` was calibrated with.
    """
    calibrations = get_matrix_calibrations(config)
    _check_matrices(matrices, calibrations, config)

    def add_offsets(series: Series) -> Series:
        offsets = [
            calibrations[matrix.name].compute_logit_offsets(matrix.compute_pair_distances(series))
            for matrix in matrices
        ]
        return series._replace(logit_offsets=tuple(np.sum(offsets, axis=0).round(4).tolist()))

    return [
        add_offsets(series) if matrices and series.has_valid_length else series
        for series in all_series
    ]


def _check_matrices(
    matrices: Sequence[UserMatrix], calibrations: Mapping[str, MatrixCalibration], config: Config
) -> None:
    if missing_names := calibrations.keys() - {matrix.name for matrix in matrices}:
        name = min(missing_names)
        raise InputError(
            f"{config.fitted.model} was calibrated with the matrix {name}: give {name}.npy "
            "for this data too, with --matrix or as an argument of `panocli cluster`"
        )
    for matrix in matrices:
        calibration = calibrations.get(matrix.name)
        value_count = 1 if matrix.holds_distances else 2
        if calibration is None or len(calibration.knots) != value_count:
            matrix_type = "distances" if matrix.holds_distances else "embeddings"
            raise InputError(
                f"{matrix.path}: the config was not calibrated with {matrix_type} named "
                f"{matrix.name}. Fit it on labelled series, and then use --config my.yaml:\n"
                f"  panocli calibrate DATA TRUTH --matrix {matrix.name}.npy --out my.yaml"
            )
        if mismatch := calibration.describe_scale_mismatch(matrix.sample_pair_distances()):
            raise InputError(
                f"{matrix.path}: is on another scale than {config.fitted.model} was calibrated "
                f"on: {mismatch}. Convert it to the units of the calibration, or run "
                f"`panocli calibrate` again with {matrix.name}.npy in the new units."
            )
