"""List the series and their images, in the order that every matrix file uses."""

from typing import NamedTuple

from panocli.io.files import StrPath
from panocli.io.path_conflicts import check_path_conflicts
from panocli.io.tables import write_table
from panocli.outliers.formats.series_discovery import find_series, list_data_files


class ImageListRow(NamedTuple):
    """An image with its two indices in a matrix file. The field names are the CSV columns."""

    series_index: int
    picture_index: int
    series: str
    image: str
    path: str


def list_pictures(
    data: StrPath,
    out: StrPath | None = None,
    *,
    series: str | None = None,
    layout: str | None = None,
) -> list[ImageListRow]:
    """Return a row for each image of `data`. If `out` is given, also write them as a CSV."""
    all_series = find_series(data, series=series, layout=layout)
    check_path_conflicts(list_data_files(data, all_series), [out])
    rows = [
        ImageListRow(series_index, image_index, series_name, image_name, path)
        for series_index, (series_name, image_names, paths, *_) in enumerate(all_series)
        for image_index, (image_name, path) in enumerate(zip(image_names, paths, strict=True))
    ]
    if out is not None:
        write_table(out, ImageListRow._fields, rows)
    return rows
