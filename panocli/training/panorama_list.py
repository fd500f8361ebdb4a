"""List and read the panoramas from which series are generated and networks are trained."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2

from panocli.errors import InputError
from panocli.images.reading import read_rgb
from panocli.images.walk import list_image_names
from panocli.io.files import StrPath
from panocli.io.tables import Row, read_table, resolve_table_path
from panocli.training.synthesis.views import Panorama

MIN_ELEVATION_SPAN = 20  # degrees from top to bottom
_MIN_ASPECT_RATIO = 1.9  # a full equirectangular image has 2


class PanoramaEntry(NamedTuple):
    """A listed panorama that has not been read."""

    path: Path
    row: Row
    origin: str  # the directory, or the table and line, for error messages


def list_panoramas(list_path: StrPath) -> list[PanoramaEntry]:
    """List a directory, or a CSV with `file` and optionally `source,place,top,bottom,weight`."""
    path = Path(list_path)
    if path.is_dir():
        entries = [
            PanoramaEntry(path / name, {"file": name}, f"{list_path}")
            for name in list_image_names(path)
        ]
    else:
        entries = [
            PanoramaEntry(
                resolve_table_path(row["file"], path, line), row, f"{list_path}, line {line}"
            )
            for line, row in read_table(path, ["file"])
        ]
    if len(entries) < 2:
        raise InputError(f"{list_path}: needs at least 2 panoramas, but has {len(entries)}")
    return entries


def read_panoramas(entries: Sequence[PanoramaEntry], max_width: int) -> list[Panorama]:
    """Read and validate `entries`, downscaling those that are wider than `max_width` pixels."""
    return [_read_panorama(entry, max_width) for entry in entries]


def _read_panorama(entry: PanoramaEntry, max_width: int) -> Panorama:
    path, row, origin = entry
    pixels = read_rgb(path)
    height, width = pixels.shape[:2]
    default_top = min(180 * height / width, 90)  # a band about the horizon, with square pixels
    top = _parse_number(entry, "top", default_top)
    bottom = _parse_number(entry, "bottom", -default_top)
    weight = _parse_number(entry, "weight", 1)
    if not 0 < weight < math.inf:
        raise InputError(f"{origin}: weight must be a finite number above 0, not {weight:g}")
    if width < _MIN_ASPECT_RATIO * height or not top - bottom >= MIN_ELEVATION_SPAN:
        raise InputError(
            f"{origin}: {row['file']} ({width}x{height}, top {top:g}, bottom {bottom:g}) is not a "
            "360-degree panorama: it must be at least twice as wide as high, and span at least "
            f"{MIN_ELEVATION_SPAN} degrees from top to bottom"
        )
    if width > max_width:
        size = (max_width, round(height * max_width / width))
        pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    location = row.get("place") or row["file"]
    return Panorama(pixels, top, bottom, row.get("source", ""), location, weight)


def _parse_number(entry: PanoramaEntry, column: str, default: float) -> float:
    """Parse the cell in `column`, which may have a decimal comma; if it is empty, use `default`."""
    if not (text := entry.row.get(column)):
        return default
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise InputError(
            f"{entry.origin}: {column} must be a number, such as 32.5, not {text!r}"
        ) from None
