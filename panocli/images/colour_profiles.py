"""Convert decoded pixels to sRGB."""

from contextlib import suppress
from functools import lru_cache

import numpy as np
lazy import imagecodecs

from panocli.images.decoded import DecodeError, translate_errors

_SRGB_TOLERANCE = 2  # 8-bit levels, by which vendors' sRGB profiles differ
_CMS_DTYPE_CODES = "BHfd"  # uint8, uint16, float32 and float64


def convert_to_srgb(pixels: np.ndarray, icc_profile: bytes | None, is_cmyk: bool) -> np.ndarray:
    """Convert (height, width, channels) grey, RGB or CMYK `pixels`, retaining dtype and alpha.

    An `icc_profile` that is malformed, or is for another colour space, is ignored.
    """
    profile_channels = _count_channels_to_convert(icc_profile) if icc_profile else 0
    if not profile_channels and not is_cmyk:
        return pixels
    colours, alpha = np.split(pixels, [4 if is_cmyk else 3], axis=2)
    channel_count = colours.shape[2]
    is_grey = profile_channels == 1 and not is_cmyk and (colours == colours[..., :1]).all()
    if (is_grey or profile_channels == channel_count) and pixels.dtype.char in _CMS_DTYPE_CODES:
        colours = _apply_profile(colours[..., :profile_channels], icc_profile)[..., :channel_count]
    elif is_cmyk:
        white = np.iinfo(pixels.dtype).max if pixels.dtype.kind == "u" else 1
        colours = (white - colours[..., :3]) * (1 - colours[..., 3:] / np.float32(white))
    return np.dstack([colours.astype(pixels.dtype, copy=False), alpha])


def _apply_profile(colours: np.ndarray, icc_profile: bytes | None) -> np.ndarray:
    """Convert (height, width, channels) `colours` to (height, width, 3) sRGB."""
    # Little-CMS would approximate a grey curve with 33 points, which distorts shadows.
    flags = imagecodecs.CMS.FLAGS.NOOPTIMIZE if colours.shape[2] == 1 else 0
    srgb_profile = imagecodecs.cms_profile("srgb")
    rgb = imagecodecs.cms_transform(colours, icc_profile, srgb_profile, planar=False, flags=flags)
    return rgb.reshape(*colours.shape[:2], 3)


@lru_cache(maxsize=16)
def _count_channels_to_convert(icc_profile: bytes) -> int:
    """Return the channel count of `icc_profile`, or 0 if it is unusable or equivalent to sRGB."""
    with suppress(DecodeError), translate_errors():
        channel_count = {b"GRAY": 1, b"RGB ": 3, b"CMYK": 4}[icc_profile[16:20]]
        test_colours = 17 * np.indices((16,) * channel_count, np.uint8).T.reshape(
            1, -1, channel_count
        )
        difference = _apply_profile(test_colours, icc_profile).astype(int) - test_colours[..., :3]
        return channel_count if abs(difference).max() > _SRGB_TOLERANCE else 0
    return 0
