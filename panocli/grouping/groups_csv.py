"""Read and write the groups CSV, which assigns each image to a panorama."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from panocli.errors import InputError
from panocli.io.files import StrPath, read_text
from panocli.io.image_names import ImageId, ImageIndex, normalize_unicode
from panocli.io.tables import Row, parse_confidences, parse_table, write_table
from panocli.progress import format_count, log
from panocli.status import Status, parse_status_cell


class GroupAssignment(NamedTuple):
    """One image's panorama and position. `panorama` is "" for an image in none."""

    image: str
    panorama: str
    position: int | None
    confidence: float | None
    status: Status


class GroupRow(NamedTuple):
    """The public form of a `GroupAssignment`. `panorama` is None for an image in none."""

    image: str
    panorama: str | None
    position: int | None
    confidence: float | None
    status: str


def to_group_rows(assignments: Iterable[GroupAssignment]) -> list[GroupRow]:
    return [
        GroupRow(row.image, row.panorama or None, row.position, row.confidence, row.status)
        for row in assignments
    ]


def write_groups(output_path: StrPath, assignments: Iterable[GroupAssignment]) -> None:
    write_table(output_path, GroupRow._fields, to_group_rows(assignments))


def read_groups(path: StrPath) -> list[GroupAssignment]:
    """Read a groups CSV; raise `InputError` for a missing column or an unknown status."""
    if (assignments := parse_groups(read_text(path), path, strict=True)) is None:
        raise InputError(f"{path}: needs a header with the columns image,panorama")
    return assignments


def read_corrections(
    path: StrPath, image_paths: Mapping[str, str]
) -> dict[ImageId, GroupAssignment]:
    """Read the rows of a groups CSV that refer to `image_paths`; warn if none is reviewed."""
    assignments = read_groups(path)
    if not any(row.status.is_reviewed for row in assignments):
        log.warning("%s: has no row with the status reviewed, so it corrects nothing", path)
    rows_by_image = index_assignments_by_image(assignments, image_paths, path)
    return {ImageId("", image): row for image, row in rows_by_image.items()}


def parse_groups(text: str, path: StrPath, *, strict: bool = False) -> list[GroupAssignment] | None:
    """Parse `text`, or return None if it lacks the columns `image` and `panorama`.

    With `strict`, an unknown status raises `InputError`.
    """
    if (rows := parse_table(text, ["image", "panorama"], path)) is None:
        return None
    return [
        parse_group_row(row, f"{path}, line {line}", confidence, strict=strict)
        for (line, row), confidence in zip(rows, parse_confidences(rows, path), strict=True)
    ]


def parse_group_row(
    row: Row, location: str, confidence: float | None = None, *, strict: bool = True
) -> GroupAssignment:
    """Parse the cells `row`. `location` is the file and line for error messages."""
    if not row["image"]:
        raise InputError(f"{location}: needs an image name in the column image")
    position = row.get("position", "").removesuffix(".0")
    return GroupAssignment(
        row["image"],
        normalize_unicode(row["panorama"]),
        int(position) if position.isdecimal() else None,
        confidence,
        parse_status_cell(row.get("status", ""), location, strict=strict),
    )


def index_assignments_by_image(
    assignments: Iterable[GroupAssignment], image_paths: Mapping[str, str | None], path: StrPath
) -> dict[str, GroupAssignment]:
    """Key the `assignments` of the file `path` by the names in `image_paths`.

    The values of `image_paths` are full paths, where known. Rows of other images are ignored with
    a warning. Of two rows for one image, a reviewed one takes precedence.
    """
    paths_by_id = {ImageId("", name): image_path for name, image_path in image_paths.items()}
    index = ImageIndex(paths_by_id, path)
    rows_by_image: dict[str, GroupAssignment] = {}
    unknown_names = []
    for row in assignments:
        if (image_id := index.find_image(row.image)) is None:
            unknown_names.append(row.image)
        elif rows_by_image.setdefault(image_id.image, row).panorama != row.panorama:
            raise InputError(f"{path}: {image_id.image} is listed in two panoramas; delete one row")
        elif row.status.is_reviewed:
            rows_by_image[image_id.image] = row
    if unknown_names:
        log.warning(
            "%s: ignored %s matching no input image, such as %s",
            path,
            format_count(len(unknown_names), "name"),
            unknown_names[0],
        )
    return rows_by_image
