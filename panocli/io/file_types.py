"""Classify files by name: images, RAW duplicates, ignored entries and generated drawings."""

import os
import re
from collections.abc import Sequence

# `make-series` and the sample data have these two files beside their images.
CREDITS_FILE_NAME = "sample-credits.csv"
TRUTH_FILE_NAME = "truth.txt"

DRAWING_PNG_TEXT = ("Software", "panocli")  # the text chunk of every PNG that panocli writes
DRAWING_SIGNATURE = "\0".join(DRAWING_PNG_TEXT).encode()

_DECODABLE_SUFFIXES = (
    "jpg jpeg jpe jfif mpo png apng webp tif tiff bmp gif pbm pgm ppm pnm pfm avif "
    "jp2 jpf jpx j2k j2c jpc heic heif hif"
)
_RAW_SUFFIXES = "dng cr2 cr3 crw nef nrw arw orf raf rw2 pef srw raw"
# RAW and JPEG XL cannot be decoded, but are listed so that they are reported and not skipped.
_IMAGE_SUFFIXES = frozenset(f"{_DECODABLE_SUFFIXES} {_RAW_SUFFIXES} jxl".split())
_DOTTED_RAW_SUFFIXES = tuple(f".{suffix}" for suffix in _RAW_SUFFIXES.split())
# Entries that archivers, desktops and network storage create, in lower case.
_IGNORED_NAMES = frozenset(
    {"__macosx", "$recycle.bin", "recycler", "system volume information", "lost+found"}
    | {"@eadir", "#recycle", "#snapshot", "@recycle", "@recently-snapshot", "@__thumb"}
)
# Pixel phones write X.RAW-01.COVER.jpg (or X.RAW-01.MP.COVER.jpg) and X.RAW-02.ORIGINAL.dng.
_PIXEL_RAW_SUFFIX = re.compile(r"\.raw-[0-9]+\.[^/]*$")


def is_ignored_entry(name: str) -> bool:
    """Test whether the file or directory `name` is hidden, or is system metadata."""
    return name.lower() in _IGNORED_NAMES or (name.startswith(".") and name not in (".", ".."))


def is_image_name(name: str) -> bool:
    """Test whether `name` has the suffix of an image format, in any letter case."""
    _, dot, suffix = name.rpartition(".")
    return bool(dot) and suffix.lower() in _IMAGE_SUFFIXES


def find_raw_duplicates(names: Sequence[str]) -> set[str]:
    """Return the RAW files among `names` that have a developed image of the same exposure."""
    raw_names = {name for name in names if name[-4:].lower() in _DOTTED_RAW_SUFFIXES}
    if not raw_names:
        return set()
    developed_exposures = {_get_exposure_name(name) for name in names if name not in raw_names}
    return {
        name
        for name in raw_names
        if developed_exposures & {name.casefold(), _get_exposure_name(name)}
    }


def _get_exposure_name(name: str) -> str:
    """Return the case-folded part of `name` that the files of one exposure share."""
    return _PIXEL_RAW_SUFFIX.sub(".", name.casefold()).rpartition(".")[0]


def is_generated_drawing(path: str) -> bool:
    """Test whether `path` is a PNG that panocli wrote."""
    # This runs for every listed file, and a Path costs more than these calls.
    if not path.endswith(".png") or not os.path.isfile(path):  # noqa: PTH113
        return False
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return DRAWING_SIGNATURE in file.read(128)
    except OSError:
        return False  # decoding it reports the error
