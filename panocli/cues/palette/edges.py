"""Compare the colour profiles of two facing image edges."""

import numpy as np

from panocli.kernels import kernel

# The bundled fusion was fitted with these values; changing one requires a new cue version.
# Both are in rows of the 75x75 image.
_MAX_SHIFT = 12
_END_LENGTH = 10  # of the top and the bottom segment of an edge


@kernel
def compare_edge_profiles(
    first: np.ndarray, second: np.ndarray
) -> tuple[float, float, float, float, float]:
    """Compare two (3, row_count) YCrCb profiles at the vertical shift that aligns them best.

    Return the log differences of luma, of chroma, of the top segments and of the bottom segments,
    and the correlation of the luma gradients.
    """
    row_count = first.shape[1]
    min_cost = np.inf
    best_shift = 0
    for shift in range(-_MAX_SHIFT, _MAX_SHIFT + 1):
        luma, chroma = _compare_segments(
            first, second, max(shift, 0), max(-shift, 0), row_count - abs(shift)
        )
        if luma + 2 * chroma < min_cost:
            min_cost = luma + 2 * chroma
            best_shift = shift

    first_start = max(best_shift, 0)
    second_start = max(-best_shift, 0)
    length = row_count - abs(best_shift)
    luma, chroma = _compare_segments(first, second, first_start, second_start, length)
    top_luma, top_chroma = _compare_segments(first, second, first_start, second_start, _END_LENGTH)
    bottom_offset = length - _END_LENGTH
    bottom_luma, bottom_chroma = _compare_segments(
        first, second, first_start + bottom_offset, second_start + bottom_offset, _END_LENGTH
    )

    product = 0.0
    first_energy = second_energy = 100.0  # so that flat profiles have a correlation near 0
    for y in range(length - 2):
        first_gradient = first[0, first_start + y + 2] - first[0, first_start + y]
        second_gradient = second[0, second_start + y + 2] - second[0, second_start + y]
        product += first_gradient * second_gradient
        first_energy += first_gradient * first_gradient
        second_energy += second_gradient * second_gradient
    return (
        np.log(luma + 1.0),
        np.log(chroma + 0.5),
        np.log(top_luma / 8 + top_chroma + 0.5),
        np.log(bottom_luma / 8 + bottom_chroma + 0.5),
        product / np.sqrt(first_energy * second_energy),
    )


@kernel
def _compare_segments(
    first: np.ndarray, second: np.ndarray, first_start: int, second_start: int, length: int
) -> tuple[float, float]:
    """Return the mean absolute differences of luma and of chroma over `length` rows."""
    luma = chroma = 0.0
    for y in range(length):
        i = first_start + y
        j = second_start + y
        luma += abs(first[0, i] - second[0, j])
        chroma += abs(first[1, i] - second[1, j]) + abs(first[2, i] - second[2, j])
    return luma / length, chroma / length
