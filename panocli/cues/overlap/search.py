"""Match an image's edge in another image by patch-wise normalized cross-correlation (NCC).

Luma arrays are transposed, (width, height), so that a SIMD vector holds consecutive vertical
shifts. A depth is a number of columns from the target image's facing side.
"""

import numpy as np

from panocli.kernels import kernel
from panocli.kernels.simd import broadcast, load, store, where

# The bundled fusion was fitted with these values; changing one requires a new cue version.
PATCH_HEIGHT = 8
PATCH_WIDTH = 5
_SHIFT_COUNT = 48  # vertical shifts at which a patch is correlated, centred on its own row
_MARGIN = 8  # shifts reserved at each end, into which a change of scale moves the outer patches
_WRAPPED_COUNT = 2 * _MARGIN  # lines that wrap into the next depth, and count only for the RMS
_LINE_COUNT = _SHIFT_COUNT - _WRAPPED_COUNT
_VECTOR_LENGTH = 16  # shifts, so that five accumulators fit the registers
_MAX_SCALE_STEP = 5  # the step that moves the outer patches by _MARGIN rows
_MAX_ROLL = 2  # columns by which a roll may move the outer patches
_NOISE_STD = 2.5  # grey levels; a patch with less contrast matches nothing
_MAX_STATIC_SCORE = 0.7**3  # at zero displacement; above it, a patch is a watermark or a bonnet
_ROW_MEAN_FRACTION = 0.8  # of a patch's mean score along a row, which is subtracted
_MIN_SCORE_RMS = 0.02  # added to the RMS of line scores, so that flat images have no prominent one
# (roll, scale step) of each line along which the patches' scores are summed.
_LINE_SHAPES = np.array(
    [(0, step) for step in range(-_MAX_SCALE_STEP, _MAX_SCALE_STEP + 1)]
    + [(roll, step) for roll in (-_MAX_ROLL, _MAX_ROLL) for step in (-3, -1, 0, 1, 3)]
)


