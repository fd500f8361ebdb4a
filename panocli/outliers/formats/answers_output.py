"""Write the answers CSV, preserving its reviewed rows."""

from collections.abc import Iterable, Mapping, Sequence

from panocli.errors import InputError
from panocli.io.files import StrPath
from panocli.io.image_names import ImageId, ImagePaths
from panocli.io.key_value_store import KeyValueStore
from panocli.io.reviews import ReviewedOutput
from panocli.io.tables import Row
from panocli.outliers.formats.answers import (
    ANSWER_COLUMNS,
    is_list_format,
    parse_answer_row,
    write_answers,
)
from panocli.outliers.series import ImagePrediction


class AnswersOutput(ReviewedOutput[ImagePrediction]):
    """The `--out` of `run-all`, `cluster` or `merge`. Call `apply_reviews`, then `write_rows`."""

    columns = ANSWER_COLUMNS
    label_column = "extra"

    def __init__(
        self,
        path: StrPath | None,
        images: ImagePaths,
        corrections: Mapping[ImageId, ImagePrediction],
        format: str | None,
    ) -> None:
        self._format = format
        self._is_csv = path is None or not (format == "paths" or is_list_format(path, format))
        super().__init__(path, images, corrections)

    def apply_reviews(
        self, predictions: Iterable[ImagePrediction], store: KeyValueStore | None = None
    ) -> list[ImagePrediction]:
        """Return `predictions`, with those of reviewed images replaced by their reviewed rows."""
        if not (rows := self._merge_rows(store)):
            return list(predictions)

        def apply_review(prediction: ImagePrediction) -> ImagePrediction:
            row = rows.get(prediction.id)
            if row is None or row is prediction or not row.status.is_reviewed:
                return prediction
            return self._create_reviewed_row(prediction.id, row)

        return [*map(apply_review, predictions)]

    def _parse_row(self, row: Row, location: str) -> ImagePrediction:
        prediction = parse_answer_row(row, location)
        if prediction.status.is_reviewed and not self._is_csv:
            raise InputError(f"{location}: is reviewed, and only the csv format stores a status")
        return prediction

    def _get_image_id(self, record: ImagePrediction) -> ImageId:
        return record.id

    def _get_label(self, record: ImagePrediction) -> object:
        return record.extra, record.status.panorama_number if record.extra else 0

    def _create_reviewed_row(self, image_id: ImageId, record: ImagePrediction) -> ImagePrediction:
        renamed_row = record._replace(series=image_id.series, image=image_id.image)
        return renamed_row.to_reviewed(bool(record.extra), record.status.panorama_number)

    def _write_file(self, path: StrPath, records: Sequence[ImagePrediction]) -> None:
        write_answers(path, records, self._format)


def update_answers(
    path: StrPath | None, predictions: Sequence[ImagePrediction], format: str | None = None
) -> list[ImagePrediction]:
    """Write `predictions` to `path`, preserving its reviewed rows.

    Return them with the reviews applied. A reviewed row of `predictions` overrides the file's.
    """
    corrections = {row.id: row for row in predictions if row.status.is_reviewed}
    images = dict.fromkeys(row.id for row in predictions)
    output = AnswersOutput(path, images, corrections, format)
    reviewed_predictions = output.apply_reviews(predictions)
    output.write_rows(reviewed_predictions)
    return reviewed_predictions
