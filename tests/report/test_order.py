import numpy as np
import pytest

from panocli.cues.pairs import get_pair_indices
from panocli.report.order import sort_left_to_right


@pytest.mark.parametrize(
    ("joins", "expected_chains"),
    [
        ({(3, 0): 9, (0, 2): 8, (2, 1): 7, (4, 3): 9}, [[3, 0, 2, 1]]),
        ({(3, 0): 9, (0, 2): 6, (2, 1): 7, (1, 3): 8}, [[2, 1, 3, 0]]),
        ({(3, 0): 9, (0, 2): 8}, [[3, 0, 2], [1]]),
    ],
    ids=["chain", "cycle", "gap"],
)
def test_sort_left_to_right_chains_members_by_their_strongest_joins(joins, expected_chains):
    """`joins` maps (left index, right index) to a score. Image 4 is an outlier."""
    pairs = list(zip(*get_pair_indices(5), strict=True))
    join_scores = np.array([joins.get(pair, joins.get(pair[::-1], np.nan)) for pair in pairs])
    left_right_margins = np.array([1 if pair in joins else -1 for pair in pairs])
    assert sort_left_to_right(np.arange(5) < 4, join_scores, left_right_margins) == expected_chains
