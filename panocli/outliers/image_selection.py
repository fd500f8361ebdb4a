"""Select the images that the model labels, and map its results back to the whole series."""

from typing import NamedTuple

import numpy as np

from panocli.cues.pairs import select_pairs_among
from panocli.outliers.config.schema import Config
from panocli.outliers.model.constraints import SeriesConstraints
from panocli.outliers.model.prediction import SeriesPrediction
from panocli.outliers.model.protocol import FeatureProvider
from panocli.outliers.series import DecodeResult, Series
from panocli.status import BLANK


class ImageSelection(NamedTuple):
    """The subset of a series that the model labels."""

    constraints: SeriesConstraints
    is_selected: np.ndarray  # a mask of all images of the series
    label_indices: np.ndarray  # for each readable image, the selected image whose label it takes

    def restrict_provider(self, get_features: FeatureProvider) -> FeatureProvider:
        """Adapt `get_features`, which indexes the pairs of all images, to the selected images."""
        is_selected_pair = select_pairs_among(self.is_selected)

        def get_selected_features(cue_name: str, pair_mask: np.ndarray) -> np.ndarray:
            full_pair_mask = is_selected_pair.copy()
            full_pair_mask[is_selected_pair] = pair_mask
            return get_features(cue_name, full_pair_mask)[is_selected_pair]

        return get_selected_features

    def expand_prediction(self, prediction: SeriesPrediction) -> SeriesPrediction:
        """Expand a `prediction` of the selected images to all readable images."""
        indices = self.label_indices
        return prediction._replace(
            is_outlier=prediction.is_outlier[indices],
            confidence=prediction.confidence[indices],
            distances=prediction.distances[indices][:, indices],
        )


def select_model_images(
    series: Series, decode_result: DecodeResult, config: Config
) -> ImageSelection:
    """Select the readable images or, if most views are bracketed, one image per view."""
    image_count = len(series.images)
    checksums = np.array(decode_result.checksums)
    is_selected = np.array([status.is_readable for status in decode_result.statuses])
    indices = np.flatnonzero(is_selected)
    label_indices = np.arange(len(indices))
    selected_checksums = checksums[indices]

    # Each missing or unreadable image may have been a member, so it lowers the minimum.
    expected_count = image_count + len(series.missing_numbers)
    configured_size = None if config.least_panorama == "majority" else config.least_panorama
    min_size = (configured_size or expected_count // 2 + 1) - (expected_count - len(indices))

    if config.restore and len(set(decode_result.view_indices)) < image_count:
        view_indices = np.array(decode_result.view_indices)[indices]
        view_indices = np.where(is_selected[view_indices], view_indices, indices)
        representatives, view_ids, exposure_counts = np.unique(
            view_indices, return_inverse=True, return_counts=True
        )
        is_bracketed = (exposure_counts > 1).sum() > max(len(representatives) / 2, 1)
        if is_bracketed and configured_size is None:
            indices = representatives
            is_selected = np.isin(np.arange(image_count), indices)
            label_indices = view_ids
            selected_checksums = checksums[indices]
            min_size = len(indices) // 2 + 1
        else:
            selected_checksums = checksums[view_indices]  # so that repeats count as copies

    offsets = series.logit_offsets
    constraints = SeriesConstraints(
        is_blank=np.array([decode_result.statuses[index] == BLANK for index in indices], bool),
        checksums=selected_checksums,
        min_panorama_size=min(max(min_size, 2), len(indices)),
        assume_majority=config.apply_majority_assumption(series).assume_majority,
        logit_offsets=np.array(offsets)[select_pairs_among(is_selected)] if offsets else None,
    )
    return ImageSelection(constraints, is_selected, label_indices)


def expand_distance_matrix(distances: np.ndarray, decode_result: DecodeResult) -> np.ndarray:
    """Expand the readable images' `distances` to all images, with NaN for the unreadable ones."""
    is_readable = [status.is_readable for status in decode_result.statuses]
    matrix = np.full((len(is_readable), len(is_readable)), np.nan)
    matrix[np.ix_(is_readable, is_readable)] = distances
    return matrix
