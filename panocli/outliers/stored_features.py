"""Serve the pair features of cue matrix files to the pipeline, in place of images."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from panocli.cues.registry import CUES
from panocli.errors import InputError
from panocli.io.files import StrPath
from panocli.io.image_names import get_natural_sort_key
from panocli.io.work_directory import CACHE_FILE_NAME
from panocli.outliers.formats.cue_matrices import CueMatrix
from panocli.outliers.series import DecodeResult, Series


class StoredFeatureSource(NamedTuple):
    """The `FeatureSource` for one series of a set of matrices."""

    matrices_by_cue: Mapping[str, CueMatrix]
    series_name: str
    decode_result: DecodeResult

    def decode_images(self) -> DecodeResult:
        return self.decode_result

    def compute_pair_features(self, cue_name: str, pair_mask: np.ndarray) -> np.ndarray:
        """Read the features of `cue_name`; raise `InputError` if a pair of `pair_mask` is NaN."""
        matrix = self.matrices_by_cue[cue_name]
        features = matrix.read_pair_features(self.series_name)
        if np.isnan(features[pair_mask, 0]).any():
            path = Path(matrix.path)
            has_cache = (path.parent / CACHE_FILE_NAME).exists()
            work_option = f" --work {path.parent}" if has_cache else ""
            raise InputError(
                f"{path}: series {self.series_name} needs a pair that run-all skipped. "
                "Give the same --config as that run, or measure every pair: "
                f"panocli {CUES[cue_name].command} DATA --out {path}{work_option}"
            )
        return features


def open_cue_matrices(paths: Sequence[StrPath]) -> dict[str, CueMatrix]:
    """Open `paths` by cue name. They must hold different cues of the same series."""
    if not paths:
        raise InputError(
            "cluster needs a matrix from a cue command, or else exactly one matrix of your own"
        )
    matrices = [CueMatrix(path) for path in paths]
    matrices_by_cue: dict[str, CueMatrix] = {}
    for matrix in matrices:
        if duplicate := matrices_by_cue.get(matrix.cue_name):
            raise _create_mismatch_error(duplicate, matrix, f"both hold the cue {matrix.cue_name}")
        if unshared_names := matrix.rows.keys() ^ matrices[0].rows.keys():
            name = min(unshared_names, key=get_natural_sort_key)
            raise _create_mismatch_error(matrices[0], matrix, f"only one has series {name}")
        matrices_by_cue[matrix.cue_name] = matrix
    return matrices_by_cue


def list_stored_series(matrices: Sequence[CueMatrix]) -> list[tuple[Series, DecodeResult]]:
    """Return the series that `matrices` describe, in natural order."""
    names = sorted(matrices[0].rows, key=get_natural_sort_key)
    return [_merge_series_records(name, matrices) for name in names]


def _merge_series_records(name: str, matrices: Sequence[CueMatrix]) -> tuple[Series, DecodeResult]:
    """Merge the records of one series. An image is readable only if it was so for every cue."""
    first_matrix, *other_matrices = matrices
    series, (statuses, checksums, view_indices, _), *_ = first_matrix.rows[name]
    statuses = list(statuses)
    for matrix in other_matrices:
        other_series, other_result, *_ = matrix.rows[name]
        if other_series.images != series.images:
            raise _create_mismatch_error(first_matrix, matrix, f"series {name} has other files")
        if other_series.assume_majority and not series.assume_majority:
            series = other_series
        if len(set(other_result.view_indices)) < len(set(view_indices)):
            view_indices = other_result.view_indices
        for index, status in enumerate(other_result.statuses):
            if not status.is_readable:
                statuses[index] = status
            elif statuses[index].is_readable and other_result.checksums[index] != checksums[index]:
                reason = f"{series.images[index]} has different pixels"
                raise _create_mismatch_error(first_matrix, matrix, reason)
    return series, DecodeResult(statuses, checksums, view_indices)


def _create_mismatch_error(first: CueMatrix, second: CueMatrix, reason: str) -> InputError:
    return InputError(f"{first.path} and {second.path} cannot be combined: {reason}")
