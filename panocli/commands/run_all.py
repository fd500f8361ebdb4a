"""Label every image of a data set. `panocli.outliers.pipeline` has the algorithm."""

import time

from panocli.io.files import Paths, StrPath
from panocli.io.path_conflicts import check_path_conflicts
from panocli.io.run_summary import invalidate_summary_on_error, lock_work_directory, write_summary
from panocli.outliers.config.loading import ConfigSource, load_config
from panocli.outliers.deadline import parse_deadline
from panocli.outliers.methods import load_method
from panocli.outliers.run_inputs import RunInputs
from panocli.outliers.run_outputs import AnswersWriter, RunOutputs, write_work_matrices
from panocli.outliers.runner import SeriesRunner
from panocli.outliers.summary import RunResult, create_run_result, log_summary
from panocli.outliers.worker import RunSpec
lazy from panocli.outliers.dry_run import perform_dry_run
lazy from panocli.report.page import RunInfo
lazy from panocli.report.series_page import write_series_page


def run_all(
    data: StrPath,
    out: StrPath | None = None,
    *,
    config: ConfigSource = None,
    format: str | None = None,
    null: bool = False,
    series: str | None = None,
    layout: str | None = None,
    jobs: int | None = None,
    work: StrPath | None = None,
    scheduler: str | None = None,
    deadline: str | float | None = None,
    corrections: StrPath | None = None,
    matrix: Paths = (),
    report: StrPath | bool | None = None,
    summary: StrPath | None = None,
    dry_run: bool = False,
) -> RunResult:
    """Label every image of `data`. The keywords are the options of `panocli run-all`.

    `deadline` is a text such as "07:30" or "45m", or a `time.time()`. A `report` of True
    puts the review page beside `out`.
    """
    start_time = time.time()
    if isinstance(deadline, str):
        deadline = parse_deadline(deadline, start_time)
    config = load_config(config)
    load_method(config)  # fails here, and not in every worker, if it was fitted on other cues
    outputs = RunOutputs(out, work, summary, report)

    # 1. Find the series.
    with invalidate_summary_on_error(outputs.summary):
        inputs = RunInputs(data, series, layout, matrix, corrections)
        answers = AnswersWriter(out, format, null, inputs)

    # 2. Check the paths, and then read the user's reviewed rows and matrices.
    output_files = outputs.list_files(config.all_cues)
    check_path_conflicts(inputs.list_files(config), output_files, dry_run=dry_run)
    with invalidate_summary_on_error(outputs.summary):
        answers.read_reviews()
        all_series = inputs.apply_user_matrices(config)

    work_lock = lock_work_directory(outputs.work_path, summary, dry_run)
    with work_lock as (work_directory, summary_paths):
        # 3. Run the pipeline on each series that is not cached.
        runner = SeriesRunner(all_series, RunSpec(config), work_directory.store)
        if dry_run:
            return perform_dry_run(runner, jobs, start_time)
        runner.run(jobs, scheduler, deadline)

        # 4. Write the answers, the matrices, the summary and the review page.
        rows = answers.write_rows(runner.iterate_image_predictions(), work_directory)
        write_work_matrices(runner, work_directory)
        result = create_run_result(runner, rows, inputs.matrix_paths, start_time)
        write_summary(summary_paths, result.summary)
        log_summary(result.summary["counts"], result.problems, result.summary["warnings"], out)
    if outputs.page_path is not None:
        run_info = RunInfo(data, result.summary)
        write_series_page(all_series, rows, outputs.page_path, config, run_info, jobs)
    return result
