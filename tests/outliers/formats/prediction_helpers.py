"""Create the rows that the tests of answers files share."""

from panocli.outliers.series import ImagePrediction
from panocli.status import OK


def create_prediction(series_number, is_outlier=False):
    """Return a row for the first image of a series; `is_outlier=None` leaves it unlabelled."""
    confidence = None if is_outlier is None else 0.9
    return ImagePrediction(f"{series_number}", f"{series_number}_1.jpg", is_outlier, confidence, OK)
