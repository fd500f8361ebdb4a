"""Provide HOG as a step of a scikit-learn pipeline."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from panocli.errors import InputError
from panocli.hog.defaults import DEFAULTS
from panocli.hog.kinds import Kind
from panocli.hog.options import Options
from panocli.hog.pipeline import compute_descriptors
from panocli.hog.pixels import to_pixel_array
from panocli.hog.validation import Size, check_memory_limit
from panocli.hog.window_plan import WindowPlan


class HogTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A transformer from equally sized images to the concatenated descriptors of their windows.

    `X` is (images, height, width), (images, height, width, 3), or (images, pixels) with
    each row reshaped to `image_shape`, as by `numpy.reshape`. A `factor` adds the larger
    scales, as in `multiscale_hog`. The other parameters are those of `dense_hog`.

    Attributes:
        image_shape_: (height, width, channels) of the images passed to `fit`.
    """

    def __init__(
        self,
        kind: str | Kind = DEFAULTS.kind,
        *,
        unit: Size = DEFAULTS.unit,
        window: Size = DEFAULTS.window,
        step: Size = DEFAULTS.step,
        bins: int = DEFAULTS.bins,
        cell: Size | None = None,
        norm: str | None = None,
        signed: bool = DEFAULTS.signed,
        gradient: str = DEFAULTS.gradient,
        factor: float | None = None,
        image_shape: tuple[int, ...] | None = None,
    ) -> None:
        self.kind = kind
        self.unit = unit
        self.window = window
        self.step = step
        self.bins = bins
        self.cell = cell
        self.norm = norm
        self.signed = signed
        self.gradient = gradient
        self.factor = factor
        self.image_shape = image_shape

    def fit(self, X: Any, y: Any = None) -> Self:
        """Validate the options against the image size; no parameters are learned."""
        self.image_shape_ = to_pixel_array(self._validate_images(X, reset=True)[0]).shape
        window_count, descriptor_length = self._create_plan().shape
        self._n_features_out = window_count * descriptor_length
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return the (images, features) float32 descriptors of `X`."""
        check_is_fitted(self)
        images = self._validate_images(X, reset=False)
        plan = self._create_plan()
        if (shape := to_pixel_array(images[0]).shape) != self.image_shape_:
            raise InputError(
                f"X must hold images of the fitted shape {self.image_shape_}, not {shape}"
            )
        check_memory_limit("the features", len(images) * plan.byte_count, None, "use a larger step")
        features = np.empty((len(images), self._n_features_out), np.float32)
        for row, image in zip(features, images, strict=True):
            compute_descriptors(to_pixel_array(image), plan, row)
        return features

    def _create_plan(self) -> WindowPlan:
        options = Options(*(getattr(self, name) for name in Options._fields))
        return WindowPlan(self.image_shape_[:2], options)

    def _validate_images(self, X: Any, *, reset: bool) -> np.ndarray:
        """Return `X` as a stack of images; `reset` is that of `validate_data`."""
        X = validate_data(self, X, reset=reset, allow_nd=True)
        if X.ndim > 2:
            return X
        if self.image_shape is None:
            raise InputError(f"X has shape {X.shape}; pass image_shape to reshape its rows")
        return X.reshape(len(X), *self.image_shape)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
