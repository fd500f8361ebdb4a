"""Reconcile the image and series names of answer tables, which a spreadsheet may have altered."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from panocli.io.files import StrPath, check_decodable, is_undecodable
from panocli.io.image_names import is_same_number, mask_non_ascii, normalize_unicode
from panocli.outliers.series import ImagePrediction

type _Table = list[ImagePrediction]


class _SeriesKey(NamedTuple):
    table_index: int
    name: str


def reconcile_names(tables: list[_Table], paths: Sequence[StrPath]) -> list[_Table]:
    """Return `tables`, which were read from `paths`, with one spelling per image and series."""
    _check_encodings(tables, paths)
    return _unify_series_names(_unify_image_names(tables))


def _check_encodings(tables: list[_Table], paths: Sequence[StrPath]) -> None:
    """Raise `InputError` if a name is in two encodings, which would count as two images."""
    non_ascii_names = [[row.image for row in table if not row.image.isascii()] for table in tables]
    masked_names = [
        {mask_non_ascii(name) for name in names if not is_undecodable(name)}
        for names in non_ascii_names
    ]
    all_masked_names = set[str]().union(*masked_names)
    for path, names, table_masked_names in zip(paths, non_ascii_names, masked_names, strict=True):
        other_masked_names = all_masked_names - table_masked_names
        for name in names:
            if mask_non_ascii(name) in other_masked_names:
                check_decodable(name, path)


def _unify_image_names(tables: list[_Table]) -> list[_Table]:
    """Give each row the Unicode form, and any missing series, of its image's first row.

    A name that occurs twice in one table is ambiguous, and its rows are unchanged.
    """
    occurrences = defaultdict[str, list[tuple[int, ImagePrediction]]](list)
    for table_index, table in enumerate(tables):
        for row in table:
            if row.series:
                occurrences[normalize_unicode(row.image)].append((table_index, row))

    def rename_row(row: ImagePrediction) -> ImagePrediction:
        matches = occurrences[normalize_unicode(row.image)]
        if not matches or len({table_index for table_index, _ in matches}) < len(matches):
            return row
        _, first_row = matches[0]
        return row._replace(series=row.series or first_row.series, image=first_row.image)

    return [list(map(rename_row, table)) for table in tables]


def _unify_series_names(tables: list[_Table]) -> list[_Table]:
    """Undo a spreadsheet's conversion of series names, such as 007 to 7, or 3-4 to a date.

    Series of two tables are identical if they have the same images, or if they have an image in
    common and their names are the same number.
    """
    images_by_series = defaultdict[_SeriesKey, set[str]](set)
    for table_index, table in enumerate(tables):
        for row in table:
            images_by_series[_SeriesKey(table_index, row.series)].add(row.image)

    def get_name_priority(key: _SeriesKey) -> tuple[bool, int]:
        """Prefer a name that occurs in its images' paths, then one that has retained its zeros."""
        return f"/{key.name}/" in f"/{min(images_by_series[key])}", len(key.name)

    def is_same_series(key: _SeriesKey, other: _SeriesKey) -> bool:
        return (
            other.table_index != key.table_index
            and _SeriesKey(key.table_index, other.name) not in images_by_series
            and (
                is_same_number(key.name, other.name)
                or images_by_series[other] == images_by_series[key]
            )
        )

    canonical_keys_by_image = defaultdict[str, list[_SeriesKey]](list)
    canonical_names: dict[tuple[int, str], str] = {}
    for key in sorted(images_by_series, key=get_name_priority, reverse=True):
        images = sorted(images_by_series[key])
        candidates = dict.fromkeys(
            other for image in images for other in canonical_keys_by_image[image]
        )
        canonical_key = next((other for other in candidates if is_same_series(key, other)), key)
        canonical_names[key] = canonical_key.name
        if canonical_key is key:
            for image in images:
                canonical_keys_by_image[image].append(key)
    return [
        [row._replace(series=canonical_names[table_index, row.series]) for row in table]
        for table_index, table in enumerate(tables)
    ]
