"""Map the pair values of a user-supplied matrix to offsets of the link logits."""

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np

KNOT_QUANTILES = np.linspace(0.01, 0.99, 9)  # of the values at calibration
_SAMPLE_QUANTILES = np.linspace(0, 1, 1001)[1::2]
_MAX_EXCESS_FRACTION = 0.9  # exceeded only if nearly all values are outside the knots
_MAX_DISCRETE_KNOTS = 3  # so few distinct quantiles mean discrete values, such as 0 and 1
_MAX_RESCALING_GAIN = 0.2  # bounds how far a scale factor may lower the excess fraction
_SAMPLING_MARGIN = 0.5  # added to that gain, over the square root of the series count


class MatrixCalibration(NamedTuple):
    """A piecewise-linear function per pair value: one for distances, and two for embeddings."""

    knots: list[list[float]]
    log_odds: list[list[float]]  # the offset at each knot; the field names are the file's keys

    def compute_logit_offsets(self, values: np.ndarray) -> np.ndarray:
        """Return the (pair_count,) offsets for (pair_count, value_count) `values`; NaN adds 0."""
        offsets = [
            np.where(np.isnan(column), 0, np.interp(column, knots, log_odds))
            for column, knots, log_odds in zip(values.T, self.knots, self.log_odds, strict=True)
        ]
        return np.sum(offsets, axis=0)

    def describe_scale_mismatch(self, series_values: Sequence[np.ndarray]) -> str | None:
        """Return a message if the values, one array per series, are not on the knots' scale."""
        for column, (knots, log_odds) in enumerate(zip(self.knots, self.log_odds, strict=True)):
            measured = [values[np.isfinite(values[:, column]), column] for values in series_values]
            series_count = sum(len(values) > 0 for values in measured)
            if not series_count or not any(log_odds):
                continue
            sample = np.quantile(np.concatenate(measured), _SAMPLE_QUANTILES, method="nearest")
            if _is_on_other_scale(sample, knots, series_count):
                low, high = np.quantile(sample, KNOT_QUANTILES[[0, -1]])
                return (
                    f"98% of its pair values are in [{low:.3g}, {high:.3g}], "
                    f"against [{knots[0]:.3g}, {knots[-1]:.3g}] at calibration"
                )
        return None


def _is_on_other_scale(values: np.ndarray, knots: Sequence[float], series_count: int) -> bool:
    """Return whether `values` miss the range of `knots`, or fit them far better when rescaled.

    More, fewer or more distant outliers also change the distribution of the values, but unlike
    a change of units, no single scale factor undoes that.
    """
    quantiles = np.quantile(values, KNOT_QUANTILES, method="nearest")
    factors = np.abs(np.divide.outer(knots, quantiles[quantiles != 0]))
    rescaled_values = [values * factor for factor in factors[factors > 0]]
    is_discrete = len(knots) <= _MAX_DISCRETE_KNOTS
    if is_discrete and any(_match_knots(scaled, knots).all() for scaled in rescaled_values):
        return not _match_knots(values, knots).all()
    excess = _compute_excess_fraction(values, knots)
    min_excess = min(
        (_compute_excess_fraction(scaled, knots) for scaled in rescaled_values), default=excess
    )
    max_gain = _MAX_RESCALING_GAIN + _SAMPLING_MARGIN / sqrt(series_count)
    return excess > _MAX_EXCESS_FRACTION or excess - min_excess > max_gain


def _match_knots(values: np.ndarray, knots: Sequence[float]) -> np.ndarray:
    """Return a mask of the `values` that equal a knot, up to float32 rounding."""
    return np.isclose(values[:, None], knots, rtol=1e-6, atol=0).any(axis=1)


def _compute_excess_fraction(values: np.ndarray, knots: Sequence[float]) -> float:
    """Return the fraction of `values` in excess of what each open interval of `knots` can hold.

    Knots are quantiles without duplicates, so at calibration at most one quantile step of the
    values lay strictly between two adjacent knots, or beyond the outer ones.
    """
    intervals = np.searchsorted(knots, values[~_match_knots(values, knots)])
    counts = np.bincount(intervals, minlength=len(knots) + 1)
    max_fractions = np.full(len(counts), KNOT_QUANTILES[1] - KNOT_QUANTILES[0])
    max_fractions[[0, -1]] = KNOT_QUANTILES[0]
    return float(np.maximum(counts / len(values) - max_fractions, 0).sum())
