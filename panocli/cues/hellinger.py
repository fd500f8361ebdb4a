"""Compute the Hellinger distance between histograms."""

import numpy as np

from panocli.kernels import kernel


@kernel
def to_hellinger_distance(bhattacharyya_coefficient: float) -> float:
    """Convert the dot product of two L1-sqrt normalized histograms to a distance in [0, 1].

    An empty histogram is at distance 1 from all others.
    """
    return np.sqrt(max(1 - bhattacharyya_coefficient, 0.0))
