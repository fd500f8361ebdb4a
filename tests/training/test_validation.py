import numpy as np
import pytest

from panocli.training.validation import PairedErrorCounts


@pytest.mark.parametrize(
    ("gains", "expected"),
    [([1], False), ([2] * 4, False), ([1] * 20 + [-1] * 12, False), ([1] * 8, True)],
)
def test_is_significant_gain_rejects_gains_within_chance(gains, expected):
    errors = PairedErrorCounts(before=np.array(gains) + 2, after=np.full(len(gains), 2))
    assert errors.is_significant_gain == expected
