"""Sort a panorama's images from left to right."""

import numpy as np

from panocli.cues.pairs import get_pair_indices


def sort_left_to_right(
    member_mask: np.ndarray, join_scores: np.ndarray, left_right_margins: np.ndarray
) -> list[list[int]]:
    """Return the chains of member indices whose left-to-right order is known, longest first.

    `member_mask` is (image_count,), and the other arrays are (pair_count,). `join_scores` is NaN
    for pairs without a confident join. `left_right_margins` is positive where a pair's first image
    is the left one. Joins are added greedily by descending score unless they close a cycle, so a
    360-degree panorama is cut at its weakest join.
    """
    image_count = len(member_mask)
    precedes = np.eye(image_count, dtype=bool)  # the transitive closure of the accepted joins
    chain_labels = np.arange(image_count)
    first, second = get_pair_indices(image_count)
    for pair in np.argsort(-join_scores)[: (~np.isnan(join_scores)).sum()]:
        left, right = (first[pair], second[pair])[:: 1 if left_right_margins[pair] > 0 else -1]
        if member_mask[left] and member_mask[right] and not precedes[right, left]:
            precedes |= np.outer(precedes[:, left], precedes[right])
            chain_labels[chain_labels == chain_labels[right]] = chain_labels[left]
    order = [
        int(index) for index in np.argsort(precedes.sum(0), kind="stable") if member_mask[index]
    ]
    chains = [
        [index for index in order if chain_labels[index] == label]
        for label in dict.fromkeys(chain_labels[order])
    ]
    return sorted(chains, key=len, reverse=True)
