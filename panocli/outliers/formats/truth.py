"""Read ground-truth labels and corrections."""

from contextlib import suppress
from pathlib import Path

from panocli.errors import InputError
from panocli.io.files import StrPath, is_stream, read_text
from panocli.io.image_names import ImageId, ImageIndex, ImagePaths
from panocli.outliers.formats.answers import parse_answers, parse_outlier_list, read_answers
from panocli.outliers.formats.series_discovery import find_series, get_image_paths
from panocli.outliers.series import ImagePrediction
from panocli.progress import format_count, log
from panocli.status import OK


def read_truth(path: StrPath, images: ImagePaths, text: str | None = None) -> dict[ImageId, bool]:
    """Return whether each of `images` is an outlier, for those that the file `path` labels.

    A list labels every image. A CSV with reviewed rows labels only those, since its other rows
    are predictions. `text` is the file's content, if it has been read already.
    """
    text = read_text(path) if text is None else text
    default_labels: dict[ImageId, bool] = {}
    if (rows := parse_answers(text, path)) is not None:
        rows = [row for row in rows if row.status.is_reviewed] or rows
    else:
        default_labels = dict.fromkeys(images, False)
        names = parse_outlier_list(text, path)
        rows = [ImagePrediction("", name, True, None, OK) for name in names]
        if not rows:
            log.warning("%s: is empty, so no image is labelled as an outlier", path)
    labelled_rows = _index_labelled_rows(rows, images, path, require_match=True)
    return default_labels | {image_id: bool(row.extra) for image_id, row in labelled_rows.items()}


def read_corrections(path: StrPath, images: ImagePaths) -> dict[ImageId, ImagePrediction]:
    """Return the rows of `path` by image. Unreviewed rows are included: they can undo a review."""
    rows = read_answers(path)
    if not (reviewed_rows := [row for row in rows if row.status.is_reviewed]):
        log.warning("%s: has no row with the status reviewed, so it corrects nothing", path)
    index = ImageIndex(images, path)
    rows_by_image = {}
    for row in rows:
        with suppress(InputError):  # an ambiguous name is an error only in a reviewed row
            if image_id := index.find_image(row.image, row.series):
                rows_by_image[image_id] = row
    return rows_by_image | _index_labelled_rows(reviewed_rows, images, path, require_match=False)


def infer_truth_images(path: StrPath, text: str) -> ImagePaths | None:
    """Return the images that the truth file `path`, with the content `text`, refers to.

    These are the rows of a CSV, or the images in the directory of a list. Return None for a list
    that is not stored with its images.
    """
    if (rows := parse_answers(text, path)) is not None:
        return dict.fromkeys(row.id for row in rows)
    directory = Path(path).parent
    outlier_names = parse_outlier_list(text, path)
    if is_stream(path) or not outlier_names or not (directory / outlier_names[0]).is_file():
        return None
    return get_image_paths(find_series(directory))


def _index_labelled_rows(
    rows: list[ImagePrediction], images: ImagePaths, path: StrPath, *, require_match: bool
) -> dict[ImageId, ImagePrediction]:
    """Key the labelled `rows` by the image that they name, and warn of those that name none.

    With `require_match`, raise `InputError` if no row names one of `images`.
    """
    index = ImageIndex(images, path)
    rows_by_image: dict[ImageId, ImagePrediction] = {}
    unknown_names = []
    for row in rows:
        if (image_id := index.find_image(row.image, row.series)) is None:
            unknown_names.append(row.image)
        elif row.extra is not None and rows_by_image.setdefault(image_id, row).extra != row.extra:
            raise InputError(f"{path}: {image_id.image} is listed with both labels")
    if unknown_names:
        count_text = format_count(len(unknown_names), "name")
        example = unknown_names[0]
        if require_match and len(unknown_names) == len(rows):
            raise InputError(
                f"{path}: none of its {count_text}, such as {example}, matches an input image"
            )
        log.warning("%s: ignored %s matching no input image, such as %s", path, count_text, example)
    return rows_by_image
