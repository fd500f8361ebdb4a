"""Group unordered images into panoramas."""

import time
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

from panocli.errors import InputError
from panocli.grouping.assignments import count_assignments
from panocli.grouping.groups_csv import GroupRow, read_corrections, to_group_rows
from panocli.grouping.groups_output import GroupsOutput
from panocli.grouping.image_discovery import find_images
from panocli.grouping.panorama_directories import check_output_directory, export_panoramas
from panocli.grouping.pipeline import group_images
from panocli.grouping.runner import GroupingRunner
from panocli.images.walk import find_adjacent_tables
from panocli.io.files import Paths, StrPath, to_path_list
from panocli.io.image_names import ImageId
from panocli.io.path_conflicts import check_path_conflicts
from panocli.io.run_summary import (
    create_summary,
    get_summary_output,
    invalidate_summary_on_error,
    lock_work_directory,
    write_summary,
)
from panocli.io.work_directory import get_work_directory, list_work_outputs
from panocli.progress import format_count, log


class Groups(NamedTuple):
    """The result of `group`. `problems` is empty only if every image was fully processed."""

    rows: list[GroupRow]
    problems: list[str]
    summary: dict[str, Any]


def group(
    photos: Paths,
    out: StrPath | None = None,
    *,
    into: StrPath | None = None,
    copy: bool = False,
    corrections: StrPath | None = None,
    jobs: int | None = None,
    work: StrPath | None = None,
    scheduler: str | None = None,
    summary: StrPath | None = None,
    dry_run: bool = False,
) -> Groups:
    """Find the panoramas among `photos`, which are directories or image files.

    The options are those of `panocli group`.
    """
    start_time = time.time()
    work_directory = get_work_directory(work, out)
    summary_output = get_summary_output(work_directory, summary)
    sources = to_path_list(photos)

    with invalidate_summary_on_error(summary_output):
        if copy and into is None:
            raise InputError("--copy applies only with --into; pass --into DIRECTORY")
        image_paths = find_images(sources, into)
        corrected_rows = {} if corrections is None else read_corrections(corrections, image_paths)
    if into is not None:
        check_output_directory(into)
    paths = list(image_paths.values())
    check_path_conflicts(
        [*sources, *paths, *find_adjacent_tables(paths), corrections],
        [out, summary_output, *list_work_outputs(work_directory)],
        dry_run=dry_run,
    )
    with invalidate_summary_on_error(summary_output):
        paths_by_id = {ImageId("", name): path for name, path in image_paths.items()}
        output = GroupsOutput(out, paths_by_id, corrected_rows)

    with lock_work_directory(work_directory, summary, dry_run) as (workspace, summary_paths):
        runner = GroupingRunner(paths, workspace.store)
        cached_count = len(paths) - len(runner.pending_indices)
        if dry_run:
            log.info(
                "%d images are cached and %d are to do", cached_count, len(paths) - cached_count
            )
            return Groups([], [], create_summary(start_time, pictures_from_cache=cached_count))
        with closing(runner.open_pool(jobs, scheduler)) as pool:
            assignments = group_images(
                list(image_paths),
                describe=partial(runner.describe_images, runner.pending_indices, pool),
                compare=partial(runner.compare_pairs, pool),
                load_corrections=partial(output.load_assignments, workspace.store),
            )
        output.write_rows(assignments, workspace.store)
        problems = runner.list_problems(assignments)
        if into is not None:
            problems += export_panoramas(into, assignments, image_paths, copy)
        counts = count_assignments(assignments)
        run_summary = create_summary(
            start_time,
            counts=counts,
            problems=problems,
            warnings=[],
            pictures_from_cache=cached_count,
            pairs_measured=runner.computed_pair_count,
        )
        write_summary(summary_paths, run_summary)
    _log_summary(counts, problems, out)
    return Groups(to_group_rows(assignments), problems, run_summary)


def _log_summary(counts: dict[str, int], problems: list[str], output_path: StrPath | None) -> None:
    for problem in problems:
        log.warning("%s", problem)
    log.info(
        "%d of %s are in %s%s%s",
        counts["in_panoramas"],
        format_count(counts["pictures"], "image"),
        format_count(counts["panoramas"], "panorama"),
        f", {counts['not_judged']} not judged" if counts["not_judged"] else "",
        "" if output_path is None else f"; wrote {output_path}",
    )
