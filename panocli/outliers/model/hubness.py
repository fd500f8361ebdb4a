"""Lower the link logits of hubs: the images of a long series that have many strong links.

Many images then show one view, and an outlier's chance similarity to it would count once for each.
"""

import numpy as np

from panocli.cues.pairs import get_image_count, get_pair_indices, to_square_matrix
from panocli.outliers.model.posterior import MAX_FITTED_LENGTH

_MIN_STRONG_LINK_LOGIT = 4.0
_MAX_UNPENALIZED_DEGREE = 3  # strong links per image
_PENALTY_EXPONENT = 2  # 1 for the repeated view, and 1 because so dense a panorama has few gaps


def correct_hubness(link_logits: np.ndarray) -> np.ndarray:
    """Return the (pair_count,) `link_logits`, less a penalty for each pair's larger degree."""
    image_count = get_image_count(len(link_logits))
    if image_count <= MAX_FITTED_LENGTH:
        return link_logits
    degrees = to_square_matrix(link_logits > _MIN_STRONG_LINK_LOGIT, image_count, False).sum(1)
    log_excess = np.log(np.maximum(degrees / _MAX_UNPENALIZED_DEGREE, 1))
    first, second = get_pair_indices(image_count)
    return link_logits - _PENALTY_EXPONENT * np.maximum(log_excess[first], log_excess[second])
