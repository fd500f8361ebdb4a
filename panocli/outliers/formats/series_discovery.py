"""Find the series in a directory, a manifest or a list of paths on standard input."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from panocli.errors import InputError
from panocli.images.walk import (
    ImageEntry,
    drop_raw_duplicates,
    find_adjacent_tables,
    read_entries_from_stdin,
    walk_directory,
)
from panocli.io.file_types import is_image_name
from panocli.io.files import StrPath, check_decodable, is_stream, is_undecodable
from panocli.io.image_names import ImageId, get_natural_sort_key
from panocli.io.tables import read_table, resolve_table_path
from panocli.outliers.formats.sample_data import drop_sample_images
from panocli.outliers.formats.series_layouts import LAYOUTS, create_series, group_by_layout
from panocli.outliers.formats.series_selection import select_series_ranges
from panocli.outliers.series import Series
from panocli.progress import format_count, log


def find_series(
    data: StrPath, *, series: str | None = None, layout: str | None = None
) -> list[Series]:
    """Return the series of `data` in natural order, or only the ranges `series`, such as "1-30"."""
    return find_selected_and_all_series(data, series, layout)[0]


def find_selected_and_all_series(
    data: StrPath, ranges: str | None, layout: str | None
) -> tuple[list[Series], list[Series]]:
    """Return the series of `data` that are in `ranges`, and all of them, in natural order."""
    if layout not in (None, *LAYOUTS):
        raise InputError(f"layout must be one of {', '.join(LAYOUTS)}, not {layout}")
    all_series, layout_label = _read_all_series(data, layout)
    if not all_series:
        raise InputError(f"{data}: no images found")
    all_series.sort(key=lambda series: get_natural_sort_key(series.name))
    selected_series = all_series if ranges is None else select_series_ranges(all_series, ranges)
    log.info(
        "found %d%s series, %s, in %s (%s)",
        len(selected_series),
        "" if ranges is None else f" of {len(all_series)}",
        format_count(sum(len(series.images) for series in selected_series), "image"),
        data,
        layout_label,
    )
    return selected_series, all_series


def list_data_files(data: StrPath, all_series: Sequence[Series]) -> Iterator[StrPath]:
    """Yield the inputs that `data` implies: itself, its images, and the tables beside them."""
    yield data
    yield from (path for series in all_series for path in series.paths)
    yield from find_adjacent_tables(series.paths[0] for series in all_series)


def get_image_paths(all_series: Sequence[Series]) -> dict[ImageId, str]:
    return {
        image_id: path
        for series in all_series
        for image_id, path in zip(series.ids, series.paths, strict=True)
    }


def _read_all_series(data: StrPath, layout: str | None) -> tuple[list[Series], str]:
    """Return the unsorted series of `data`, and a label of its layout for the log."""
    if is_stream(data):
        entries = read_entries_from_stdin()
        return group_by_layout(drop_sample_images(entries), layout, "standard input")
    if Path(data).is_dir():
        prefix = os.path.join(Path(data).absolute(), "")  # noqa: PTH118 (a string joins faster)
        entries = [(name, prefix + name) for name in walk_directory(Path(data))]
        return group_by_layout(drop_sample_images(entries), layout, f"{data}")
    if not Path(data).exists():
        raise InputError(f"{data}: no such directory or manifest")
    if is_image_name(f"{data}"):
        raise InputError(f"{data}: is an image; pass the directory that contains the series")
    return _read_manifest(Path(data)), "manifest"


def _read_manifest(manifest_path: Path) -> list[Series]:
    rows = read_table(manifest_path, ["series", "path"])
    for line_number, row in rows:
        location = f"{manifest_path}, line {line_number}"
        if not (row["series"] and row["path"]):
            raise InputError(f"{location}: needs both a series and a path")
        if not is_undecodable(row["path"]):  # else both may hold a real directory name's bytes
            check_decodable(row["series"], location)
    entries = [
        (row["path"], f"{resolve_table_path(row['path'], manifest_path, line_number).absolute()}")
        for line_number, row in rows
    ]
    retained_entries = set(drop_sample_images(drop_raw_duplicates(entries)))
    groups: dict[str, list[ImageEntry]] = {}
    for (_, row), entry in zip(rows, entries, strict=True):
        if entry in retained_entries:
            groups.setdefault(" ".join(row["series"].split()), []).append(entry)
    return [create_series(name, group, f"{manifest_path}") for name, group in groups.items()]
