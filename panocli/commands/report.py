"""Write the review page for existing answers or groups."""

from pathlib import Path

from panocli.errors import InputError
from panocli.grouping.groups_csv import GroupAssignment, parse_groups
from panocli.grouping.image_discovery import find_images
from panocli.io.files import Paths, StrPath, read_text, to_path_list
from panocli.io.path_conflicts import check_path_conflicts
from panocli.io.run_summary import read_summary
from panocli.io.work_directory import (
    CACHE_FILE_NAME,
    SUMMARY_FILE_NAME,
    get_work_directory,
    list_work_outputs,
)
from panocli.outliers.config.loading import ConfigSource
from panocli.outliers.formats.answers import parse_answers
from panocli.outliers.formats.series_discovery import (
    find_selected_and_all_series,
    get_image_paths,
    list_data_files,
)
from panocli.outliers.formats.truth import read_truth
from panocli.outliers.formats.user_matrices import open_user_matrices
from panocli.outliers.matrix_offsets import add_logit_offsets
from panocli.outliers.methods import load_method
from panocli.report.page import RunInfo
from panocli.report.series_inputs import get_run_matrix_paths, load_run_config, resolve_image_names
from panocli.report.series_page import DEFAULT_SERIES_LIMIT, write_series_page
lazy from panocli.report.groups_inputs import load_compared_pairs, resolve_image_paths
lazy from panocli.report.groups_page import write_groups_page


def write_report(
    data: StrPath,
    answers: StrPath,
    out: StrPath,
    *,
    truth: StrPath | None = None,
    limit: int = DEFAULT_SERIES_LIMIT,
    config: ConfigSource = None,
    matrix: Paths = (),
    series: str | None = None,
    layout: str | None = None,
    jobs: int | None = None,
    work: StrPath | None = None,
) -> None:
    """Write the review page for `answers`, an answers or groups CSV about `data`, to `out`.

    The explanations use `config` and `matrix`, by default those of the run that wrote `answers`.
    """
    work_directory = get_work_directory(work, answers)
    summary = read_summary(work_directory / SUMMARY_FILE_NAME) if work_directory else {}
    run = RunInfo(data, summary)
    text = read_text(answers)
    if (predictions := parse_answers(text, answers)) is None:
        if (assignments := parse_groups(text, answers)) is None:
            raise InputError(f"{answers}: needs the columns image,extra or image,panorama")
        if matrix or any(option is not None for option in (truth, config, series, layout)):
            raise InputError(
                f"{answers}: holds groups; omit --truth, --config, --set, --matrix, --series "
                "and --layout"
            )
        _write_groups_report(assignments, answers, out, run, work_directory, jobs, limit)
        return

    config = load_run_config(summary, config)
    selected_series, all_series = find_selected_and_all_series(data, series, layout)
    matrix_paths = to_path_list(matrix) or get_run_matrix_paths(summary, config)
    input_paths = [*list_data_files(data, selected_series), answers, truth]
    input_paths += [*config.input_paths, *matrix_paths]
    if work_directory:
        input_paths += [work_directory / SUMMARY_FILE_NAME, work_directory / CACHE_FILE_NAME]
    check_path_conflicts(input_paths, [out])
    load_method(config)  # validates the fusion model before any worker starts

    predictions = resolve_image_names(
        predictions, selected_series, answers, data, is_subset=series is not None
    )
    image_paths = get_image_paths(selected_series)
    predicted_images = {row.id: image_paths.get(row.id) for row in predictions}
    labels = {} if truth is None else read_truth(truth, predicted_images)
    predicted_names = {row.series for row in predictions}
    predicted_series = [entry for entry in all_series if entry.name in predicted_names]
    matrices = open_user_matrices(matrix_paths, predicted_series, selected_series, all_series)
    page_series = [entry for entry in selected_series if entry.name in predicted_names]
    page_series = add_logit_offsets(page_series, matrices, config)
    write_series_page(page_series, predictions, out, config, run, jobs, labels, limit)


def _write_groups_report(
    assignments: list[GroupAssignment],
    groups_path: StrPath,
    output_path: StrPath,
    run: RunInfo,
    work_directory: Path | None,
    jobs: int | None,
    limit: int,
) -> None:
    images = find_images([run.data])
    if work_directory and not (work_directory / CACHE_FILE_NAME).exists():
        work_directory = None
    summary_path = work_directory and work_directory / SUMMARY_FILE_NAME
    check_path_conflicts(
        [run.data, *images.values(), groups_path, summary_path],
        [output_path, *list_work_outputs(work_directory)],
    )
    if not (image_paths := resolve_image_paths(assignments, images, groups_path)):
        raise InputError(f"{groups_path}: none of its images is in {run.data}")
    compared_pairs = load_compared_pairs(image_paths, work_directory, jobs)
    write_groups_page(assignments, image_paths, compared_pairs, output_path, run, jobs, limit)
