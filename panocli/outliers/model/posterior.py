"""Compute the posterior over candidate panoramas, given the logit of each link.

The members of a panorama are connected by a spanning tree of links, and the outliers form a forest.
Kirchhoff's matrix-tree theorem sums the odds of all such graphs in one determinant.

In `labels` arrays, 1 is an outlier, 0 is a member, and NaN is unlabelled.
"""

from functools import cache, lru_cache
from itertools import product
from math import comb, log

import numpy as np

from panocli.outliers.model.linkage import drop_duplicate_rows, list_linkage_clusters

MAX_LINK_LOGIT = 12.0  # bounds the magnitude of a link logit
MAX_FITTED_LENGTH = 12  # the longest series on which the bundled fusion was fitted
_MAX_EXHAUSTIVE_LENGTH = 8  # the longest series for which every subset is a candidate
_ISOLATED_OUTLIER_ODDS = 4.0  # prior odds that an outlier is isolated, against linked to another
_MIN_SCORE_GRADIENT = 1e-5  # most candidates have less, and are not worth a matrix inverse


def compute_sigmoid(logits: np.ndarray) -> np.ndarray:
    """Convert `logits` to probabilities."""
    # benchmarks/library_calls.py compares this with `scipy.special.expit`.
    return 1 / (1 + np.exp(-logits))


def to_link_logits(distances: np.ndarray) -> np.ndarray:
    """Convert `distances`, each the probability that a pair is not a link, to link logits."""
    epsilon = np.exp(-MAX_LINK_LOGIT)
    return np.log((1 - distances + epsilon) / (distances + epsilon))


def to_link_distances(link_logits: np.ndarray) -> np.ndarray:
    """Convert `link_logits` to the probabilities that the pairs are not links."""
    return compute_sigmoid(-link_logits.clip(-MAX_LINK_LOGIT, MAX_LINK_LOGIT))


def compute_membership_logits(link_logits: np.ndarray, min_panorama_size: int) -> np.ndarray:
    """Return the (n,) posterior logits of being in the panorama, given (n, n) `link_logits`."""
    link_odds = np.exp(link_logits)
    candidates = _select_candidates(
        link_odds, min_panorama_size, toggle_clusters=len(link_odds) > MAX_FITTED_LENGTH
    )
    posterior = _compute_softmax(candidates.compute_scores(link_odds))
    member_probabilities = posterior @ candidates.members
    outlier_probabilities = posterior @ ~candidates.members
    return np.log((member_probabilities + 1e-7) / (outlier_probabilities + 1e-7))


def compute_log_likelihood(
    link_logits: np.ndarray, min_panorama_size: int, labels: np.ndarray
) -> float:
    """Return the log probability of the (n,) `labels`, given (n, n) `link_logits`.

    It is 0 if the labelled panorama is smaller than `min_panorama_size`.
    """
    link_odds = np.exp(link_logits)
    candidates = _select_candidates(link_odds, min_panorama_size, labels != 1)
    is_consistent = (candidates.members != labels).all(1)
    probabilities = _compute_softmax(candidates.compute_scores(link_odds))[is_consistent]
    return float(np.log(probabilities.sum() + 1e-12)) if len(probabilities) else 0


def compute_log_likelihood_gradients(
    link_logits: np.ndarray, min_panorama_size: int, labels: np.ndarray
) -> np.ndarray:
    """Differentiate `compute_log_likelihood` with respect to `link_logits`, for a batch.

    `link_logits` and the result are (series_count, n, n); `labels` is (series_count, n).
    """
    link_odds = np.exp(link_logits)
    image_count = labels.shape[1]
    if image_count <= _MAX_EXHAUSTIVE_LENGTH:
        candidates = _enumerate_candidates(image_count, min_panorama_size)
        return candidates.compute_gradients(link_odds, labels)
    gradients = []
    for series_odds, series_labels in zip(link_odds, labels, strict=True):
        candidates = _select_candidates(series_odds, min_panorama_size, series_labels != 1)
        gradients.append(candidates.compute_gradients(series_odds[None], series_labels[None]))
    return np.concatenate(gradients)


