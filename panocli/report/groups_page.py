"""Build the review page for groups: each panorama, with the unassigned images nearest to it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from panocli.confidence import compute_series_certainty
from panocli.grouping.assignments import count_assignments
from panocli.grouping.groups_csv import GroupAssignment, GroupRow, to_group_rows
from panocli.grouping.pair_model import ComparedPairs, get_feature_column
from panocli.grouping.panorama_directories import reserve_unique_name
from panocli.grouping.positions import select_aligned_pairs
from panocli.images.bit_depth import resize_image, to_uint8
from panocli.images.reading import read_pixels
from panocli.io.files import StrPath
from panocli.outliers.formats.answers import get_base_name
from panocli.parallel.chunks import TaskFailure
from panocli.parallel.local_pool import run_local
from panocli.report.explanations import (
    MAX_NEIGHBOURS,
    SIDES,
    describe_colour_difference,
    replace_invalid_utf8,
)
from panocli.report.page import (
    Assignment,
    Card,
    CsvRow,
    Review,
    RunInfo,
    Section,
    compute_error_probability,
    encode_data_url,
    format_csv_head,
    format_csv_tail,
    get_file_size,
    get_original_urls,
    write_review,
)
from panocli.report.thumbnails import ThumbnailBudget
from panocli.status import REVIEWED

_MAX_UNASSIGNED_PER_SECTION = 9
_MAX_IMAGES_PER_PAGE = 5000
_MIN_CANDIDATE_SCORE = 5  # above it, an unassigned image is displayed with its match's panorama


class _Match(NamedTuple):
    """An image that was compared with a query image."""

    row_index: int
    side: str  # the side of the query image that it adjoins
    overlaps: bool
    score: float


class _Group(NamedTuple):
    panorama_name: str  # empty for a batch of unassigned images
    row_indices: list[int]


class _Preview(NamedTuple):
    thumbnail: bytes
    colour_grid: np.ndarray  # (6, 6, 3) YCrCb


def write_groups_page(
    rows: Sequence[GroupAssignment],
    image_paths: Mapping[int, str],
    compared_pairs: ComparedPairs,
    output_path: StrPath,
    run: RunInfo,
    jobs: int | None,
    limit: int,
) -> None:
    """Write the review page for the group assignments `rows`, using `jobs` processes.

    The keys of `image_paths` and the pairs of `compared_pairs` are indices into `rows`. The page
    displays the `limit` groups with the most expected errors, and those reviewed before.
    """
    matches = _rank_matches(compared_pairs)
    groups = _collect_groups(rows, image_paths, matches)
    selected_groups = _select_groups(groups, rows, limit)
    tasks = [
        (index, image_paths[index]) for group in selected_groups for index in group.row_indices
    ]
    worker = partial(_create_preview, ThumbnailBudget.from_image_count(len(tasks)))
    results = run_local(worker, tasks, jobs=jobs, unit="picture")
    previews = {
        index: result for (index, _), result in results if not isinstance(result, TaskFailure)
    }
    used_names = {row.panorama.casefold() for row in rows}

    def create_card(index: int) -> Card:
        row = rows[index]
        card_matches = [match for match in matches[index] if match.row_index in previews]
        # Matches within the image's own panorama come first.
        card_matches.sort(
            key=lambda match: rows[match.row_index].panorama != (row.panorama or None)
        )
        external_matches = [
            match for match in card_matches if rows[match.row_index].panorama != row.panorama
        ]
        neighbours = dict.fromkeys([*card_matches[: MAX_NEIGHBOURS - 1], *external_matches[:1]])
        return Card(
            row_index=index,
            image=replace_invalid_utf8(row.image),
            confidence=row.confidence,
            error_text="",
            explanation=replace_invalid_utf8(
                _explain_assignment(index, card_matches, rows, previews)
            ),
            thumbnail_url=encode_data_url(previews[index].thumbnail if index in previews else None),
            original_urls=get_original_urls(image_paths[index], output_path),
            neighbours=[(match.row_index, match.side) for match in neighbours],
        )

    sections = [
        Section(
            title="Panorama" if name else "Pictures in no panorama",
            name=replace_invalid_utf8(name),
            note="",
            assignments=[_create_assignment(name)] if name else [],
            spare_assignments=[
                _create_assignment(
                    reserve_unique_name(Path(rows[index].image).stem.strip(), "", used_names)
                )
                for index in row_indices
            ],
            cards=[*map(create_card, row_indices)],
        )
        for name, row_indices in selected_groups
    ]
    review = Review(
        section_noun="groups",
        csv_header=format_csv_tail(*GroupRow._fields),
        rows=[_create_row(row, image_paths.get(index)) for index, row in enumerate(rows)],
        outlier_assignment=_create_assignment(""),
        main_panorama_name=None,
        sections=sections,
        can_save_list=None,
    )
    counts_template = (
        "{pictures}, of which {in_panoramas} in {panoramas} panoramas, and {not_judged} not judged"
    )
    write_review(
        output_path,
        review,
        run,
        [("Pictures", counts_template.format(**count_assignments(rows)))],
        [(row.image, row.status) for row in rows if row.status.is_problem],
        f"{len(selected_groups)} of {len(groups)} groups: "
        "from the least sure to those already reviewed",
    )


def _rank_matches(compared_pairs: ComparedPairs) -> dict[int, list[_Match]]:
    """Map each row index to its matches by descending score. Aligned pairs rank first."""
    pairs, features = compared_pairs
    is_aligned = select_aligned_pairs(features)
    offsets = get_feature_column(features, "dx") + 1j * get_feature_column(features, "dy")
    offsets = np.where(
        is_aligned, offsets, np.copysign(1, get_feature_column(features, "gap_lead"))
    )
    side_indices = np.round(np.angle(offsets) / (np.pi / 2)).astype(int)
    scores = (
        get_feature_column(features, "gap_odds")
        + get_feature_column(features, "scene_place")
        + 100 * is_aligned
    )
    matches = defaultdict[int, list[_Match]](list)
    for index in np.argsort(-scores, kind="stable"):
        for (query, target), side_offset in ((pairs[index], 0), (pairs[index, ::-1], 2)):
            side = SIDES[(side_indices[index] + side_offset) % 4]
            match = _Match(int(target), side, bool(is_aligned[index]), float(scores[index]))
            matches[int(query)].append(match)
    return matches


def _collect_groups(
    rows: Sequence[GroupAssignment],
    image_paths: Mapping[int, str],
    matches: Mapping[int, list[_Match]],
) -> list[_Group]:
    """Return each panorama with its candidate images, then the other images in small batches."""
    indices_by_name = defaultdict[str, list[int]](list)
    judged_indices = [index for index in image_paths if _is_judged(rows[index])]
    for index in sorted(judged_indices, key=lambda index: (rows[index].position or np.inf, index)):
        name = rows[index].panorama
        if not name and matches[index] and matches[index][0].score > _MIN_CANDIDATE_SCORE:
            name = rows[matches[index][0].row_index].panorama
        indices_by_name[name].append(index)
    unassigned = sorted(indices_by_name.pop("", []), key=lambda index: rows[index].confidence or 0)
    batches = batched(unassigned, _MAX_UNASSIGNED_PER_SECTION, strict=False)
    return [
        *(_Group(name, indices) for name, indices in indices_by_name.items()),
        *(_Group("", [*batch]) for batch in batches),
    ]


def _select_groups(
    groups: list[_Group], rows: Sequence[GroupAssignment], limit: int
) -> list[_Group]:
    """Return the `limit` groups with the most expected errors, then those with reviewed rows.

    The result is truncated to `_MAX_IMAGES_PER_PAGE` images, but keeps its first group.
    """
    ranked_groups = sorted(
        groups,
        key=lambda group: compute_series_certainty(
            rows[index].confidence or 1 for index in group.row_indices
        ),
    )
    selected_groups = ranked_groups[:limit] + [
        group
        for group in ranked_groups[limit:]
        if any(rows[index].status.is_reviewed for index in group.row_indices)
    ]
    cumulative_counts = np.cumsum([len(group.row_indices) for group in selected_groups])
    return selected_groups[: max(int((cumulative_counts <= _MAX_IMAGES_PER_PAGE).sum()), 1)]


def _is_judged(row: GroupAssignment) -> bool:
    return row.confidence is not None or bool(row.panorama)


def _get_cells(row: GroupAssignment) -> tuple[object, ...]:
    return to_group_rows([row])[0]


def _create_assignment(panorama_name: str) -> Assignment:
    reviewed_row = GroupAssignment("", panorama_name, None, 1.0, REVIEWED)
    return Assignment(
        name=panorama_name,
        label=f"Panorama {replace_invalid_utf8(panorama_name)}" if panorama_name else "In none",
        tail=format_csv_tail(*_get_cells(reviewed_row)[1:]),
    )


def _create_row(row: GroupAssignment, image_path: str | None) -> CsvRow:
    cells = _get_cells(row)
    return CsvRow(
        head=format_csv_head(cells[0]),
        tail=format_csv_tail(*cells[1:]),
        file_size=get_file_size(image_path),
        scope="",
        assignment_name=row.panorama if _is_judged(row) else None,
        error_probability=compute_error_probability(row.confidence),
        is_reviewed=row.status.is_reviewed,
    )


def _explain_assignment(
    row_index: int,
    matches: list[_Match],
    rows: Sequence[GroupAssignment],
    previews: Mapping[int, _Preview],
) -> str:
    """Describe the overlaps of image `row_index`, and its colour difference from `matches[0]`."""
    if row_index not in previews:
        return "It cannot be read."
    if not matches:
        return "It is like no other picture here."

    def format_name(match: _Match) -> str:
        matched_row = rows[match.row_index]
        is_external = matched_row.panorama and matched_row.panorama != rows[row_index].panorama
        suffix = f" of the panorama {matched_row.panorama}" if is_external else ""
        return get_base_name(matched_row.image) + suffix

    names_by_side = {
        match.side: format_name(match) for match in reversed(matches) if match.overlaps
    }
    overlap_text = ", and ".join(
        f"its {side} side overlaps {name}" for side, name in [*names_by_side.items()][-2:]
    )
    overlap_text = f"I{overlap_text[1:]}" if overlap_text else "It overlaps no other picture"
    colour_text = describe_colour_difference(
        previews[row_index].colour_grid,
        previews[matches[0].row_index].colour_grid,
        format_name(matches[0]),
    )
    return f"{overlap_text}. {colour_text}."


def _create_preview(budget: ThumbnailBudget, task: tuple[int, str]) -> _Preview:
    """Decode the image of `task`, a (row index, path) pair, at the size that `budget` allows."""
    image = read_pixels(Path(task[1]), min_side=int(budget.max_pixels**0.5))
    small_image = budget.downscale_image(image)
    colour_grid = cv2.cvtColor(to_uint8(resize_image(small_image, 6, 6)), cv2.COLOR_RGB2YCrCb)
    return _Preview(budget.encode_images([small_image])[0], colour_grid)
