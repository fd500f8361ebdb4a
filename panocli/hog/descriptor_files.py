"""Name, claim and write the output files of `panocli hog --descriptors`."""

import json
import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from panocli.errors import ImageError
from panocli.hog.validation import format_byte_count
from panocli.images.walk import list_image_paths
from panocli.io.files import open_atomic, read_text, write_text
from panocli.io.path_conflicts import ImplicitOutput, check_path_conflicts, create_drawing_output

# In the order of the output fields of `DescriptorFiles`.
_SUFFIXES = ".descriptors.npy", ".boxes.npy", ".hog.png", ".hog.json"
# Matches the start of a metadata file that panocli wrote.
_METADATA_SIGNATURE = rb'\A\{"picture": "'


class DescriptorFiles(NamedTuple):
    """The paths of an image and of its outputs, whose names include the image's suffix."""

    image: Path
    descriptors: Path
    boxes: Path
    drawing: Path
    metadata: Path


def list_descriptor_files(sources: Sequence[Path], output_directory: Path) -> list[DescriptorFiles]:
    """List the paths for every image in `sources`, which are image files and directories.

    `output_directory` mirrors the tree under the common ancestor of `sources`, so images with the
    same name in different directories do not collide.
    """
    images_by_absolute_path: dict[Path, Path] = {}
    source_directories = []
    for source in sources:
        images_by_absolute_path |= {_to_absolute(path): path for path in list_image_paths(source)}
        source_directories.append(_to_absolute(source if source.is_dir() else source.parent))
    root = os.path.commonpath(source_directories)
    return [
        DescriptorFiles(
            image_path,
            *(output_directory / f"{path.relative_to(root)}{suffix}" for suffix in _SUFFIXES),
        )
        for path, image_path in images_by_absolute_path.items()
    ]


def claim_outputs(files: DescriptorFiles, byte_count: int, draw: bool = False) -> None:
    """Mark the outputs in `files` as belonging to `files.image`.

    Raise `InputError` if one is a user's file or belongs to another image, or if the disk has less
    than `byte_count` free.
    """
    outputs = [
        ImplicitOutput(files.descriptors, _METADATA_SIGNATURE, files.metadata),
        ImplicitOutput(files.boxes, _METADATA_SIGNATURE, files.metadata),
        ImplicitOutput(files.metadata, _METADATA_SIGNATURE),
    ]
    if draw:
        outputs.append(create_drawing_output(files.drawing))
    check_path_conflicts([], outputs, dry_run=True)
    if files.metadata.exists():
        _check_owner(files)
    free_bytes = shutil.disk_usage(files.descriptors.parent).free
    if byte_count > free_bytes:
        raise ImageError(
            files.image,
            f"its descriptors would take {format_byte_count(byte_count)}, "
            f"but only {format_byte_count(free_bytes)} is free; use a larger --step",
        )
    # Without metadata, the arrays of a killed run would be taken for a user's files.
    if not files.metadata.exists():
        write_metadata(files, {})


def write_metadata(files: DescriptorFiles, options: Mapping[str, object]) -> None:
    """Write the image's path and `options` to `files.metadata` as JSON."""
    metadata = {"picture": _get_relative_image_path(files), **options}
    write_text(files.metadata, json.dumps(metadata, default=repr) + "\n")


def write_array_chunks(
    path: Path, shape: tuple[int, int], dtype: type, chunks: Iterable[np.ndarray]
) -> None:
    """Write consecutive `chunks` as one .npy array, holding only one in memory at a time."""
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
    with open_atomic(path) as file:
        np.lib.format.write_array_header_1_0(file, header)
        for chunk in chunks:
            file.write(chunk.data)


def _check_owner(files: DescriptorFiles) -> None:
    """Raise `ImageError` unless the existing `files.metadata` names `files.image`."""
    try:
        owner = json.loads(read_text(files.metadata))["picture"]
    except ValueError, KeyError:
        raise ImageError(files.image, f"{files.metadata} is corrupt; delete it") from None
    if owner != _get_relative_image_path(files):
        owner_path = _to_absolute(files.metadata.parent.resolve() / owner)
        raise ImageError(
            files.image, f"{files.descriptors} belongs to {owner_path}; use another directory"
        )


def _get_relative_image_path(files: DescriptorFiles) -> str:
    """Return the image's path from the metadata file, so that both can be moved together."""
    return os.path.relpath(files.image.resolve(), files.metadata.parent.resolve())


def _to_absolute(path: Path) -> Path:
    """Remove ".." but keep symbolic links, so that the outputs of a link take the link's name."""
    return Path(os.path.normpath(path.absolute()))