class _CandidatePanoramas:
    """Subsets of a series, with the terms of their scores that do not depend on the link odds."""

    def __init__(self, members: np.ndarray) -> None:
        """Take a (candidate_count, n) mask of each candidate's `members`."""
        self.members = members
        image_count = members.shape[1]
        sizes = members.sum(1)
        identity = np.eye(image_count, dtype=bool)
        member_weights = members / sizes[:, None]
        self._can_link = (members[:, :, None] == members[:, None, :]) & ~identity
        # Added to a Laplacian, these make its determinant count trees and rooted forests.
        tree_terms = member_weights[:, :, None] * member_weights[:, None, :]
        forest_terms = _ISOLATED_OUTLIER_ODDS * (identity & ~members[:, None])
        self._root_terms = tree_terms + forest_terms
        self._log_priors = np.array(
            [_compute_log_prior(image_count, size) for size in sizes.tolist()]
        )

    def compute_scores(self, link_odds: np.ndarray) -> np.ndarray:
        """Return each candidate's unnormalized log posterior, given (n, n) `link_odds`."""
        return np.linalg.slogdet(self._compute_laplacians(link_odds))[1] + self._log_priors

    def compute_gradients(self, link_odds: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Do `compute_log_likelihood_gradients` for series that share these candidates."""
        laplacians = self._compute_laplacians(link_odds)
        is_consistent = (self.members != labels[:, None]).all(2)
        # A labelled panorama that is smaller than every candidate gets a zero gradient.
        is_consistent |= ~is_consistent.any(1, keepdims=True)
        scores = np.linalg.slogdet(laplacians)[1] + self._log_priors
        consistent_scores = np.where(is_consistent, scores, -np.inf)
        score_gradients = _compute_softmax(consistent_scores) - _compute_softmax(scores)
        series_indices, candidate_indices = np.nonzero(abs(score_gradients) > _MIN_SCORE_GRADIENT)

        # A score's derivative is the probability that the candidate's trees use the link:
        # the link's odds times its effective resistance.
        inverses = np.linalg.inv(laplacians[series_indices, candidate_indices])
        diagonals = inverses.diagonal(0, 1, 2)
        resistances = self._can_link[candidate_indices] * (
            diagonals[:, :, None] + diagonals[:, None, :] - 2 * inverses
        )
        odds_gradients = np.zeros_like(link_odds)
        weights = score_gradients[series_indices, candidate_indices, None, None]
        np.add.at(odds_gradients, series_indices, weights * resistances)
        return odds_gradients * link_odds

    def _compute_laplacians(self, link_odds: np.ndarray) -> np.ndarray:
        """Return (..., candidate_count, n, n) rooted Laplacians for (..., n, n) `link_odds`."""
        adjacency = self._can_link * link_odds[..., None, :, :]
        laplacians = self._root_terms - adjacency
        diagonals = laplacians.reshape(*adjacency.shape[:-2], -1)[..., :: link_odds.shape[-1] + 1]
        diagonals += adjacency.sum(-1)
        return laplacians


@cache
def _compute_log_prior(image_count: int, member_count: int) -> float:
    """Return the term that makes every outlier count equally likely when all link odds are 1."""
    outlier_count = image_count - member_count
    log_tree_count = (member_count - 2) * log(member_count)  # Cayley's formula
    log_forest_weight = log(_ISOLATED_OUTLIER_ODDS) + (outlier_count - 1) * log(
        outlier_count + _ISOLATED_OUTLIER_ODDS
    )
    return -(log(comb(image_count, member_count)) + log_tree_count + log_forest_weight)


@lru_cache(maxsize=64)
def _enumerate_candidates(image_count: int, min_panorama_size: int) -> _CandidatePanoramas:
    masks = product((True, False), repeat=image_count)
    return _CandidatePanoramas(np.array([mask for mask in masks if sum(mask) >= min_panorama_size]))


def _select_candidates(
    link_odds: np.ndarray,
    min_panorama_size: int,
    seed_members: np.ndarray | None = None,
    toggle_clusters: bool = False,
) -> _CandidatePanoramas:
    """Return every subset of a short series, or a local search neighbourhood in a long one.

    The neighbourhood has the single-linkage clusters, `seed_members` (by default the best
    cluster), and that seed with one image toggled. With `toggle_clusters`, each cluster that is
    too small to be the panorama is also toggled.
    """
    image_count = len(link_odds)
    if image_count <= _MAX_EXHAUSTIVE_LENGTH:
        return _enumerate_candidates(image_count, min_panorama_size)
    clusters = list_linkage_clusters(-link_odds, 2 if toggle_clusters else min_panorama_size)
    is_large = clusters.sum(1) >= min_panorama_size
    large_clusters = clusters[is_large]
    toggles = np.vstack([np.eye(image_count, dtype=bool), clusters[~is_large]])
    if seed_members is None:
        scores = _CandidatePanoramas(large_clusters).compute_scores(link_odds)
        seed_members = large_clusters[scores.argmax()]
    masks = drop_duplicate_rows(np.vstack([large_clusters, seed_members, seed_members ^ toggles]))
    return _CandidatePanoramas(masks[masks.sum(1) >= min_panorama_size])


def _compute_softmax(scores: np.ndarray) -> np.ndarray:
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)
