"""Draw the images, distances, dendrogram and keypoint matches behind one series' prediction."""

import math
import warnings
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy.cluster.hierarchy import dendrogram, linkage

from panocli.cues.pairs import get_pair_indices
from panocli.cues.pyramid import IMAGE_SIZE
from panocli.outliers.formats.answers import get_base_name
from panocli.report.drawing_data import Explanation
from panocli.report.explanations import replace_invalid_utf8

_MEMBER_COLOUR = "#0b6bb5"
_OUTLIER_COLOUR = "#c4490a"
_NEUTRAL_COLOUR = "#555555"
_FIGURE_WIDTH = 13.0  # inches
_DENDROGRAM_OFFSET = 0.12  # added to the merge heights, so that merges at 0 leave leaves visible
_MAX_LINES_PER_LINK = 40
_MAX_ANNOTATED_IMAGES = 8  # a larger matrix has no room for its values in the cells


def draw_explanation(explanation: Explanation) -> np.ndarray:
    """Render `explanation` as a (height, width, 3) uint8 RGB image."""
    image_count = len(explanation.predictions)
    matrix_count = len(explanation.cue_distances) + 1
    link_count = len(explanation.links)
    image_columns = min(max(image_count, 5), 10)
    matrix_columns = min(matrix_count, 4)
    link_columns = 4 if link_count <= 8 else 5
    heights = [
        math.ceil(image_count / image_columns) * (_FIGURE_WIDTH / image_columns + 0.5) + 0.4,
        math.ceil(matrix_count / matrix_columns) * 3.0 + 0.4,
        2.2,
        math.ceil(link_count / link_columns) * (_FIGURE_WIDTH / link_columns / 2 + 0.35) + 0.4,
    ]
    # File names must not be parsed as mathtext, and may hold glyphs that the font lacks.
    with (
        rc_context({"text.parse_math": False, "font.size": 9, "axes.titlesize": 9}),
        warnings.catch_warnings(action="ignore"),
    ):
        figure = Figure((_FIGURE_WIDTH, sum(heights)), dpi=100, layout="constrained")
        subfigures: Any = figure.subfigures(4, height_ratios=heights)
        _draw_images(subfigures[0], explanation, image_columns)
        _draw_matrices(subfigures[1], explanation, matrix_columns)
        _draw_dendrogram(subfigures[2], explanation)
        _draw_links(subfigures[3], explanation, link_columns)
        return np.asarray(_render_rgba(figure))[..., :3]


def _render_rgba(figure: Figure) -> Any:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return canvas.buffer_rgba()


def _create_axes_grid(subfigure: Any, title: str, axes_count: int, column_count: int) -> list[Any]:
    subfigure.suptitle(title, x=0.005, ha="left", fontweight="bold", fontsize=11)
    row_count = math.ceil(axes_count / column_count)
    return [
        subfigure.add_subplot(row_count, column_count, index + 1, xticks=[], yticks=[])
        for index in range(axes_count)
    ]


def _draw_images(subfigure: Any, explanation: Explanation, column_count: int) -> None:
    order = [index for chain in explanation.chains for index in chain]
    order += [index for index in range(len(explanation.predictions)) if index not in order]
    order_text = "  ".join(
        "-".join(f"{index + 1}" for index in chain)
        for chain in explanation.chains
        if len(chain) > 1
    )
    series_name = replace_invalid_utf8(explanation.predictions[0].series)
    title = f"Series {series_name}. Left to right: {order_text or 'not known'}"
    grid = _create_axes_grid(subfigure, title, len(order), column_count)
    for axes, index in zip(grid, order, strict=True):
        _, image_name, is_outlier, confidence, _ = explanation.predictions[index]
        label, colour = ("EXTRA", _OUTLIER_COLOUR) if is_outlier else ("member", _MEMBER_COLOUR)
        caption = "no label" if is_outlier is None else f"{label} {confidence:.2%}"
        colour = _NEUTRAL_COLOUR if is_outlier is None else colour
        short_name = replace_invalid_utf8(get_base_name(image_name))[-16:]
        axes.imshow(explanation.images.get(index, np.full((1, 1, 3), 0.9)))
        axes.set_title(f"{index + 1}: {short_name}\n{caption}", color=colour)
        axes.spines[:].set(color=colour, linewidth=3, linestyle="--" if is_outlier else "-")


def _draw_matrices(subfigure: Any, explanation: Explanation, column_count: int) -> None:
    matrices = {**explanation.cue_distances, "fused": explanation.fused_distances}
    image_count = len(explanation.predictions)
    grid = _create_axes_grid(subfigure, "Distances (dark is near)", len(matrices), column_count)
    ticks = range(0, image_count, math.ceil(image_count / 12))
    for axes, (name, matrix) in zip(grid, matrices.items(), strict=True):
        axes.imshow(matrix, vmin=0, vmax=1, cmap="Blues_r")
        axes.set_title(name)
        axes.set_xticks(ticks, [tick + 1 for tick in ticks])
        axes.set_yticks(ticks, [tick + 1 for tick in ticks])
        if image_count > _MAX_ANNOTATED_IMAGES:
            continue
        for (row, column), value in np.ndenumerate(matrix):
            if row != column and not np.isnan(value):
                colour = "white" if value < 0.45 else "black"
                axes.text(
                    column, row, f"{value:.2f}", ha="center", va="center", color=colour, size=8
                )


def _draw_dendrogram(subfigure: Any, explanation: Explanation) -> None:
    (axes,) = _create_axes_grid(subfigure, "Single linkage of the fused distances", 1, 1)
    indices = sorted(explanation.images)
    if len(indices) < 2:
        return
    distances = explanation.fused_distances[np.ix_(indices, indices)][
        get_pair_indices(len(indices))
    ]
    labels = [
        f"{index + 1}" + ("\nextra" if explanation.predictions[index].extra else "")
        for index in indices
    ]
    dendrogram(
        linkage(distances + _DENDROGRAM_OFFSET, "single"),
        ax=axes,
        labels=labels,
        link_color_func=lambda _: _NEUTRAL_COLOUR,
        leaf_rotation=0,
        leaf_font_size=9,
    )
    threshold_height = explanation.threshold + _DENDROGRAM_OFFSET
    axes.axhline(threshold_height, color=_OUTLIER_COLOUR, linestyle="--", label="threshold")
    ticks = [0, explanation.threshold, 1]
    axes.set(ylim=(0, 1.2), yticks=np.add(ticks, _DENDROGRAM_OFFSET), yticklabels=ticks)
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)


def _draw_links(subfigure: Any, explanation: Explanation, column_count: int) -> None:
    title = "Keypoint matches behind each link of the tree"
    grid = _create_axes_grid(subfigure, title, len(explanation.links), column_count)
    for axes, (left, right, inliers) in zip(grid, explanation.links, strict=True):
        axes.imshow(np.hstack([explanation.images[left], explanation.images[right]]))
        stride = math.ceil(len(inliers) / _MAX_LINES_PER_LINK) or 1
        segments = (inliers[::stride, :4] + np.array([0, 0, IMAGE_SIZE, 0])).reshape(-1, 2, 2)
        axes.add_collection(LineCollection(segments, color="#ffe100", linewidth=0.6))
        distance = explanation.fused_distances[left, right]
        axes.set_title(
            f"{left + 1} and {right + 1}: distance {distance:.2f}, {len(inliers)} inliers"
        )
