"""Round and threshold the confidence values of output rows."""

from collections.abc import Iterable

import numpy as np

# Confidences below this count toward the warning that recommends calibration.
LOW_CONFIDENCE_THRESHOLD = 0.9
_MAX_CONFIDENCE = 0.9999  # the largest value below 1 at four decimals


def round_confidences(confidences: np.ndarray) -> list[float]:
    """Round the (n,) `confidences` to four decimals, but never to 1."""
    return np.minimum(confidences, _MAX_CONFIDENCE).round(4).tolist()


def compute_series_certainty(confidences: Iterable[float]) -> float:
    """Return the negated expected error count, which sorts the least certain series first."""
    return sum(confidence - 1 for confidence in confidences)
