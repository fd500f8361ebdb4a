"""Label every image from matrix files, as `run-all` does from the images themselves."""

from collections.abc import Sequence

from panocli.errors import InputError
from panocli.io.files import Paths, StrPath, to_path_list
from panocli.io.path_conflicts import check_path_conflicts
from panocli.outliers.config.loading import ConfigSource, load_config
from panocli.outliers.config.schema import Config
from panocli.outliers.formats.answers_output import update_answers
from panocli.outliers.formats.cue_matrices import is_user_matrix, list_matrix_inputs
from panocli.outliers.formats.series_discovery import find_series, list_data_files
from panocli.outliers.image_predictions import count_predictions, create_image_predictions
from panocli.outliers.matrix_clustering import (
    SeriesPredictions,
    predict_from_cue_matrices,
    predict_from_distances,
)
from panocli.outliers.problems import (
    list_composition_problems,
    list_confidence_warnings,
    list_series_problems,
)
from panocli.outliers.series import ImagePrediction
from panocli.outliers.stored_features import open_cue_matrices
from panocli.outliers.summary import RunResult, log_summary


def cluster(
    matrices: Paths,
    out: StrPath | None = None,
    *,
    config: ConfigSource = None,
    format: str | None = None,
    data: StrPath | None = None,
    threshold: float | None = None,
) -> RunResult:
    """Fuse the cue matrices and user-supplied matrices in `matrices`, and label every image.

    `data` and `threshold` apply to a single user-supplied file, which is read as distances.
    """
    paths = to_path_list(matrices)
    config = load_config(config)
    user_paths = [path for path in paths if is_user_matrix(path)]
    all_series = [] if data is None else find_series(data)
    matrix_files = [file for path in paths for file in list_matrix_inputs(path)]
    data_files = list_data_files(data, all_series) if data else ()
    check_path_conflicts([*matrix_files, *config.input_paths, *data_files], [out])

    if len(user_paths) == len(paths) == 1:
        predictions = predict_from_distances(paths[0], all_series, config, threshold)
        rows, problems = _collect_rows_and_problems(predictions)
        warnings = []
    else:
        matrices_by_cue = open_cue_matrices([path for path in paths if path not in user_paths])
        if data is not None or threshold is not None:
            raise InputError("--data and --threshold apply only to a single matrix of your own")
        config = _restrict_config(config, list(matrices_by_cue), paths)
        predictions = predict_from_cue_matrices(matrices_by_cue, user_paths, config)
        rows, problems = _collect_rows_and_problems(predictions)
        warnings = list_confidence_warnings(count_predictions(rows), config)

    rows = update_answers(out, rows, format)
    counts = count_predictions(rows)
    log_summary(counts, problems, warnings, out)
    return RunResult(rows, problems, {"counts": counts, "problems": problems, "warnings": warnings})


def _restrict_config(config: Config, cue_names: list[str], paths: Sequence[StrPath]) -> Config:
    """Return `config` with only `cue_names`; an error names the `paths` that hold them."""
    try:
        return config.with_cues(cue_names)
    except InputError as error:
        raise InputError(f"{', '.join(map(str, paths))}: {error}") from None


def _collect_rows_and_problems(
    predictions: SeriesPredictions,
) -> tuple[list[ImagePrediction], list[str]]:
    rows: list[ImagePrediction] = []
    problems = []
    for series, decode_result, prediction in predictions:
        rows += create_image_predictions(series, decode_result, prediction)
        problems += list_series_problems(series, decode_result)
    return rows, problems + list_composition_problems(rows)
