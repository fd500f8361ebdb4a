"""Read the table of (image, template) pairs, and write the table of matches and its drawings."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, fields
from hashlib import sha256
from os import fsencode
from pathlib import Path
from typing import NamedTuple

import numpy as np

from panocli.errors import InputError
from panocli.images.boxes import Match
from panocli.images.walk import list_image_paths
from panocli.images.writing import encode_image
from panocli.io.files import StrPath, write_bytes
from panocli.io.path_conflicts import ImplicitOutput, create_drawing_output
from panocli.io.tables import read_table, resolve_table_path, write_table

_MATCH_COLUMNS = ("image", "template", *(field.name for field in fields(Match)))
_MAX_STEM_LENGTH = 24  # characters of up to 4 bytes each, so that a file name fits in 255 bytes


class Pair(NamedTuple):
    """An image, and a template to search for in it."""

    image: Path
    template: Path


def read_pairs(path: StrPath) -> list[Pair]:
    """Read the distinct rows of a template,image CSV. Paths are relative to its directory."""
    pairs = []
    for line, row in read_table(path, ["template", "image"]):
        if not (row["template"] and row["image"]):
            raise InputError(f"{path}, line {line}: needs both a template and an image")
        image_path = resolve_table_path(row["image"], path, line)
        template_path = resolve_table_path(row["template"], path, line)
        pairs.append(Pair(image_path, template_path))
    if not pairs:
        raise InputError(f"{path}: lists no pairs")
    return list(dict.fromkeys(pairs))


def list_all_pairs(image_paths: Iterable[StrPath], template_paths: Iterable[StrPath]) -> list[Pair]:
    """Pair every image with every template. A directory stands for the images under it."""
    templates = _expand_paths(template_paths)
    return [Pair(image, template) for image in _expand_paths(image_paths) for template in templates]


def _expand_paths(paths: Iterable[StrPath]) -> list[Path]:
    return list(dict.fromkeys(file for path in paths for file in list_image_paths(Path(path))))


def write_matches(path: StrPath, matches_by_pair: Mapping[Pair, list[Match]]) -> None:
    """Write a CSV with a row for each match."""
    rows = (
        (*map(str, pair), *_format_match(match))
        for pair, matches in matches_by_pair.items()
        for match in matches
    )
    write_table(path, _MATCH_COLUMNS, rows)


def _format_match(match: Match) -> Iterable[object]:
    angle = int(match.angle) if match.angle == int(match.angle) else match.angle
    return (asdict(match) | {"angle": angle, "mirrored": int(match.mirrored)}).values()


def list_drawing_outputs(directory: Path, pair: Pair) -> list[ImplicitOutput]:
    """List the files for the boxes and the score map of `pair`.

    Their names include a hash of both absolute paths, so images with equal names do not collide.
    """
    path_hash = sha256(b"\0".join(fsencode(path.resolve()) for path in pair)).hexdigest()[:8]
    stem = "__".join(path.stem[:_MAX_STEM_LENGTH] for path in pair)
    return [
        create_drawing_output(directory / f"{stem}-{path_hash}.{suffix}.png")
        for suffix in ("boxes", "scores")
    ]


def write_drawings(
    directory: Path, pair: Pair, box_drawing: np.ndarray, score_drawing: np.ndarray
) -> None:
    """Write the two RGB drawings of `pair` to the files of `list_drawing_outputs`."""
    outputs = list_drawing_outputs(directory, pair)
    for output, rgb in zip(outputs, (box_drawing, score_drawing), strict=True):
        write_bytes(output.path, encode_image(rgb, compress_level=1))
