"""Label images from matrix files: by the pipeline for cues, or by linkage for plain distances."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from panocli.cues.pairs import to_square_matrix
from panocli.errors import InputError
from panocli.io.files import StrPath
from panocli.outliers.config.schema import Config
from panocli.outliers.formats.cue_matrices import CueMatrix
from panocli.outliers.formats.user_matrices import UserMatrix, open_user_matrices, read_array
from panocli.outliers.image_selection import select_model_images
from panocli.outliers.matrix_offsets import add_logit_offsets
from panocli.outliers.methods import load_method
from panocli.outliers.model.contest import ContestMethod
from panocli.outliers.model.prediction import EMPTY_PREDICTION, SeriesPrediction
from panocli.outliers.pipeline import predict_series
from panocli.outliers.series import DecodeResult, Series
from panocli.outliers.series_length import reject_by_length
from panocli.outliers.stored_features import StoredFeatureSource, list_stored_series
from panocli.progress import log
from panocli.status import OK, create_not_judged_status

_UNMEASURED_DISTANCE = 1e31
_UNMEASURED_STATUS = create_not_judged_status("it has no distances")

type SeriesPredictions = Iterator[tuple[Series, DecodeResult, SeriesPrediction]]


def predict_from_cue_matrices(
    matrices_by_cue: Mapping[str, CueMatrix], user_matrix_paths: Sequence[StrPath], config: Config
) -> SeriesPredictions:
    """Run the pipeline on every series of `matrices_by_cue`, which must be `config`'s cues."""
    cue_settings = {name: matrix.settings for name, matrix in matrices_by_cue.items()}
    method = load_method(config, cue_settings)
    stored_series, decode_results = zip(
        *list_stored_series(list(matrices_by_cue.values())), strict=True
    )
    user_matrices = open_user_matrices(user_matrix_paths, stored_series)
    all_series = map(
        config.apply_majority_assumption, add_logit_offsets(stored_series, user_matrices, config)
    )
    for series, stored_result in zip(all_series, decode_results, strict=True):
        decode_result = reject_by_length(series, config) or stored_result
        source = StoredFeatureSource(matrices_by_cue, series.name, decode_result)
        yield series, decode_result, predict_series(series, source, config, method)


def predict_from_distances(
    path: StrPath, all_series: Sequence[Series], config: Config, threshold: float | None
) -> SeriesPredictions:
    """Cluster the (series_count, n, n) distances at `path` by single linkage up to `threshold`.

    If `all_series` is empty, the images are named as in the contest layout.
    """
    if threshold is None:
        threshold = config.contest.threshold
    if not 0 <= threshold < np.inf:
        raise InputError(f"threshold must be a distance of 0 or more, not {threshold}")
    all_series = all_series or _create_numbered_series(path)
    matrix = UserMatrix(path, all_series)
    method = ContestMethod(config.contest.model_copy(update={"threshold": threshold}))
    log.info("%s: read as distances, and linked up to %g (--threshold)", path, threshold)
    for series in all_series:
        if rejection := reject_by_length(series, config):
            yield series, rejection, EMPTY_PREDICTION
        else:
            distances = to_square_matrix(
                matrix.compute_pair_distances(series)[:, 0], len(series.images), np.nan
            )
            yield series, *_cluster_distances(series, distances, config, method)


def _cluster_distances(
    series: Series, distances: np.ndarray, config: Config, method: ContestMethod
) -> tuple[DecodeResult, SeriesPrediction]:
    """Label the images whose row of the (n, n) `distances` is not all NaN."""
    is_measured = ~np.isnan(distances).all(1)
    statuses = [OK if has_distances else _UNMEASURED_STATUS for has_distances in is_measured]
    # Distinct checksums and views, so that no image counts as a copy of another.
    decode_result = DecodeResult(statuses, list(range(len(statuses))), list(range(len(statuses))))
    if not is_measured.any():
        return decode_result, EMPTY_PREDICTION
    constraints = select_model_images(series, decode_result, config).constraints
    distances = np.nan_to_num(distances[np.ix_(is_measured, is_measured)], nan=_UNMEASURED_DISTANCE)
    prediction = method.label_images(distances, constraints.min_panorama_size)
    return decode_result, prediction.round_confidence()


def _create_numbered_series(path: StrPath) -> list[Series]:
    """Name a series for each matrix at `path`. Trailing rows of NaN are padding."""
    array = read_array(path)
    if array.ndim != 3 or array.shape[1] != array.shape[2] or not array.size:
        raise InputError(f"{path}: has the shape {array.shape}, but distances need (series, N, N)")
    max_length = array.shape[1]
    is_measured = ~np.isnan(array) & ~np.eye(max_length, dtype=bool)
    padding_lengths = (is_measured.any(1) | is_measured.any(2))[:, ::-1].argmax(1)
    return [
        Series(f"{number}", tuple(f"{number}_{index + 1}.jpg" for index in range(length)))
        for number, length in enumerate(max_length - padding_lengths, 1)
    ]
