"""Combine the clusters with a reviewer's corrections into the rows of the groups CSV."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from panocli.confidence import LOW_CONFIDENCE_THRESHOLD, round_confidences
from panocli.grouping.groups_csv import GroupAssignment
from panocli.grouping.image_records import ImageRecord
from panocli.grouping.panorama_directories import reserve_unique_name
from panocli.status import OK, REVIEWED

type Corrections = Mapping[str, GroupAssignment]  # by image name; unreviewed rows are included


def select_usable_images(
    image_names: Sequence[str], records: Sequence[ImageRecord], corrections: Corrections
) -> np.ndarray:
    """Return the indices of the images to cluster.

    An image that a reviewer assigned to no panorama is excluded, so that it links no others.
    """
    reviews = _get_reviewed_panoramas(corrections)
    return np.flatnonzero(
        [
            record.status == OK and reviews.get(name) != ""
            for name, record in zip(image_names, records, strict=True)
        ]
    )


def name_panoramas(
    image_names: Sequence[str], labels: np.ndarray, corrections: Corrections
) -> dict[str, str]:
    """Map each clustered or reviewed image to its panorama's name, or to "" if it is in none.

    A panorama is named after its first image, so that new images rename no other panorama. If a
    reviewer has assigned images to it, it retains the name that the reviewer saw.
    """
    clusters = defaultdict[int, list[str]](list)
    for image, label in zip(image_names, labels.tolist(), strict=True):
        clusters[label].append(image)
    reviews = _get_reviewed_panoramas(corrections)
    used_names = {name.casefold() for name in reviews.values() if name}
    inherited_names = _find_inherited_names(list(clusters.values()), corrections)
    panorama_names: dict[str, str] = {}
    for members, name in zip(clusters.values(), inherited_names, strict=True):
        unreviewed = [image for image in members if image not in reviews]
        if not name and len(unreviewed) > 1:
            name = reserve_unique_name(Path(unreviewed[0]).stem.strip(), "", used_names)
        panorama_names |= dict.fromkeys(unreviewed, name)
    return panorama_names | reviews


def _find_inherited_names(clusters: Sequence[list[str]], corrections: Corrections) -> list[str]:
    """Return the reviewed panorama name that each cluster inherits, or "".

    Of the clusters listed under a name, only the largest and those with a member reviewed into it
    inherit it: an unreviewed row may still carry the name from a review that has been undone.
    """
    reviews = _get_reviewed_panoramas(corrections)
    reviewed_names = set(reviews.values())
    majorities = []
    max_votes = Counter[str]()
    for members in clusters:
        unreviewed = [image for image in members if image not in reviews]
        # New images, which the file does not list, follow the reviewed ones that they join.
        voters = [image for image in unreviewed if image in corrections] or members
        votes = Counter(corrections[image].panorama for image in voters if image in corrections)
        name, vote_count = next(iter(votes.most_common(1)), ("", 0))
        majorities.append((name, vote_count))
        max_votes[name] = max(max_votes[name], min(vote_count, len(unreviewed)))
    inherited_names = []
    for members, (name, vote_count) in zip(clusters, majorities, strict=True):
        has_reviewed_member = any(reviews.get(image) == name for image in members)
        inherits = name in reviewed_names and (has_reviewed_member or vote_count >= max_votes[name])
        inherited_names.append(name if inherits else "")
    return inherited_names


def _get_reviewed_panoramas(corrections: Corrections) -> dict[str, str]:
    return {image: row.panorama for image, row in corrections.items() if row.status.is_reviewed}


def create_assignments(
    image_names: Sequence[str],
    records: Sequence[ImageRecord],
    panoramas: Sequence[str],
    positions: np.ndarray,
    confidences: Mapping[str, float],
    corrections: Corrections,
) -> list[GroupAssignment]:
    """Return a row for each of `image_names`. `confidences` holds only the clustered images."""
    reviews = _get_reviewed_panoramas(corrections)
    rounded_values = round_confidences(np.array(list(confidences.values())))
    rounded_confidences = dict(zip(confidences, rounded_values, strict=True))
    assignments = []
    for image, record, panorama, position in zip(
        image_names, records, panoramas, positions.tolist(), strict=True
    ):
        status = record.status
        confidence = rounded_confidences.get(image, 1.0 if status.is_readable else None)
        if image in reviews:
            status = REVIEWED
            confidence = 1.0
        assignments.append(
            GroupAssignment(image, panorama, position if panorama else None, confidence, status)
        )
    return assignments


def count_assignments(assignments: Sequence[GroupAssignment]) -> dict[str, int]:
    """Return the `counts` of the run summary."""
    return {
        "pictures": len(assignments),
        "panoramas": len({row.panorama for row in assignments} - {""}),
        "in_panoramas": sum(bool(row.panorama) for row in assignments),
        "not_judged": sum(row.confidence is None for row in assignments),
        "doubtful_pictures": sum(
            row.confidence is not None and row.confidence < LOW_CONFIDENCE_THRESHOLD
            for row in assignments
        ),
    }
