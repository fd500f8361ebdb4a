"""Find the input images of `group`."""

import os
from collections.abc import Sequence
from pathlib import Path

from panocli.errors import InputError
from panocli.images.walk import drop_raw_duplicates, read_entries_from_stdin, walk_directory
from panocli.io.file_types import is_ignored_entry, is_image_name
from panocli.io.files import StrPath, get_file_id, is_stream
from panocli.io.image_names import get_natural_sort_key
from panocli.progress import format_count, log

type _Entry = tuple[str, str]  # an image's name and its full path

_MAX_LOGGED_SOURCES = 3


def find_images(
    sources: Sequence[StrPath], output_directory: StrPath | None = None
) -> dict[str, str]:
    """Map image names to full paths, in natural order, excluding those in `output_directory`.

    Names are relative to the source if that is a single directory, and otherwise as given. A file
    with several names is listed once, preferably under one that is not a symlink.
    """
    entries = [entry for source in sources for entry in _list_entries(source, len(sources) == 1)]
    if output_directory is not None:
        entries = _exclude_output_directory(entries, Path(output_directory), sources)
    entries = drop_raw_duplicates(entries)
    entries.sort(key=lambda entry: (Path(entry[1]).is_symlink(), get_natural_sort_key(entry[0])))
    entries_by_file: dict[object, _Entry] = {}
    for name, path in entries:
        entries_by_file.setdefault(get_file_id(path), (name, path))

    source_names = ", ".join(map(str, sources[:_MAX_LOGGED_SOURCES]))
    if len(sources) > _MAX_LOGGED_SOURCES:
        source_names += " ..."
    if not entries_by_file:
        raise InputError(f"{source_names or 'PHOTOS'}: no images found")
    log.info("found %s in %s", format_count(len(entries_by_file), "image"), source_names)
    if duplicate_count := len(entries) - len(entries_by_file):
        log.info("skipped %s of the same files", format_count(duplicate_count, "duplicate name"))
    return dict(sorted(entries_by_file.values(), key=lambda entry: get_natural_sort_key(entry[0])))


def _list_entries(source: StrPath, is_only_source: bool) -> list[_Entry]:
    path = Path(source)
    if is_stream(source):
        return read_entries_from_stdin()
    if path.is_dir():
        prefix = Path() if is_only_source else path
        root = path.absolute()
        return [(f"{prefix / name}", f"{root / name}") for name in walk_directory(path)]
    if not path.exists():
        raise InputError(f"{source}: no such file or directory")
    # Other files are skipped silently, so that a shell's `*` can supply the sources.
    is_image = is_image_name(path.name) and not is_ignored_entry(path.name)
    return [(f"{path}", f"{path.absolute()}")] if is_image else []


def _exclude_output_directory(
    entries: list[_Entry], output_directory: Path, sources: Sequence[StrPath]
) -> list[_Entry]:
    """Drop the entries under `output_directory`, which an earlier run has written."""
    root = output_directory.resolve()
    if any(Path(path).resolve().is_relative_to(root) for path in sources if not is_stream(path)):
        raise InputError(
            f"{output_directory}: contains the input images; pass another directory as --into"
        )
    # `os.path.dirname` is much cheaper than a `Path` for every file.
    parents = [os.path.dirname(path) for _, path in entries]  # noqa: PTH120
    excluded = {parent for parent in set(parents) if Path(parent).resolve().is_relative_to(root)}
    retained_entries = [
        entry for entry, parent in zip(entries, parents, strict=True) if parent not in excluded
    ]
    if excluded_count := len(entries) - len(retained_entries):
        log.info("skipped %s in %s", format_count(excluded_count, "image"), output_directory)
    return retained_entries
