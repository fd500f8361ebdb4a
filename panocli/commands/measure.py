"""Measure one cue on every pair, and write its matrices."""

import time

from panocli.cues.registry import CUES
from panocli.errors import InputError
from panocli.io.files import StrPath
from panocli.io.path_conflicts import check_path_conflicts
from panocli.io.run_summary import (
    get_summary_output,
    invalidate_summary_on_error,
    lock_work_directory,
    write_summary,
)
from panocli.io.work_directory import get_work_directory, list_work_outputs
from panocli.outliers.config.loading import ConfigSource, load_config
from panocli.outliers.formats.cue_matrices import list_matrix_outputs
from panocli.outliers.problems import list_run_problems
from panocli.outliers.run_inputs import RunInputs
from panocli.outliers.run_outputs import write_matrices
from panocli.outliers.runner import SeriesRunner
from panocli.outliers.summary import RunResult, create_run_summary
from panocli.outliers.worker import RunSpec
from panocli.progress import log
lazy from panocli.outliers.dry_run import perform_dry_run


def measure(
    cue: str,
    data: StrPath,
    out: StrPath,
    *,
    config: ConfigSource = None,
    series: str | None = None,
    layout: str | None = None,
    jobs: int | None = None,
    work: StrPath | None = None,
    scheduler: str | None = None,
    summary: StrPath | None = None,
    dry_run: bool = False,
) -> RunResult:
    """Write the distance of `cue` for every pair in each series of `data` to `out`, a .npy file."""
    start_time = time.time()
    if cue not in CUES:
        raise InputError(f"cue must be one of {', '.join(CUES)}, not {cue!r}")
    config = load_config(config)
    work_path = get_work_directory(work, out)
    summary_output = get_summary_output(work_path, summary)
    output_files = [*list_matrix_outputs(out, cue), summary_output, *list_work_outputs(work_path)]

    with invalidate_summary_on_error(summary_output):
        inputs = RunInputs(data, series, layout)
    check_path_conflicts(inputs.list_files(config), output_files, dry_run=dry_run)

    with lock_work_directory(work_path, summary, dry_run) as (work_directory, summary_paths):
        spec = RunSpec(config, cues_to_measure=(cue,))
        runner = SeriesRunner(inputs.selected_series, spec, work_directory.store)
        if dry_run:
            return perform_dry_run(runner, jobs, start_time)
        runner.run(jobs, scheduler)

        write_matrices(runner, {cue: out})
        problems = list_run_problems(runner, log_problems=True)
        counts = {"series": len(runner.all_series)}
        run_summary = create_run_summary(runner, start_time, counts=counts, problems=problems)
        write_summary(summary_paths, run_summary)
    log.info("wrote %s", out)
    return RunResult([], problems, run_summary)
