"""List the image files under a directory, or those named on standard input."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from panocli.errors import InputError
from panocli.io.file_types import (
    CREDITS_FILE_NAME,
    TRUTH_FILE_NAME,
    find_raw_duplicates,
    is_generated_drawing,
    is_ignored_entry,
    is_image_name,
)
from panocli.io.files import STREAM, decode_utf8, read_bytes
from panocli.io.image_names import get_natural_sort_key
from panocli.io.tables import resolve_cell_path

ImageEntry = tuple[str, str]  # the image's name in output rows, and its path


def list_image_names(root: Path) -> list[str]:
    """Return the result of `walk_directory(root)` in natural order."""
    return sorted(walk_directory(root), key=get_natural_sort_key)


def walk_directory(root: Path) -> list[str]:
    """Return the relative paths of the images under `root`, in arbitrary order.

    Symlinks are followed, and a directory that is reachable by several paths is listed once.
    """
    names: list[str] = []
    visited_ids = set()
    pending_directories = [""]
    # Symlinks are visited last, so that a directory is listed under its real name if possible.
    pending_symlinks: list[str] = []
    while pending_directories or pending_symlinks:
        prefix = (pending_directories or pending_symlinks).pop()
        try:
            metadata = (root / prefix).stat()
            if (directory_id := (metadata.st_dev, metadata.st_ino)) in visited_ids:
                continue
            visited_ids.add(directory_id)
            with os.scandir(root / prefix) as entries:
                for entry in entries:
                    if is_ignored_entry(entry.name):
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        pending_directories.append(f"{prefix}{entry.name}/")
                    elif entry.is_symlink() and Path(entry.path).is_dir():
                        pending_symlinks.append(f"{prefix}{entry.name}/")
                    elif is_image_name(entry.name) and not is_generated_drawing(entry.path):
                        names.append(prefix + entry.name)
        except OSError as error:
            raise InputError(f"{root / prefix}: cannot be listed: {error.strerror}") from None
        if not pending_directories:
            pending_symlinks.sort(reverse=True)
    raw_duplicates = find_raw_duplicates(names)
    return [name for name in names if name not in raw_duplicates]


def list_image_paths(path: Path) -> list[Path]:
    """Return `[path]` for a file, and the images under `path` for a directory."""
    if not path.exists():
        raise InputError(f"{path}: no such file or directory")
    if not path.is_dir():
        return [path]
    if not (names := list_image_names(path)):
        raise InputError(f"{path}: holds no images")
    return [path / name for name in names]


def read_entries_from_stdin() -> list[ImageEntry]:
    """Read image paths from standard input, separated by line breaks or NUL bytes.

    Directories and other files are skipped silently, so that the output of `find` is valid input.
    """
    current_directory = Path.cwd()
    data = read_bytes(STREAM)
    if data.count(b"\0") * 4 < len(data) and data.endswith(b"\0"):  # `find -print0`, not UTF-16
        names = os.fsdecode(data).split("\0")
    else:
        names = [line.strip() for line in decode_utf8(data, STREAM).split("\n")]
    entries = [
        (name, f"{resolve_cell_path(name, current_directory)}")
        for name in names
        if is_image_name(name)
    ]
    return drop_raw_duplicates(_drop_ignored_entries(entries))


def _drop_ignored_entries(entries: list[ImageEntry]) -> list[ImageEntry]:
    """Drop generated drawings, and paths with an ignored component below the common directory."""
    if not entries:
        return entries
    common_directory = Path(os.path.commonpath([Path(path).parent for _, path in entries]))
    common_depth = len(common_directory.parts)
    return [
        (name, path)
        for name, path in entries
        if not any(map(is_ignored_entry, Path(path).parts[common_depth:]))
        and not is_generated_drawing(path)
    ]


def drop_raw_duplicates(entries: list[ImageEntry]) -> list[ImageEntry]:
    """Drop the RAW files for which `entries` has a developed image of the same exposure."""
    raw_duplicates = find_raw_duplicates([path for _, path in entries])
    return [(name, path) for name, path in entries if path not in raw_duplicates]


def find_adjacent_tables(image_paths: Iterable[str]) -> Iterator[Path]:
    """Yield the credits and truth files that exist in the directories of `image_paths`."""
    for directory in {path.rpartition(os.sep)[0] for path in image_paths}:
        for file_name in (CREDITS_FILE_NAME, TRUTH_FILE_NAME):
            if (table_path := Path(directory, file_name)).is_file():
                yield table_path
