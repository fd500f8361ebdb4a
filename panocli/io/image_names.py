"""Resolve the image names in a table, allowing for edits by users and spreadsheets."""

import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from panocli.errors import InputError
from panocli.io.files import StrPath, check_decodable, is_undecodable

_DIGITS = re.compile(r"[0-9]+")


class ImageId(NamedTuple):
    """The `series` and `image` cells that identify a row."""

    series: str
    image: str


ImagePaths = Mapping[ImageId, str | None]  # the full path of each image, if known
type _PathParts = tuple[str, ...]  # in reverse order: the file name comes first


def normalize_unicode(name: str) -> str:
    """Return `name` in NFC form, since macOS decomposes accented letters."""
    return unicodedata.normalize("NFC", name)


def split_path(path: str) -> _PathParts:
    """Return the normalized components of a POSIX or Windows `path`, in reverse order."""
    normalized_path = os.path.normpath(normalize_unicode(path).replace("\\", "/"))
    parts = normalized_path.replace(os.sep, "/").split("/")
    return tuple(part.strip() for part in parts[::-1] if part not in ("", ".", ".."))


def is_same_number(first: str, second: str) -> bool:
    """Compare as text or as numbers: a spreadsheet saves 007 as 7, and 1.10 as 1.1 or 1,1."""
    try:
        return first == second or float(first.replace(",", ".")) == float(second.replace(",", "."))
    except ValueError:
        return False


def mask_non_ascii(name: str) -> str:
    """Replace each run of non-ASCII characters with `?`, to compare names across encodings."""
    return re.sub(r"[^\0-\x7f]+", "?", name)


def get_natural_sort_key(name: str) -> str:
    """Return a case-insensitive sort key that orders 2 before 10."""
    padded_name = _DIGITS.sub(lambda match: match[0].rjust(24, "0"), name)
    return f"{padded_name.casefold()}\0{name}"


class _PathMultimap:
    """A map from path parts to image IDs.

    Keys are strings and only duplicates get a list, or garbage collection dominates the cost.
    """

    def __init__(self, entries: Iterable[tuple[_PathParts, ImageId]]) -> None:
        self._first_ids: dict[str, ImageId] = {}
        self._duplicate_ids: dict[str, list[ImageId]] = {}
        for parts, image_id in entries:
            key = "/".join(parts)
            if (first_id := self._first_ids.setdefault(key, image_id)) is not image_id:
                self._duplicate_ids.setdefault(key, [first_id]).append(image_id)

    def get(self, parts: _PathParts) -> list[ImageId]:
        key = "/".join(parts)
        if key not in self._first_ids:
            return []
        return self._duplicate_ids.get(key) or [self._first_ids[key]]


class ImageIndex:
    """An index of `images` by name and path suffix. Its errors name the table `table_path`."""

    def __init__(self, images: ImagePaths, table_path: StrPath) -> None:
        self._images = images
        self._table_path = table_path
        self._ids_by_suffix: dict[int, _PathMultimap] = {}  # for each suffix length
        self._assumed_prefix: _PathParts | None = None

    def find_image(self, name: str, series: str = "") -> ImageId | None:
        """Return the ID of the image that `name` refers to, or None if there is none.

        `name` may be the image's name, a suffix of its path, or its name with a directory prefix.
        `series` breaks ties. Raise `InputError` if `name` is ambiguous or in another encoding.
        """
        if (exact_id := ImageId(series, name)) in self._images:
            return exact_id
        if not (parts := split_path(name)):
            return None
        matches = (
            self._ids_by_name.get(parts)
            or self._match_path_suffix(parts)
            or self._match_prefixed_name(name, parts)
        )
        if not matches:
            self._check_encoding(name, parts[0])
            return None
        if len(matches) > 1:
            in_series = [match for match in matches if is_same_number(match.series.strip(), series)]
            matches = in_series or matches
        if len(matches) > 1:
            first, second = (f"{match.image} in series {match.series}" for match in matches[:2])
            raise InputError(
                f"{self._table_path}: {name} could be {first} or {second}; "
                "add its directory or its series"
            )
        return matches[0]

    @cached_property
    def _ids_by_name(self) -> _PathMultimap:
        return _PathMultimap((split_path(image_id.image), image_id) for image_id in self._images)

    @cached_property
    def _undecodable_names(self) -> dict[str, str]:
        """The file names that are not UTF-8, keyed by their `mask_non_ascii` form."""
        names = (split_path(image)[0] for _, image in self._images if is_undecodable(image))
        return {mask_non_ascii(name): name for name in names}

    def _match_path_suffix(self, parts: _PathParts) -> list[ImageId]:
        """Return the images whose full path ends in `parts`."""
        if (length := len(parts)) not in self._ids_by_suffix:
            self._ids_by_suffix[length] = _PathMultimap(
                (split_path(path or image_id.image)[:length], image_id)
                for image_id, path in self._images.items()
            )
        return self._ids_by_suffix[length].get(parts)

    def _match_prefixed_name(self, name: str, parts: _PathParts) -> list[ImageId]:
        """Return the images whose name is the longest proper suffix of `name`."""
        for length in range(len(parts) - 1, 0, -1):
            if matches := self._ids_by_name.get(parts[:length]):
                prefix = parts[length:]
                return [match for match in matches if self._is_valid_prefix(match, name, prefix)]
        return []

    def _is_valid_prefix(self, image_id: ImageId, name: str, prefix: _PathParts) -> bool:
        """Test whether `name`, which is `prefix` plus the name of `image_id`, can be its path."""
        if (path := self._images[image_id]) is None:
            self._assumed_prefix = self._assumed_prefix or prefix
            if self._assumed_prefix != prefix:
                raise InputError(
                    f"{self._table_path}: {name} is in another directory than the preceding names, "
                    "so the directory of the answers is ambiguous; pass --data"
                )
            return True
        if not PureWindowsPath(name).root:
            return False
        if Path(name).exists() and Path(path).exists():
            return Path(name).samefile(path)
        # An absolute path from another machine matches if its data directory has the same name.
        actual_prefix = split_path(path)[len(split_path(image_id.image)) :]
        return actual_prefix[:1] == prefix[:1]

    def _check_encoding(self, name: str, file_name: str) -> None:
        """Raise `InputError` if `name` has no match because it or the image's name is not UTF-8."""
        check_decodable(name, self._table_path)
        if undecodable_name := self._undecodable_names.get(mask_non_ascii(file_name)):
            location = f"{self._table_path} names {name}, but in the answers or data"
            check_decodable(undecodable_name, location)