@kernel
def pad_and_compute_inverse_norms(luma: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `luma` with zero rows above and below, and the inverse norms of its centred patches.

    Both are (width, height + _SHIFT_COUNT). A patch's entry is at its top-left pixel, and is 0
    unless the patch lies wholly inside the image.
    """
    width, height = luma.shape
    area = np.float32(PATCH_HEIGHT * PATCH_WIDTH)
    padded = np.zeros((width, height + _SHIFT_COUNT), np.float32)
    inverse_norms = np.zeros_like(padded)
    row_sums = np.empty((2, height), np.float32)
    for column in range(width):
        for row in range(height):
            padded[column, _SHIFT_COUNT // 2 + row] = luma[column, row]
    for column in range(width - PATCH_WIDTH + 1):
        for row in range(height):
            total = square_sum = np.float32(0)
            for x in range(PATCH_WIDTH):
                total += luma[column + x, row]
                square_sum += luma[column + x, row] ** 2
            row_sums[0, row] = total
            row_sums[1, row] = square_sum
        for row in range(height - PATCH_HEIGHT + 1):
            total = square_sum = np.float32(0)
            for y in range(PATCH_HEIGHT):
                total += row_sums[0, row + y]
                square_sum += row_sums[1, row + y]
            energy = square_sum - total * total / area + area * np.float32(_NOISE_STD**2)
            inverse_norms[column, _SHIFT_COUNT // 2 + row] = np.float32(1) / np.sqrt(energy)
    return padded, inverse_norms


@kernel
def match_edge(
    source_luma: np.ndarray,
    source_inverse_norms: np.ndarray,
    source_ycrcb: np.ndarray,
    target_luma: np.ndarray,
    target_inverse_norms: np.ndarray,
    target_ycrcb: np.ndarray,
    search_width: int,
    is_right_edge: bool,
) -> tuple[float, float, float, float, float]:
    """Find the source's right or left edge within `search_width` columns of the target's side.

    Return the best line's mean patch score, its prominence (its score over the RMS of all lines),
    its depth, its vertical shift in rows, and the log chroma difference along it.
    """
    last_column = len(source_luma) - PATCH_WIDTH
    patch_count = (source_luma.shape[1] - _SHIFT_COUNT) // PATCH_HEIGHT
    edge_column = last_column if is_right_edge else 0
    scores = np.zeros((patch_count, search_width + 2 * _MAX_ROLL, _SHIFT_COUNT), np.float32)
    static_scores = np.zeros((patch_count, 1, _SHIFT_COUNT), np.float32)
    start_column, step = (0, 1) if is_right_edge else (last_column, -1)
    for i in range(patch_count):
        top = i * PATCH_HEIGHT
        patch = _extract_normalized_patch(
            source_luma, source_inverse_norms, edge_column, top + _SHIFT_COUNT // 2
        )[::step].copy()
        _correlate_patch(
            patch, target_luma, target_inverse_norms, edge_column, step, top, static_scores[i]
        )
        if static_scores[i, 0, _SHIFT_COUNT // 2] > _MAX_STATIC_SCORE:
            continue
        patch_scores = scores[i, _MAX_ROLL : _MAX_ROLL + search_width]
        _correlate_patch(
            patch, target_luma, target_inverse_norms, start_column, step, top, patch_scores
        )
        _suppress_ridges(patch_scores)
    score, score_rms, depth, line_index, scale_step = _find_best_line(scores, search_width)

    difference_sum = compared_count = 1e-3
    for i in range(patch_count):
        top = i * PATCH_HEIGHT
        scale_offset = _interpolate_offset(i, patch_count, scale_step * _MARGIN / _MAX_SCALE_STEP)
        target_top = top + line_index + scale_offset - _LINE_COUNT // 2
        if 0 <= target_top <= len(source_ycrcb) - PATCH_HEIGHT:
            difference_sum += _compute_chroma_difference(
                source_ycrcb,
                top,
                edge_column,
                target_ycrcb,
                target_top,
                start_column + step * depth,
            )
            compared_count += 1
    return (
        score / patch_count,
        score / score_rms,
        depth,
        line_index - _LINE_COUNT // 2,
        np.log(difference_sum / compared_count + 0.5),
    )


@kernel
def _compute_chroma_difference(
    source: np.ndarray,
    source_top: int,
    source_left: int,
    target: np.ndarray,
    target_top: int,
    target_left: int,
) -> float:
    """Return the L1 distance between the mean (Cr, Cb) of a patch of each YCrCb image."""
    distance = 0.0
    for channel in range(1, 3):
        difference = 0.0
        for y in range(PATCH_HEIGHT):
            for x in range(PATCH_WIDTH):
                difference += (
                    float(source[source_top + y, source_left + x, channel])
                    - target[target_top + y, target_left + x, channel]
                )
        distance += abs(difference)
    return distance / (PATCH_HEIGHT * PATCH_WIDTH)


@kernel
def _extract_normalized_patch(
    luma: np.ndarray, inverse_norms: np.ndarray, column: int, top: int
) -> np.ndarray:
    """Return a (PATCH_WIDTH, PATCH_HEIGHT) patch with zero mean and at most unit norm."""
    patch = np.empty((PATCH_WIDTH, PATCH_HEIGHT), np.float32)
    mean = 0.0
    for x in range(PATCH_WIDTH):
        for y in range(PATCH_HEIGHT):
            mean += luma[column + x, top + y] / (PATCH_WIDTH * PATCH_HEIGHT)
    for x in range(PATCH_WIDTH):
        for y in range(PATCH_HEIGHT):
            patch[x, y] = (luma[column + x, top + y] - mean) * inverse_norms[column, top]
    return patch


@kernel
def _correlate_patch(
    patch: np.ndarray,
    luma: np.ndarray,
    inverse_norms: np.ndarray,
    start_column: int,
    step: int,
    top: int,
    scores: np.ndarray,
) -> None:
    """Fill the zeroed (depth_count, _SHIFT_COUNT) `scores` with max(NCC, 0) cubed.

    The search moves from `start_column` by `step` (1 or -1), and the columns of `patch` must be in
    that order. Each image column is read once, and added to the five sums that include it.
    """
    height = luma.shape[1]
    zeros = broadcast(np.float32(0), _VECTOR_LENGTH)
    column_offset = (PATCH_WIDTH - 1) * (step < 0)
    for shift in range(0, _SHIFT_COUNT, _VECTOR_LENGTH):
        if not np.any(load(inverse_norms, top + shift, _VECTOR_LENGTH) > 0):  # only padding rows
            continue
        sum0 = sum1 = sum2 = sum3 = zeros  # sumN belongs to depth + N
        for depth in range(1 - PATCH_WIDTH, len(scores)):
            column = start_column + column_offset + step * (depth + PATCH_WIDTH - 1)
            offset = column * height + top + shift
            sum4 = zeros
            for y in range(PATCH_HEIGHT):
                pixels = load(luma, offset + y, _VECTOR_LENGTH)
                sum0 += patch[4, y] * pixels
                sum1 += patch[3, y] * pixels
                sum2 += patch[2, y] * pixels
                sum3 += patch[1, y] * pixels
                sum4 += patch[0, y] * pixels
            # The first sums are partial, and are overwritten: a branch would spill the registers.
            output_depth = max(depth, 0)
            norm_offset = (start_column + step * output_depth) * height + top + shift
            ncc = sum0 * load(inverse_norms, norm_offset, _VECTOR_LENGTH)
            store(scores, output_depth * _SHIFT_COUNT + shift, where(ncc > 0, ncc * ncc * ncc, 0))
            sum0, sum1, sum2, sum3 = sum1, sum2, sum3, sum4


@kernel
def _suppress_ridges(scores: np.ndarray) -> None:
    """Subtract, in place, what a patch scores along a whole row or column: a horizon or a pole."""
    row_baselines = broadcast(np.float32(0), _SHIFT_COUNT)
    for offset in range(0, scores.size, _SHIFT_COUNT):
        row_baselines += load(scores, offset, _SHIFT_COUNT)
    row_baselines *= _ROW_MEAN_FRACTION / len(scores)
    for offset in range(0, scores.size, _SHIFT_COUNT):
        column_scores = load(scores, offset, _SHIFT_COUNT)
        column_baseline = np.sum(column_scores) / _LINE_COUNT
        baselines = where(row_baselines > column_baseline, row_baselines, column_baseline)
        store(scores, offset, column_scores - baselines)


@kernel
def _interpolate_offset(patch_index: int, patch_count: int, max_offset: float) -> int:
    """Interpolate from -`max_offset` at the first patch to `max_offset` at the last, and round."""
    return int(np.rint(max_offset * (2 * patch_index / (patch_count - 1) - 1)))


@kernel
def _find_best_line(scores: np.ndarray, search_width: int) -> tuple[float, float, int, int, int]:
    """Sum the (patch_count, depth_count, _SHIFT_COUNT) `scores` along every line.

    Return the best sum, the RMS of all sums, and the best line's depth, index and scale step.
    """
    patch_count = len(scores)
    patch_stride = scores[0].size
    patch_offsets = np.empty(patch_count, np.int64)
    best_line_scores = np.empty(_LINE_COUNT, np.float32)
    best_score = np.float32(0)
    best_depth = 0
    best_scale_step = 0
    square_sums = broadcast(np.float32(0), _LINE_COUNT)
    best_line_scores[:] = 0
    wrapped_square_sums = broadcast(np.float32(0), _WRAPPED_COUNT)
    for roll, scale_step in _LINE_SHAPES:
        for i in range(patch_count):
            dx = _MAX_ROLL + _interpolate_offset(i, patch_count, float(roll))
            dy = _interpolate_offset(i, patch_count, scale_step * _MARGIN / _MAX_SCALE_STEP)
            patch_offsets[i] = i * patch_stride + dx * _SHIFT_COUNT + _MARGIN + dy
        for depth in range(search_width):
            line_scores = broadcast(np.float32(0), _LINE_COUNT)
            wrapped_scores = broadcast(np.float32(0), _WRAPPED_COUNT)
            for patch_offset in patch_offsets:
                offset = patch_offset + depth * _SHIFT_COUNT
                line_scores += load(scores, offset, _LINE_COUNT)
                if depth + 1 < search_width:
                    wrapped_scores += load(scores, offset + _LINE_COUNT, _WRAPPED_COUNT)
            square_sums += line_scores * line_scores
            wrapped_square_sums += wrapped_scores * wrapped_scores
            if np.any(line_scores > best_score):
                best_score = np.max(line_scores)
                best_depth = depth
                best_scale_step = scale_step
                store(best_line_scores, 0, line_scores)
    sum_count = (search_width * _SHIFT_COUNT - _WRAPPED_COUNT) * len(_LINE_SHAPES)
    mean_square = (np.sum(square_sums) + np.sum(wrapped_square_sums)) / sum_count
    score_rms = np.sqrt(mean_square) + _MIN_SCORE_RMS
    return float(best_score), score_rms, best_depth, int(best_line_scores.argmax()), best_scale_step
