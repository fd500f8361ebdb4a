"""Summarize a run, as a JSON object and as its last log lines."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from panocli.io.files import StrPath
from panocli.io.run_summary import create_summary
from panocli.outliers.image_predictions import count_predictions
from panocli.outliers.problems import (
    list_composition_problems,
    list_confidence_warnings,
    list_run_problems,
)
from panocli.outliers.series import ImagePrediction
from panocli.progress import format_count, log
lazy from panocli.outliers.runner import SeriesRunner


class RunResult(NamedTuple):
    """What a command returns. `problems` is empty only if every image was judged in full."""

    verdicts: list[ImagePrediction]
    problems: list[str]
    summary: dict[str, Any]


def create_run_summary(runner: SeriesRunner, start_time: float, **fields: Any) -> dict[str, Any]:
    """Return the summary JSON, with `fields` followed by the statistics of `runner`."""
    return create_summary(
        start_time,
        **fields,
        series_from_cache=runner.cached_count,
        pairs_measured=dict(runner.measured_pair_counts),
        worker_seconds={
            stage: round(seconds, 3) for stage, seconds in runner.seconds_by_stage.items()
        },
        settings=runner.spec.config.model_dump(mode="json"),
    )


def create_run_result(
    runner: SeriesRunner,
    rows: list[ImagePrediction],
    matrix_paths: Sequence[StrPath],
    start_time: float,
) -> RunResult:
    """Return the result of a `run-all` that wrote `rows`, using the user's `matrix_paths`."""
    counts = count_predictions(rows)
    problems = list_run_problems(runner) + list_composition_problems(rows)
    if counts["unrefined_series"]:
        problems.append(f"{counts['unrefined_series']} series were not refined")
    warnings = list_confidence_warnings(counts, runner.spec.config)
    summary = create_run_summary(
        runner, start_time, counts=counts, problems=problems, warnings=warnings
    )
    summary["matrices"] = [f"{Path(path).absolute()}" for path in matrix_paths]
    return RunResult(rows, problems, summary)


def log_summary(
    counts: dict[str, int], problems: list[str], warnings: list[str], output_path: StrPath | None
) -> None:
    """Log the `problems`, then the outlier count, and the `warnings` last."""
    for problem in problems:
        log.warning("%s", problem)
    log.info(
        "%d of %s are outliers%s%s",
        counts["extra"],
        format_count(counts["pictures"], "image"),
        f", {counts['not_judged']} not judged" if counts["not_judged"] else "",
        "" if output_path is None else f"; wrote {output_path}",
    )
    for warning in warnings:
        log.warning("Warning: %s", warning)
