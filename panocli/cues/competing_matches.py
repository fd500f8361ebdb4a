"""Penalize a left-right join when other images match the same two edges.

An image has one left and one right edge, so it has at most one neighbour on each side.
"""

import numpy as np

from panocli.cues.pairs import get_image_count, get_pair_indices


def add_competing_match_features(
    pair_features: np.ndarray,
    score_column: int,
    margin_column: int,
    *,
    join_threshold: float,
    missing_score: float,
    default_competitor_score: float,
) -> np.ndarray:
    """Return (pair_count, feature_count + 4) features that do not depend on the image order.

    `score_column` of `pair_features` holds the join score of a pair's better left-right order.
    `margin_column` holds the score with the first image on the left minus that with it on the
    right, and is replaced by its absolute value.

    The new columns describe the order with the higher penalized score: that score, the join score,
    and the higher and the lower of the best competing scores at the pair's two facing edges. Each
    of these two costs softplus(score - `join_threshold`).

    `missing_score` is a lower bound on scores, and stands for pairs that were not computed. A pair
    with no computed competitor gets `default_competitor_score` at both edges.
    """
    image_count = get_image_count(len(pair_features))
    first, second = get_pair_indices(image_count)
    pair_scores = pair_features[:, score_column]
    margins = pair_features[:, margin_column]

    scores = np.full((image_count, image_count), missing_score)  # [left image, right image]
    scores[first, second] = np.fmax(pair_scores + np.minimum(margins, 0), missing_score)
    scores[second, first] = np.fmax(pair_scores - np.maximum(margins, 0), missing_score)

    competitors = np.array([_compute_max_of_others(scores), _compute_max_of_others(scores.T).T])
    is_uncontested = (competitors == missing_score).all(0)
    right, left = np.where(is_uncontested, default_competitor_score, competitors)
    directed = np.array([scores, scores, np.maximum(right, left), np.minimum(right, left)])
    directed[0] -= np.logaddexp(0, directed[2:] - join_threshold).sum(0)

    forward = directed[:, first, second]
    backward = directed[:, second, first]
    best_order = np.where(forward[0] > backward[0], forward, backward)
    columns = np.concatenate([pair_features.T, best_order])
    columns[margin_column] = abs(margins)
    return columns.T


def _compute_max_of_others(scores: np.ndarray) -> np.ndarray:
    """Return, for each entry of the matrix `scores`, the maximum of the others in its row."""
    sorted_rows = np.sort(scores)
    maximum = sorted_rows[:, -1:]
    return np.where(scores == maximum, sorted_rows[:, -2:-1], maximum)
