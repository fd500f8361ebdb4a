"""Score every window with a linear model, by correlating its weights with the blocks.

A norm over a whole window is a division, and its divisor is a correlation too, so the descriptors
themselves are not needed.
"""

from collections.abc import Iterator

import numpy as np
from numpy import float32, uint64

from panocli.hog.assembly import compute_blocks
from panocli.hog.layout import L1_SQRT, L2, L2_HYS, Grid, Span
from panocli.hog.normalization import EPSILON
from panocli.hog.options import DescriptorSpec
from panocli.hog.pipeline import compute_integral_histograms, iter_descriptor_strips
from panocli.hog.validation import HeightWidth
from panocli.hog.window_plan import WindowPlan
from panocli.kernels import kernel

# Indices into the first axis of the result of `_compute_grid_sums`.
_DOT_PRODUCT, _SUM, _SUM_OF_SQUARES = range(3)


def iter_score_maps(
    pixels: np.ndarray, plan: WindowPlan, weights: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield `descriptors @ weights` for each scale of `plan`, as (rows, columns)."""
    spec = plan.spec
    if any(Span(*span).norm == L2_HYS for span in spec.spans):
        # Clipping depends on the window, so each strip's descriptors are computed, then dropped.
        strips = zip(plan.strips, iter_descriptor_strips(pixels, plan), strict=True)
        strip_scores = [(strip.scale_index, descriptors @ weights) for strip, descriptors in strips]
        for scale_index in range(len(plan.scales)):
            yield np.vstack([scores for index, scores in strip_scores if index == scale_index])
        return
    integrals = compute_integral_histograms(pixels, plan)
    for scale_index, (_, row_count, column_count) in enumerate(plan.scales):
        unit_row_count = (row_count - 1) * spec.step[0] + spec.window[0]
        table = integrals.get_table(
            plan.integral_layout.locate_rows(scale_index, 0, unit_row_count)
        )
        yield _compute_score_map(table, integrals.gain, spec, weights, (row_count, column_count))


def _compute_score_map(
    table: np.ndarray, gain: float, spec: DescriptorSpec, weights: np.ndarray, shape: HeightWidth
) -> np.ndarray:
    """Return the scores of the `shape` windows of one scale's `table`."""
    spans = [Span(*span) for span in spec.spans.tolist()]
    sums_by_start = {}
    for grid_row in spec.grids:
        grid = Grid(*grid_row.tolist())
        norm = next((span.norm for span in spans if span.start <= grid.start < span.stop), None)
        blocks = compute_blocks(table, gain, grid_row)
        sums_by_start[grid.start] = _compute_grid_sums(
            blocks, grid, norm, weights, spec.step, shape
        )
    for span in spans:
        starts = [start for start in sums_by_start if span.start <= start < span.stop]
        sums = np.sum([sums_by_start.pop(start) for start in starts], axis=0)
        if span.norm == L2:
            sums_by_start[span.start] = sums / np.sqrt(sums[_SUM_OF_SQUARES] + EPSILON**2)
        elif span.norm == L1_SQRT:
            sums_by_start[span.start] = sums / np.sqrt(sums[_SUM_OF_SQUARES] + EPSILON)
        else:
            sums_by_start[span.start] = sums / ((sums[_SUM] + EPSILON) * span.divisor)
    return np.sum([sums[_DOT_PRODUCT] for sums in sums_by_start.values()], axis=0)


def _compute_grid_sums(
    blocks: np.ndarray,
    grid: Grid,
    norm: int | None,
    weights: np.ndarray,
    step: HeightWidth,
    shape: HeightWidth,
) -> np.ndarray:
    """Return (1 or 3, *shape) sums over the values of `grid` in each window.

    The first is the dot product with `weights`. If there is a `norm`, the sum and the sum of
    squares follow. For L1-sqrt, all three are over the square roots of the values.
    """
    grid_shape = grid.row_count, grid.column_count
    grid_length = grid.row_count * grid.column_count * blocks.shape[2]
    grid_weights = weights[grid.start : grid.start + grid_length].reshape(*grid_shape, -1)
    blocks = np.sqrt(blocks) if norm == L1_SQRT else blocks
    correlations = [(blocks, grid_weights)]
    if norm is not None:
        box_filter = np.ones((*grid_shape, 1), float32)
        for block_sums in np.einsum("ijk->ij", blocks), np.einsum("ijk,ijk->ij", blocks, blocks):
            correlations.append((block_sums[..., None].copy(), box_filter))
    sums = np.zeros((len(correlations), *shape), float32)
    for (source, taps), out in zip(correlations, sums, strict=True):
        _add_correlation(source, taps, grid.row_spacing, grid.column_spacing, *step, out)
    return sums


@kernel
def _add_correlation(
    source: np.ndarray,
    taps: np.ndarray,
    row_spacing: int,
    column_spacing: int,
    row_step: int,
    column_step: int,
    out: np.ndarray,
) -> None:
    """Add to 2-D `out` the strided, dilated cross-correlation of 3-D `source` with `taps`."""
    row_count, column_count, length = taps.shape
    width = source.shape[1]
    # Adjacent vectors are read as one run.
    run_count, run_length = (
        (1, column_count * length) if column_spacing == 1 else (column_count, length)
    )
    flat_source = source.reshape(source.size)
    flat_taps = taps.reshape(taps.size)
    last_x = out.shape[1] - 1
    for y in range(len(out)):
        for run in range(row_count * run_count):
            row, column = divmod(run, run_count)
            base = ((y * row_step + row * row_spacing) * width + column * column_spacing) * length
            tap_start = uint64(run * run_length)
            stride = column_step * length
            for x in range(0, last_x + 1, 4):  # four windows share each load of a tap
                start_0 = uint64(base + x * stride)
                start_1 = uint64(base + min(x + 1, last_x) * stride)
                start_2 = uint64(base + min(x + 2, last_x) * stride)
                start_3 = uint64(base + min(x + 3, last_x) * stride)
                sum_0 = sum_1 = sum_2 = sum_3 = float32(0)
                for i in range(uint64(run_length)):
                    tap = flat_taps[tap_start + i]
                    sum_0 += tap * flat_source[start_0 + i]
                    sum_1 += tap * flat_source[start_1 + i]
                    sum_2 += tap * flat_source[start_2 + i]
                    sum_3 += tap * flat_source[start_3 + i]
                for offset, total in enumerate((sum_0, sum_1, sum_2, sum_3)):
                    if x + offset <= last_x:
                        out[y, x + offset] += total
