"""Label or measure one series that is held in memory."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from panocli.cues.pairs import to_square_matrix
from panocli.cues.registry import CUES
from panocli.errors import InputError
from panocli.outliers.config.loading import ConfigSource, load_config
from panocli.outliers.config.schema import Config
from panocli.outliers.feature_extractor import FeatureExtractor, select_readable_pairs
from panocli.outliers.methods import load_method
from panocli.outliers.pipeline import predict_series
from panocli.outliers.series import MAX_SERIES_LENGTH, MIN_SERIES_LENGTH, Series
from panocli.outliers.series_length import get_length_error


class Labels(NamedTuple):
    """The pair of arrays that `find_extras` returns."""

    extra: np.ndarray  # (n,) bool: whether each image is an outlier
    confidence: np.ndarray  # (n,) float


def find_extras(pictures: Sequence[np.ndarray], *, config: ConfigSource = None) -> Labels:
    """Label one series of uint8 images, each (height, width, 3) RGB or (height, width) grey."""
    if not MIN_SERIES_LENGTH <= len(pictures) <= MAX_SERIES_LENGTH:
        raise InputError(
            f"pictures must hold {MIN_SERIES_LENGTH} to {MAX_SERIES_LENGTH} images, "
            f"not {len(pictures)}"
        )
    config = load_config(config)
    series = Series(name="", images=("",) * len(pictures))
    if error_message := get_length_error(series, config):
        raise InputError(f"the series cannot be judged: {error_message}")
    extractor = _create_extractor(pictures, config)
    prediction = predict_series(series, extractor, config, load_method(config))
    return Labels(prediction.is_outlier, prediction.confidence)


def distances(
    pictures: Sequence[np.ndarray], cue: str = "scene", *, config: ConfigSource = None
) -> np.ndarray:
    """Return the float32 (n, n) distances of `cue` between images such as `find_extras` takes."""
    if cue not in CUES:
        raise InputError(f"cue must be one of {', '.join(CUES)}, not {cue!r}")
    if len(pictures) < 2:
        raise InputError(f"pictures must hold at least 2 images, not {len(pictures)}")
    extractor = _create_extractor(pictures, load_config(config))
    pair_mask = select_readable_pairs(extractor.decode_images())
    return to_square_matrix(extractor.compute_pair_features(cue, pair_mask)[:, 0], len(pictures))


def _create_extractor(images: Sequence[np.ndarray], config: Config) -> FeatureExtractor:
    def load_image(index: int) -> np.ndarray:
        pixels = np.asarray(images[index])
        has_valid_shape = pixels.ndim >= 2 and pixels.shape[2:] in ((), (3,)) and pixels.size
        if pixels.dtype != np.uint8 or not has_valid_shape:
            raise InputError(
                f"pictures[{index}] must be uint8 (height, width, 3) or (height, width), "
                f"not {pixels.dtype} {pixels.shape}"
            )
        return np.atleast_3d(pixels)

    return FeatureExtractor.create_uncached(load_image, len(images), config)
