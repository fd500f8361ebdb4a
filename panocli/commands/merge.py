"""Merge the answers of several ranges of series."""

from panocli.io.files import Paths, StrPath, to_path_list
from panocli.io.path_conflicts import check_path_conflicts
from panocli.outliers.formats.answers_merging import list_series_gaps, read_merged_answers
from panocli.outliers.formats.answers_output import update_answers
from panocli.outliers.image_predictions import count_predictions
from panocli.outliers.summary import RunResult, log_summary


def merge(answers: Paths, out: StrPath | None = None, *, format: str | None = None) -> RunResult:
    """Merge the CSV files `answers` into `out`.

    Where they overlap, a reviewed row takes precedence over a refined one, and that over any
    other. Rows of equal precedence with different labels raise `InputError` before any writing.
    """
    answers_paths = to_path_list(answers)
    check_path_conflicts(answers_paths, [out])
    predictions = update_answers(out, read_merged_answers(answers_paths), format)
    problems = list_series_gaps({row.series for row in predictions})
    problems += [f"{row.image}: {row.status}" for row in predictions if row.status.is_problem]
    counts = count_predictions(predictions)
    log_summary(counts, problems, [], out)
    return RunResult(predictions, problems, {"counts": counts, "problems": problems})
