"""Plot the review page's charts as SVG."""

import io

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

_BIN_EDGES = np.array([0, 0.6, 0.7, 0.8, 0.9, 0.99, 0.999, 1])
_BIN_LABELS = ["under 60", "60-70", "70-80", "80-90", "90-99", "99-99.9", "99.9 up"]
_PLOT_COLOUR = "#0b6bb5"


def _compute_bin_indices(confidences: np.ndarray) -> np.ndarray:
    return np.digitize(confidences, _BIN_EDGES[1:-1])


def plot_confidence_histogram(confidences: np.ndarray) -> bytes:
    """Return an SVG histogram of the (image_count,) `confidences`."""
    figure = Figure((5.6, 2.3), layout="constrained")
    axes = figure.subplots()
    counts = np.bincount(_compute_bin_indices(confidences), minlength=len(_BIN_LABELS))
    axes.bar_label(axes.bar(_BIN_LABELS, counts, color=_PLOT_COLOUR))
    axes.set(xlabel="confidence, %", ylabel="pictures", yticks=[])
    axes.margins(y=0.15)
    return _render_svg(figure)


def plot_reliability_diagram(confidences: np.ndarray, is_correct: np.ndarray) -> bytes:
    """Return an SVG of accuracy against mean confidence by bin. Both arrays are (image_count,)."""
    figure = Figure((3.6, 2.3), layout="constrained")
    axes = figure.subplots()
    bin_indices = _compute_bin_indices(confidences)
    points = [
        (confidences[bin_indices == index].mean(), is_correct[bin_indices == index].mean())
        for index in np.unique(bin_indices)
    ]
    axes.plot([40, 100], [40, 100], "--", color="grey", label="ideal")
    axes.plot(*100 * np.reshape(points, (-1, 2)).T, "o-", color=_PLOT_COLOUR, label="measured")
    axes.set(xlabel="confidence, %", ylabel="right, %")
    axes.legend(frameon=False)
    return _render_svg(figure)


def _render_svg(figure: Figure) -> bytes:
    """Render `figure` reproducibly: with fixed element ids and no date."""
    buffer = io.BytesIO()
    figure.axes[0].spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.hashsalt": "panocli"}):
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()
