"""Test the matrix-tree posterior against explicit enumeration."""

from itertools import combinations, product
from math import comb, prod

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from panocli.cues.pairs import to_square_matrix
from panocli.outliers.model.posterior import (
    _ISOLATED_OUTLIER_ODDS,
    _enumerate_candidates,
    compute_log_likelihood_gradients,
    compute_membership_logits,
    compute_sigmoid,
)


def enumerate_forests(link_odds, nodes):
    """Yield each forest's product of odds and its tree sizes, by trying every set of edges."""
    all_edges = list(combinations(nodes, 2))
    for edge_count in range(max(len(nodes), 1)):
        for edges in combinations(all_edges, edge_count):
            trees = [{node} for node in nodes]
            for edge in edges:
                joined = [tree for tree in trees if tree & set(edge)]
                trees = [tree for tree in trees if tree not in joined] + [set().union(*joined)]
            if len(trees) == len(nodes) - edge_count:
                yield prod(link_odds[edge] for edge in edges), [len(tree) for tree in trees]


def sum_graph_odds(link_odds, members):
    """Sum the odds of all graphs that have a tree on `members` and a forest on the outliers."""
    member_forests = enumerate_forests(link_odds, np.flatnonzero(members))
    outlier_forests = enumerate_forests(link_odds, np.flatnonzero(~members))
    tree_odds = sum(odds for odds, sizes in member_forests if len(sizes) == 1)
    return tree_odds * sum(
        odds * prod(_ISOLATED_OUTLIER_ODDS * size for size in sizes)
        for odds, sizes in outlier_forests
    )


def weigh_candidates(pair_logits, min_panorama_size):
    """Return the member masks of a five-image series, and their unnormalized posterior."""
    link_odds = np.exp(to_square_matrix(pair_logits, 5))
    masks = product([True, False], repeat=5)
    candidates = np.array([mask for mask in masks if sum(mask) >= min_panorama_size])
    weights = [
        sum_graph_odds(link_odds, members)
        / sum_graph_odds(np.ones((5, 5)), members)
        / comb(5, members.sum())
        for members in candidates
    ]
    return candidates, np.array(weights)


@pytest.mark.parametrize(("seed", "min_panorama_size"), [(0, 3), (1, 3), (2, 2)])
def test_membership_logits_equal_sum_over_all_trees(seed, min_panorama_size):
    pair_logits = np.random.default_rng(seed).normal(0, 2, 10)
    candidates, weights = weigh_candidates(pair_logits, min_panorama_size)
    expected = np.log(weights @ candidates / (weights @ ~candidates))
    logits = compute_membership_logits(to_square_matrix(pair_logits, 5), min_panorama_size)
    assert np.allclose(logits, expected, atol=1e-3)


def test_membership_logits_of_two_linked_outliers_match_exhaustive_search():
    link_logits = np.full((13, 13), -6.0)
    chain = [(index, index + 1, 9) for index in range(9)]
    for i, j, logit in [*chain, (11, 12, 9), (0, 11, 2)]:
        link_logits[i, j] = link_logits[j, i] = logit
    # A member that single linkage merges after the two outliers.
    link_logits[10, :10] = link_logits[:10, 10] = 1.5
    candidates = _enumerate_candidates(13, 7)
    weights = np.exp(candidates.compute_scores(np.exp(link_logits)))
    expected = weights @ candidates.members / weights.sum()
    assert expected[11] < 0.9
    probabilities = compute_sigmoid(compute_membership_logits(link_logits, 7))
    assert probabilities == pytest.approx(expected, abs=0.08)


@pytest.mark.parametrize("labels", [[0, 0, 1, 0, 1], [0, 0, 0, np.nan, 1]])
def test_log_likelihood_gradients_equal_finite_differences(labels):
    labels = np.array(labels)
    pair_logits = np.random.default_rng(0).normal(0, 2, 10)

    def compute_log_likelihood(logits):
        candidates, weights = weigh_candidates(logits, 3)
        return np.log(weights[(candidates != labels).all(1)].sum() / weights.sum())

    expected = to_square_matrix(approx_fprime(pair_logits, compute_log_likelihood, 1e-6), 5)
    link_logits = to_square_matrix(pair_logits, 5)
    [gradients] = compute_log_likelihood_gradients(link_logits[None], 3, labels[None])
    assert np.allclose(gradients, expected, atol=1e-4)
