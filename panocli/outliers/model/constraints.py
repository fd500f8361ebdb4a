"""Hold what is known of a series before any cue is measured."""

import numpy as np

from panocli.cues.pairs import get_pair_indices, to_square_matrix
from panocli.outliers.model.posterior import to_link_distances, to_link_logits


class SeriesConstraints:
    """The priors on the n images that the model labels. Copies and blank images need no cue."""

    def __init__(
        self,
        is_blank: np.ndarray,
        checksums: np.ndarray,
        min_panorama_size: int,
        assume_majority: bool = True,
        logit_offsets: np.ndarray | None = None,
    ) -> None:
        """Take (n,) `is_blank` and `checksums`; images with equal checksums are copies.

        `assume_majority` states that a panorama of `min_panorama_size` images exists.
        The (pair_count,) `logit_offsets` are added to the link logits.
        """
        self.image_count = len(is_blank)
        self.min_panorama_size = min_panorama_size
        self.assume_majority = assume_majority
        self.logit_offsets = logit_offsets
        first, second = get_pair_indices(self.image_count)
        self.has_blank_image = is_blank[first] | is_blank[second]  # (pair_count,)
        self.needs_features = ~self.has_blank_image & (checksums[first] != checksums[second])

    def to_distance_matrix(self, pair_distances: np.ndarray) -> np.ndarray:
        """Return (n, n) distances, with 0 between copies and 1 from a blank image to any other."""
        if self.logit_offsets is not None:
            pair_distances = to_link_distances(to_link_logits(pair_distances) + self.logit_offsets)
        pair_distances = np.where(self.needs_features, pair_distances, self.has_blank_image)
        return to_square_matrix(pair_distances, self.image_count)
