"""Recover the image paths and compared pairs of the run that wrote a groups file."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from panocli.grouping.groups_csv import GroupAssignment, index_assignments_by_image
from panocli.grouping.pair_model import ComparedPairs
from panocli.grouping.runner import GroupingRunner
from panocli.io.files import StrPath
from panocli.io.work_directory import open_work_directory
from panocli.status import OK


def resolve_image_paths(
    assignments: Sequence[GroupAssignment], images: Mapping[str, str], groups_path: StrPath
) -> dict[int, str]:
    """Map indices of `assignments` to paths, for the rows that match a name in `images`."""
    row_indices = {row.image: index for index, row in enumerate(assignments)}
    return {
        row_indices[row.image]: images[name]
        for name, row in index_assignments_by_image(assignments, images, groups_path).items()
    }


def load_compared_pairs(
    image_paths: Mapping[int, str], work_directory: Path | None, jobs: int | None
) -> ComparedPairs:
    """Return the pairs that `group` compares, as pairs of keys of `image_paths`.

    Features that are not cached in `work_directory` are computed, using `jobs` processes.
    """
    with open_work_directory(work_directory) as work:
        runner = GroupingRunner([*image_paths.values()], work.store)
        with closing(runner.open_pool(jobs)) as pool:
            runner.describe_images(runner.pending_indices, pool)
            valid_indices = np.flatnonzero([image.status == OK for image in runner.records])
            compared_pairs = runner.cluster_images(valid_indices, pool).compared_pairs
    row_indices = np.array([*image_paths])[valid_indices]
    return compared_pairs._replace(pairs=row_indices[compared_pairs.pairs])
