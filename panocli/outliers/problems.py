"""List the problems of a run, which give it exit code 3, and its warnings, which do not.

The summary JSON stores these messages.
"""

from collections.abc import Iterable, Mapping

from panocli.outliers.config.schema import Config
from panocli.outliers.methods import load_fusion
from panocli.outliers.series import DecodeResult, ImagePrediction, Series
from panocli.progress import log
from panocli.status import COMPOSITION_LABELS, State, Status
lazy from panocli.outliers.runner import SeriesRunner

_MAX_LOW_CONFIDENCE_RATIO = 2.5  # low-confidence images, over the count expected from training


def list_series_problems(series: Series, decode_result: DecodeResult) -> list[str]:
    """Return a message for each unreadable image and for missing ones, or one if none is judged."""
    failures = [
        (image, status)
        for image, status in zip(series.images, decode_result.statuses, strict=True)
        if not status.is_readable
    ]
    if failures and (first_status := failures[0][1]).state is State.NOT_JUDGED:
        return [f"series {series.name}: {first_status}"]
    problems = [f"{image}: {status}" for image, status in failures]
    if series.missing_numbers:
        problems.append(f"series {series.name}: {Status(missing_numbers=series.missing_numbers)}")
    return problems


def list_run_problems(runner: SeriesRunner, *, log_problems: bool = False) -> list[str]:
    """Return `list_series_problems` for every series; with `log_problems`, also log each one."""
    problems = [
        problem
        for series, decode_result in zip(runner.all_series, runner.decode_results, strict=True)
        for problem in list_series_problems(series, decode_result)
    ]
    if log_problems:
        for problem in problems:
            log.warning("%s", problem)
    return problems


def list_composition_problems(rows: Iterable[ImagePrediction]) -> list[str]:
    """Return a message for each series that holds no panorama, or several."""
    compositions = {
        row.series: row.status.composition
        for row in rows
        if row.status.composition in COMPOSITION_LABELS
    }
    return [
        f"series {name}: {COMPOSITION_LABELS[composition]}; `panocli group` sorts loose pictures"
        for name, composition in compositions.items()
    ]


def list_confidence_warnings(counts: Mapping[str, int], config: Config) -> list[str]:
    """Return a warning if `counts` has far more low-confidence images than the training data."""
    if config.method != "fitted":
        return []
    cue_names = config.cues if counts["unrefined_series"] else config.all_cues
    expected_fraction = load_fusion(config).get_low_confidence_fraction(cue_names)
    if expected_fraction is None:
        return []
    judged_count = counts["pictures"] - counts["not_judged"]
    low_confidence_count = counts["doubtful_pictures"]
    # Four Poisson standard deviations and two images keep a small run from warning by chance.
    max_count = (
        _MAX_LOW_CONFIDENCE_RATIO * expected_fraction * judged_count
        + 4 * (expected_fraction * judged_count) ** 0.5
        + 2
    )
    if low_confidence_count <= max_count:
        return []
    return [
        f"{counts['doubtful_series']} of {counts['series']} series are doubtful: "
        f"{low_confidence_count / judged_count:.1%} of the pictures, "
        f"against {expected_fraction:.1%} on the training data. "
        "Label some series and run `panocli calibrate`."
    ]
