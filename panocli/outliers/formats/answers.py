"""Read and write the answers CSV, the contest's list of outlier names, and lists of paths."""

import io
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from panocli.errors import InputError
from panocli.io.file_types import is_image_name
from panocli.io.files import StrPath, read_text, write_bytes, write_text
from panocli.io.image_names import ImageId, ImageIndex, ImagePaths
from panocli.io.tables import Row, parse_confidences, parse_table, write_table
from panocli.outliers.series import ImagePrediction
from panocli.status import OK, parse_status_cell

ANSWER_COLUMNS = ImagePrediction._fields
_LABELS_BY_CELL = {"": None, "0": False, "1": True, "false": False, "true": True}


def get_base_name(image_name: str) -> str:
    """Return the last component of `image_name`, which may have POSIX or Windows separators."""
    return image_name.replace("\\", "/").rpartition("/")[2]


def is_list_format(output_path: StrPath, format: str | None) -> bool:
    """Return whether to write a list and not a CSV. Without `format`, the suffix decides."""
    if format not in (None, "csv", "list"):
        raise InputError(f"format must be csv or list, not {format}")
    return format == "list" or (format is None and Path(output_path).suffix.lower() == ".txt")


def check_list_names(image_names: Iterable[str], output_path: StrPath) -> None:
    """Raise `InputError` unless the base names are unique and fit on one line each."""
    remedy = "write a CSV, not a list"
    for name, count in Counter(map(get_base_name, image_names)).items():
        if count > 1:
            raise InputError(f"{output_path}: {count} images are named {name}; {remedy}")
        if "\n" in name or "\r" in name:
            raise InputError(f"{output_path}: {name!r} contains a line break; {remedy}")


def write_answers(
    output_path: StrPath, predictions: Sequence[ImagePrediction], format: str | None = None
) -> None:
    """Write `predictions` as a CSV, or as a list of the outliers' base names."""
    if is_list_format(output_path, format):
        check_list_names((row.image for row in predictions), output_path)
        lines = [f"{get_base_name(row.image)}\n" for row in predictions if row.extra]
        write_text(output_path, "".join(lines))
    else:
        write_table(output_path, ANSWER_COLUMNS, map(to_answer_cells, predictions))


def check_path_lines(paths: Iterable[str], output_path: StrPath | None) -> None:
    """Raise `InputError` if one of `paths` cannot be written as a single line."""
    for path in paths:
        if "\n" in path:
            raise InputError(f"{output_path}: {path!r} contains a line break; add -0")


def write_paths(output_path: StrPath, paths: Iterable[str], null_terminated: bool) -> None:
    """Write `paths`, each followed by a NUL byte if `null_terminated`, or else by a newline."""
    terminator = b"\0" if null_terminated else b"\n"
    write_bytes(output_path, b"".join(os.fsencode(path) + terminator for path in paths))


def to_answer_cells(prediction: ImagePrediction) -> tuple[object, ...]:
    """Return the values of `prediction` for `ANSWER_COLUMNS`."""
    series_name, image_name, is_outlier, confidence, status = prediction
    label = None if is_outlier is None else int(is_outlier)
    return series_name, image_name, label, confidence, status


def read_answers(path: StrPath) -> list[ImagePrediction]:
    """Read the answers CSV `path`, with the strict checks of `parse_answer_row`."""
    predictions = parse_answers(read_text(path), path, strict=True)
    if predictions is None:
        raise InputError(f"{path}: needs a header with the columns {','.join(ANSWER_COLUMNS)}")
    return predictions


def parse_answers(
    text: str, path: StrPath, *, strict: bool = False
) -> list[ImagePrediction] | None:
    """Parse the CSV `text` into one row per image, preferring a reviewed duplicate.

    Return None if it lacks the columns `image` and `extra`. `path` names it in errors.
    """
    rows = parse_table(text, ["image", "extra"], path)
    if rows is None:
        return None
    predictions: dict[ImageId, ImagePrediction] = {}
    for (line_number, row), confidence in zip(rows, parse_confidences(rows, path), strict=True):
        location = f"{path}, line {line_number}"
        prediction = parse_answer_row(row, location, confidence, strict=strict)
        first_prediction = predictions.setdefault(prediction.id, prediction)
        if first_prediction.extra != prediction.extra:
            raise InputError(f"{location}: {prediction.image} is listed with both labels")
        if prediction.status.is_reviewed and not first_prediction.status.is_reviewed:
            predictions[prediction.id] = prediction
    return list(predictions.values())


def parse_answer_row(
    row: Row, location: str, confidence: float | None = None, *, strict: bool = True
) -> ImagePrediction:
    """Parse one CSV `row`. `location` names it in errors.

    With `strict`, an unknown status or a reviewed row without a label raises `InputError`.
    """
    cell = row["extra"].lower().removesuffix(".0")
    status = parse_status_cell(row.get("status", ""), location, strict=strict)
    is_label_missing = strict and status.is_reviewed and not cell
    if cell not in _LABELS_BY_CELL or is_label_missing or not row["image"]:
        raise InputError(
            f"{location}: needs an image, and an extra of 0 or 1, not {row['extra']!r}"
        )
    is_outlier = _LABELS_BY_CELL[cell]
    return ImagePrediction(row.get("series", ""), row["image"], is_outlier, confidence, status)


def parse_outlier_list(text: str, path: StrPath) -> list[str]:
    """Return the image names on the non-empty lines of `text`. `path` names it in errors."""
    names = []
    for line_number, line in enumerate(io.StringIO(text, newline=None), 1):
        if not (name := line.strip().strip('"')):
            continue
        if not is_image_name(name):
            raise InputError(
                f"{path}, line {line_number}: {name[:80]!r} is not an image file name; the file "
                "must be a list of the outlier images, or a CSV with the columns image and extra"
            )
        names.append(name)
    return names


def expand_outlier_list(
    outlier_names: Iterable[str], images: ImagePaths, path: StrPath
) -> list[ImagePrediction]:
    """Return a prediction for each of `images`, given the `outlier_names` in the list `path`."""
    index = ImageIndex(images, path)
    outliers = {index.find_image(name): name for name in outlier_names}
    if None in outliers:
        raise InputError(
            f"{path}: {outliers[None]} is not among the known images; "
            "pass the directory that the list refers to as --data"
        )
    return [ImagePrediction(*image_id, image_id in outliers, None, OK) for image_id in images]
