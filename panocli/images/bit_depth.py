"""Convert, composite and resize (height, width, channels) images of any bit depth."""

from collections.abc import Sequence

import cv2
import numpy as np

from panocli.images.value_range import (
    ValueRange,
    estimate_range,
    find_standard_ranges,
    measure_extent,
    measure_extent_with_highlights,
    normalize_alpha,
)


def to_uint8(pixels: np.ndarray, value_range: ValueRange | None = None) -> np.ndarray:
    """Convert `pixels` to uint8 RGB or RGBA. `value_range` defaults to their estimated range."""
    if value_range or pixels.dtype != np.uint8:
        black, white = value_range or estimate_range([pixels])
        colours = pixels[..., :3].astype(np.promote_types(pixels.dtype, np.float32))
        channels = [((colours - black) * (255 / (white - black))).clip(0, 255)]
        if pixels.shape[2] == 4:
            channels.append(255 * normalize_alpha(pixels[..., 3:]))
        pixels = (np.dstack(channels) + 0.5).astype(np.uint8)
    return pixels.repeat(3, axis=2) if pixels.shape[2] == 1 else pixels


def convert_series_to_uint8(images: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Convert `images` to uint8, with one range for all those of one dtype."""
    references = [pixels for pixels in images if pixels.dtype == np.uint8]
    ranges = {
        dtype: estimate_range([pixels for pixels in images if pixels.dtype == dtype], references)
        for dtype in {pixels.dtype for pixels in images if pixels.dtype != np.uint8}
    }
    return [to_uint8(pixels, ranges.get(pixels.dtype)) for pixels in images]


def convert_template_to_uint8(template: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Convert `template` to uint8 on the scale of `to_uint8(image)`, if its values fit there."""
    if image.dtype == np.uint8:
        is_uint8 = template.dtype == np.uint8
        return to_uint8(template, None if is_uint8 else estimate_range([template], [image]))
    image_range = estimate_range([image])
    extent = measure_extent([template])
    if template.dtype == np.uint8:
        for standard in find_standard_ranges(image_range):
            gain = standard.white / 255
            if image_range.contains(extent, gain):
                return to_uint8(template, ValueRange(*(level / gain for level in image_range)))
    elif template.dtype.kind == image.dtype.kind and (
        image_range.contains(extent) or measure_extent_with_highlights(image).contains(extent)
    ):
        return to_uint8(template, image_range)
    return to_uint8(template)


def composite_on_white(pixels: np.ndarray) -> np.ndarray:
    """Composite RGBA `pixels` on white, retaining the dtype."""
    if pixels.shape[2] < 4:
        return pixels
    if pixels.dtype != np.uint8:
        white = estimate_range([pixels]).white
        opacity = normalize_alpha(pixels[..., 3:])
        return (white + opacity * (pixels[..., :3] - np.float32(white))).astype(pixels.dtype)
    alpha = cv2.merge([pixels[..., 3]] * 3)
    return 255 - cv2.multiply(255 - pixels[..., :3], alpha, scale=1 / 255)


def prepare_full_precision(pixels: np.ndarray) -> np.ndarray:
    """Composite `pixels` on white for HOG, and scale extreme floats by a power of two."""
    pixels = composite_on_white(pixels)
    if pixels.dtype.kind == "f":
        exponent = int(np.frexp(np.ptp(pixels))[1])
        return pixels if -4 < exponent < 24 else np.ldexp(pixels, 8 - exponent)
    return pixels


def resize_image(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resize `pixels` by area averaging, retaining the dtype, by which a series shares a range."""
    if pixels.shape[:2] == (height, width):
        return pixels
    source = pixels if pixels.dtype == np.uint8 else pixels.astype(np.float32)
    resized = cv2.resize(source, (width, height), interpolation=cv2.INTER_AREA)
    return np.atleast_3d(resized).astype(pixels.dtype, copy=False)
