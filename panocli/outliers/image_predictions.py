"""Convert the prediction of a series to output rows, and count such rows."""

from collections.abc import Iterator, Sequence

from panocli.confidence import LOW_CONFIDENCE_THRESHOLD
from panocli.outliers.model.prediction import SeriesPrediction
from panocli.outliers.series import DecodeResult, ImagePrediction, Series
from panocli.status import Status


def create_image_predictions(
    series: Series, decode_result: DecodeResult, prediction: SeriesPrediction
) -> Iterator[ImagePrediction]:
    """Yield a row for each image of `series`; `prediction` covers only the readable ones."""
    labels = zip(prediction.is_outlier.tolist(), prediction.confidence.tolist(), strict=True)
    for image, decode_status in zip(series.images, decode_result.statuses, strict=True):
        if decode_status.is_readable:
            is_outlier, confidence = next(labels)
            status = Status(
                decode_status.state,
                is_unrefined=not prediction.is_final,
                missing_numbers=series.missing_numbers,
                composition=prediction.composition,
            )
            yield ImagePrediction(series.name, image, is_outlier, confidence, status)
        else:
            yield ImagePrediction(series.name, image, None, None, decode_status)


def count_predictions(rows: Sequence[ImagePrediction]) -> dict[str, int]:
    """Return the `counts` object of the summary JSON."""
    low_confidence_rows = [
        row
        for row in rows
        if row.confidence is not None and row.confidence < LOW_CONFIDENCE_THRESHOLD
    ]
    return {
        "series": len({row.series for row in rows}),
        "pictures": len(rows),
        "extra": sum(row.extra is True for row in rows),
        "not_judged": sum(row.extra is None for row in rows),
        "doubtful_pictures": len(low_confidence_rows),
        "doubtful_series": len({row.series for row in low_confidence_rows}),
        "unrefined_series": len({row.series for row in rows if row.status.is_unrefined}),
    }
