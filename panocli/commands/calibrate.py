"""Refit the method's parameters on a user's labelled series."""

from pathlib import Path

from panocli.errors import InputError
from panocli.io.files import Paths, StrPath, is_append_only, to_path_list, write_text
from panocli.io.path_conflicts import check_path_conflicts
from panocli.io.work_directory import get_work_directory, list_work_outputs
from panocli.outliers.config.loading import ConfigSource, format_commented_yaml, load_config
from panocli.outliers.config.schema import Config
from panocli.outliers.formats.fusion_file import create_fusion_output, write_fusion
from panocli.outliers.formats.series_discovery import find_selected_and_all_series, list_data_files
from panocli.outliers.formats.user_matrices import open_user_matrices
from panocli.outliers.methods import MethodParameters, load_fusion
from panocli.outliers.model.contest import ContestSettings
from panocli.outliers.model.fusion import FusionModel
from panocli.outliers.model.matrix_calibration import MatrixCalibration
from panocli.progress import log
from panocli.training.calibration import (
    MIN_SERIES_COUNT,
    Calibration,
    calibrate_parameters,
    count_series_with_outliers,
    has_enough_examples,
)
from panocli.training.fit_matrix_calibration import has_weight
from panocli.training.labelled_series import extract_examples
from panocli.training.validation import FOLD_COUNT


def calibrate(
    data: StrPath,
    truth: StrPath,
    out: StrPath,
    *,
    config: ConfigSource = None,
    from_scratch: bool = False,
    matrix: Paths = (),
    series: str | None = None,
    layout: str | None = None,
    jobs: int | None = None,
    work: StrPath | None = None,
) -> Calibration:
    """Refit the method of `config` on the series in `data` that `truth` labels.

    Write a config to `out`, with the refitted parameters if cross-validation shows that they are
    significantly better, and otherwise with the current ones. A fusion model is written beside it.
    """
    config = load_config(config)
    if is_append_only(out):
        raise InputError(f"--out must be a file, not {out}, since the model is written beside it")
    selected_series, all_series = find_selected_and_all_series(data, series, layout)
    uses_fusion = config.method == "fitted"
    model_output = create_fusion_output(Path(out).parent / f"{Path(out).stem}.fusion.json")
    check_path_conflicts(
        [
            *list_data_files(data, selected_series),
            truth,
            *config.input_paths,
            *to_path_list(matrix),
        ],
        [
            out,
            model_output if uses_fusion else None,
            *list_work_outputs(get_work_directory(work, None)),
        ],
    )
    current = load_fusion(config) if uses_fusion else config.contest
    matrices = open_user_matrices(matrix, selected_series, all_series)
    if matrices and not uses_fusion:
        raise InputError("--matrix needs the fitted method, not contest-2011")
    examples = extract_examples(selected_series, truth, config, work, jobs, matrices)
    if not has_enough_examples(examples):
        raise InputError(
            f"{truth}: calibration needs {MIN_SERIES_COUNT} labelled series, {FOLD_COUNT} of them "
            f"with outliers; there are {len(examples)} and {count_series_with_outliers(examples)}"
        )

    parameters, result = calibrate_parameters(config, current, examples, from_scratch)

    unfitted_cues = _list_unfitted_cues(current, config)
    if isinstance(parameters, ContestSettings):
        config = config.model_copy(update={"contest": parameters})
    elif result.adopted or unfitted_cues or matrices or _get_matrix_calibrations(current):
        write_fusion(model_output.path, parameters)
        config = load_config(config, {"fitted.model": model_output.path})
    write_text(out, format_commented_yaml(config, Path(out).absolute().parent))
    if unfitted_cues and not result.adopted:
        cue_list = ", ".join(unfitted_cues)
        log.warning("%s: gives no weight to %s, which gave no significant gain", out, cue_list)
    for name, calibration in _get_matrix_calibrations(parameters).items():
        if not has_weight(calibration):
            log.warning("%s: gives no weight to the matrix %s, which did not help", out, name)
    log.info("wrote %s", out)
    return result


def _get_matrix_calibrations(parameters: MethodParameters) -> dict[str, MatrixCalibration]:
    return parameters.matrix_calibrations if isinstance(parameters, FusionModel) else {}


def _list_unfitted_cues(parameters: MethodParameters, config: Config) -> list[str]:
    """List the cues of `config` that `parameters` were not fitted on, with their settings."""
    if isinstance(parameters, ContestSettings):
        return []
    return [
        cue_name
        for cue_name, settings in config.serialize_cue_settings().items()
        if parameters.describe_cue_mismatch(cue_name, settings)
    ]
