"""Run the method of `group`: describe, select candidate pairs, compare, merge and order.

Files, the cache and the workers are reached only through the callables that the caller passes.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from panocli.grouping.assignments import create_assignments, name_panoramas, select_usable_images
from panocli.grouping.candidates import (
    select_further_pairs,
    select_initial_pairs,
    select_new_pairs,
    select_pairs_for_rematching,
)
from panocli.grouping.clustering import Clustering, create_singletons, merge_clusters
from panocli.grouping.groups_csv import GroupAssignment
from panocli.grouping.image_records import ImageRecord, ImageTable, stack_records
from panocli.grouping.pair_model import ComparedPairs
from panocli.grouping.positions import order_panoramas

# (m, 2) image indices, use_all_keypoints -> (m, feature_count) features, NaN for a failed pair
type CompareFunction = Callable[[np.ndarray, bool], np.ndarray]
type MergeFunction = Callable[[ImageTable, ComparedPairs], Clustering]

_MAX_ROUNDS = 8  # of candidate selection


def group_images(
    image_names: Sequence[str],
    describe: Callable[[], Sequence[ImageRecord]],
    compare: CompareFunction,
    load_corrections: Callable[[], Mapping[str, GroupAssignment]],
) -> list[GroupAssignment]:
    """Assign each of `image_names` to a panorama and a position in it, or to none.

    `describe` returns a record for each image, and `load_corrections` a reviewer's rows by name.
    """
    # 1. Describe each image.
    records = describe()
    indices = select_usable_images(image_names, records, load_corrections())

    # 2-4. Select candidate pairs, compare them, and merge the images into clusters.
    clustering = cluster_images(records, indices, compare)
    clustered_names = [image_names[index] for index in indices]
    corrections = load_corrections()  # again, since the output may have been edited meanwhile
    panorama_names = name_panoramas(clustered_names, clustering.labels, corrections)

    # 5. Order the images of each panorama.
    panoramas = [panorama_names.get(name, "") for name in image_names]
    positions = order_panoramas(panoramas, clustering.compared_pairs.reindex(indices))

    confidences = dict(zip(clustered_names, clustering.confidences, strict=True))
    return create_assignments(image_names, records, panoramas, positions, confidences, corrections)


def cluster_images(
    records: Sequence[ImageRecord],
    indices: np.ndarray,
    compare: CompareFunction,
    merge: MergeFunction = merge_clusters,
) -> Clustering:
    """Cluster the `records` at `indices`, in rounds, until no cluster changes in size.

    `compare` takes indices into `records`; the result numbers the images as `indices` lists them.
    """
    images = stack_records([records[index] for index in indices])
    clustering = create_singletons(len(indices))
    candidates = select_initial_pairs(images)
    for _ in range(_MAX_ROUNDS):
        pairs = select_new_pairs(candidates, clustering.compared_pairs.pairs, images.checksums)
        if not len(pairs):
            break
        features = compare(indices[pairs], False)
        previous_sizes = clustering.cluster_sizes
        clustering = merge(images, clustering.compared_pairs.concatenate(pairs, features))
        query_indices = np.flatnonzero(clustering.cluster_sizes != previous_sizes)
        if not len(query_indices):
            break
        candidates = select_further_pairs(images, clustering, query_indices)

    compared_pairs = clustering.compared_pairs
    if not len(compared_pairs.pairs):
        return clustering
    # Match the most probable of the unaligned pairs again, with all keypoints.
    rows = select_pairs_for_rematching(compared_pairs, len(indices))
    features = compare(indices[compared_pairs.pairs[rows]], True)
    return merge(images, compared_pairs.replace_weaker_alignments(rows, features))
