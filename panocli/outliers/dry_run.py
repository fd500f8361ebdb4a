"""Perform a dry run: find the unreadable files, and estimate how long the run would take."""

from contextlib import closing
from functools import partial
from math import ceil

from panocli.outliers.feature_extractor import FeatureExtractor, create_file_loader
from panocli.outliers.problems import list_run_problems
from panocli.outliers.runner import SeriesRunner
from panocli.outliers.series import DecodeResult
from panocli.outliers.summary import RunResult, create_run_summary
from panocli.outliers.worker import RunSpec, SeriesTask, process_series
from panocli.parallel.chunks import TaskFailure, run_chunks
from panocli.parallel.local_pool import LocalPool, get_cpu_count, run_local
from panocli.progress import format_count, log
from panocli.status import create_not_judged_status

_MAX_TIMED_SERIES = 40
_WARM_UP_SERIES = 8  # run before the timed sample, to load the libraries and compile the kernels
_STARTUP_SECONDS = 2


def perform_dry_run(runner: SeriesRunner, jobs: int | None, start_time: float) -> RunResult:
    """Log and return the problems and the expected duration of `runner`'s pending series."""
    _decode_pending_series(runner, jobs)
    seconds = _estimate_run_seconds(runner, jobs)
    problems = list_run_problems(runner, log_problems=True)
    log.info(
        "%d series are cached and %d are pending; %s; the run should take about %.0f s",
        runner.cached_count,
        len(runner.pending_indices),
        format_count(len(problems), "problem"),
        seconds,
    )
    summary = create_run_summary(runner, start_time, expected_seconds=seconds, problems=problems)
    return RunResult([], problems, summary)


def _decode_pending_series(runner: SeriesRunner, jobs: int | None) -> None:
    """Fill in `runner.decode_results`, without measuring any cue."""
    tasks = [
        task._replace(cached_features=task.cached_features._replace(pair_features={}))
        for task in runner.create_tasks(runner.pending_indices)
    ]
    decode = partial(_decode_series, runner.spec)
    for task, result in run_local(
        decode, tasks, jobs=jobs, unit="series", get_timeout=runner.get_timeout
    ):
        if isinstance(result, TaskFailure):
            status = create_not_judged_status(result.error_message)
            result = DecodeResult.from_status(len(task.series.images), status)
        runner.decode_results[task.series_index] = result


def _decode_series(spec: RunSpec, task: SeriesTask) -> DecodeResult:
    load_image = create_file_loader(task.series)
    return FeatureExtractor(load_image, task.cached_features, spec.config).decode_images()


def _estimate_run_seconds(runner: SeriesRunner, jobs: int | None) -> float:
    """Time an evenly spaced sample of the pending series in one worker, and extrapolate."""
    pending_count = len(runner.pending_indices)
    sample_indices = runner.pending_indices[:: ceil(pending_count / _MAX_TIMED_SERIES) or 1]
    tasks = runner.create_tasks(sample_indices[:_WARM_UP_SERIES] + sample_indices)
    process = partial(process_series, runner.spec)
    with closing(LocalPool(1, 1)) as pool:
        # A series' second timing replaces that of its warm-up.
        seconds_by_series = {
            task.series_index: sum(result.seconds_by_stage.values())
            for chunk in run_chunks(process, tasks, pool, runner.get_timeout)
            for task, result in chunk
            if not isinstance(result, TaskFailure)
        }
    mean_seconds = sum(seconds_by_series.values()) / max(len(seconds_by_series), 1)
    worker_count = min(jobs or get_cpu_count(), get_cpu_count())
    return _STARTUP_SECONDS + mean_seconds * pending_count / worker_count
