"""Read user-supplied NumPy files of distances or embeddings, in the order of `panocli list`."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from panocli.cues.pairs import get_pair_indices
from panocli.errors import InputError
from panocli.io.files import Paths, StrPath, to_path_list
from panocli.outliers.series import Series

_MAX_MAGNITUDE = 1e30  # replaces infinite distances
_MAX_SAMPLED_SERIES = 500  # bounds the cost of checking a matrix's scale


def read_array(path: StrPath) -> np.ndarray:
    """Memory-map the .npy file `path`. Raise `InputError` unless it holds real numbers."""
    try:
        array = np.lib.format.open_memmap(path, "r")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except Exception:  # NumPy's header parser also raises TokenError, TypeError, OverflowError
        raise InputError(
            f"{path}: is not a whole .npy file of numbers; write it with np.save"
        ) from None
    if array.dtype.kind not in "buif":
        raise InputError(f"{path}: must hold real numbers, not {array.dtype}")
    return np.asarray(array)


def get_max_series_length(all_series: Sequence[Series]) -> int:
    """Return the image count of the longest series of valid length: the size of a matrix."""
    return max((len(series.images) for series in all_series if series.has_valid_length), default=0)


class UserMatrix:
    """A user-supplied array of distances or of embeddings.

    Distances are (series_count, max_length, max_length), and embeddings are (series_count,
    max_length, dimension). The rows belong to the first of `candidate_series_lists` that fits the
    shape, so a file may cover either a range of series or all of them.
    """

    def __init__(self, path: StrPath, *candidate_series_lists: Sequence[Series]) -> None:
        self.path = path
        self.name = Path(path).stem
        self._array = read_array(path)
        shape = self._array.shape
        matching_lists = [
            all_series
            for all_series in candidate_series_lists
            if shape[:2] == (len(all_series), get_max_series_length(all_series))
        ]
        if not matching_lists or len(shape) != 3 or not shape[2]:
            series_count = len(candidate_series_lists[-1])
            max_length = get_max_series_length(candidate_series_lists[-1])
            raise InputError(
                f"{path}: has the shape {shape}, but distances need "
                f"{(series_count, max_length, max_length)} and embeddings "
                f"({series_count}, {max_length}, dimension); `panocli list` prints the order"
            )
        self._all_series = matching_lists[0]
        self._row_indices = {series.name: index for index, series in enumerate(self._all_series)}
        self.holds_distances = shape[1] == shape[2]

    def compute_pair_distances(self, series: Series) -> np.ndarray:
        """Return the (pair_count, 1) symmetrized distances of `series`.

        For embeddings, return the (pair_count, 2) Euclidean and cosine distances.
        """
        values = self._array[self._row_indices[series.name]].astype(float)
        first, second = get_pair_indices(len(series.images))
        with warnings.catch_warnings(action="ignore"):  # about the NaN of unmeasured pairs
            if self.holds_distances:
                # Infinity is valid: it stands for the largest distance or similarity.
                values = values.clip(-_MAX_MAGNITUDE, _MAX_MAGNITUDE)
                return np.nanmean([values[first, second], values[second, first]], axis=0)[:, None]
            gram_matrix = values @ values.T
            norms = np.sqrt(gram_matrix.diagonal()) + 1e-30
            cosines = (gram_matrix / np.outer(norms, norms))[first, second]
            euclidean_distances = np.linalg.norm(values[first] - values[second], axis=1)
            return np.column_stack([euclidean_distances, 1 - cosines])

    def sample_pair_distances(self) -> list[np.ndarray]:
        """Return the pair distances of evenly spaced series of the whole file."""
        valid_series = [series for series in self._all_series if series.has_valid_length]
        stride = 1 + len(valid_series) // _MAX_SAMPLED_SERIES
        return [self.compute_pair_distances(series) for series in valid_series[::stride]]


def open_user_matrices(paths: Paths, *candidate_series_lists: Sequence[Series]) -> list[UserMatrix]:
    """Open each of `paths` as a `UserMatrix`. Raise `InputError` if two have the same stem."""
    matrices: dict[str, UserMatrix] = {}
    for path in to_path_list(paths):
        matrix = UserMatrix(path, *candidate_series_lists)
        if (first_matrix := matrices.setdefault(matrix.name, matrix)) is not matrix:
            raise InputError(
                f"{first_matrix.path} and {path}: both have the stem {matrix.name}, "
                "which identifies a matrix; rename one"
            )
    return list(matrices.values())
