"""Refit the knots of the 2011 contest method by coordinate descent."""

from collections.abc import Iterator, Sequence

import numpy as np

from panocli.outliers.model.contest import CONTEST_PIXEL_COUNT, ContestMethod, ContestSettings
from panocli.training.examples import Cascade, Example, count_errors

_MAX_SERIES_COUNT = 1000  # as many as the contest's winners used
_STEP_SIZES = (4000, 1000)  # coarse to fine, in units of the colour knots


def fit_knots(
    settings: ContestSettings, examples: Sequence[Example], cue_names: Sequence[str]
) -> ContestSettings:
    """Shift the colour knots and scale the keypoint knots in turn, to minimize the error count.

    Candidates are ordered by the size of their change, so a tie keeps the smaller one.
    """

    def count_total_errors(candidate: ContestSettings) -> int:
        method = ContestMethod(candidate)
        return int(count_errors(examples[:_MAX_SERIES_COUNT], method, Cascade(cue_names)).sum())

    for step_size in _STEP_SIZES:
        settings = min(_shift_colour_knots(settings, step_size), key=count_total_errors)
        settings = min(_scale_keypoint_knots(settings, step_size), key=count_total_errors)
    return settings


def _shift_colour_knots(settings: ContestSettings, step_size: int) -> Iterator[ContestSettings]:
    low, middle, high = settings.colour_knots
    for step_count in sorted(range(-4, 5), key=abs):
        shift = step_count * step_size
        if -low <= shift < CONTEST_PIXEL_COUNT - middle:
            knots = (low + shift, middle + shift, max(high, middle + shift + 1))
            yield settings.model_copy(update={"colour_knots": knots})


def _scale_keypoint_knots(settings: ContestSettings, step_size: int) -> Iterator[ContestSettings]:
    for factor in np.exp(np.array([0, -1, 1, -2, 2, -3]) * step_size / 12_000).round(2):
        knots = tuple((factor * np.array(settings.keypoint_knots)).round(2).tolist())
        yield settings.model_copy(update={"keypoint_knots": knots})
