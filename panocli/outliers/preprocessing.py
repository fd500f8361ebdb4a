"""Bring the images of a series to one size and bit depth, and restore them, for the cues."""

import zlib
from collections.abc import Callable
from functools import cached_property

import numpy as np

from panocli.cues.pyramid import IMAGE_SIZE, MIN_CONTRAST, ImagePyramid
from panocli.errors import ImageError
from panocli.images.bit_depth import composite_on_white, convert_series_to_uint8, resize_image
from panocli.images.restoration.series import Restoration, estimate_restoration
from panocli.outliers.series import DecodeResult
from panocli.status import BLANK, OK, State, Status


class PreprocessedSeries:
    """The decoded images of a series. Each image index is a key of `images` or of `errors`."""

    def __init__(self, load_image: Callable[[int], np.ndarray], image_count: int) -> None:
        self._image_count = image_count
        self.errors: dict[int, ImageError] = {}
        resized_images = {}
        for index in range(image_count):
            try:
                resized_images[index] = resize_image(
                    composite_on_white(load_image(index)), IMAGE_SIZE, IMAGE_SIZE
                )
            except ImageError as error:
                self.errors[index] = error
        pyramids = map(ImagePyramid, convert_series_to_uint8(list(resized_images.values())))
        self.images = dict(zip(resized_images, pyramids, strict=True))

        # A blank image carries no information on exposure or orientation.
        self._non_blank_indices = [
            index for index, image in self.images.items() if image.contrast >= MIN_CONTRAST
        ]
        half_size_images = [self.images[index].half for index in self._non_blank_indices]
        self._restoration = (
            estimate_restoration(half_size_images) if half_size_images else Restoration(None, 0, [])
        )

    @property
    def quarter_turns(self) -> int:
        """The anticlockwise rotation by which restoration sets the images upright."""
        return self._restoration.quarter_turns

    @cached_property
    def restored_images(self) -> dict[int, ImagePyramid]:
        """`images`, with the series' tone curve and rotation applied."""
        if not self._restoration.checksum:
            return self.images
        return {
            index: ImagePyramid(self._restoration.apply(image.rgb))
            for index, image in self.images.items()
        }

    def create_decode_result(self) -> DecodeResult:
        """Return each image's status, pixel checksum and view."""
        result = DecodeResult.from_status(self._image_count, BLANK)
        for index, error in self.errors.items():
            result.statuses[index] = Status(State.UNREADABLE, error.error_message)
        for index, image in self.images.items():
            result.checksums[index] = zlib.crc32(image.quarter.data)
        for index, view in zip(
            self._non_blank_indices, self._restoration.view_representatives, strict=True
        ):
            result.statuses[index] = OK
            result.view_indices[index] = self._non_blank_indices[view]
        return result._replace(restoration_checksum=self._restoration.checksum)
