"""What is particular to comparing a line of text, or anything else as low and long."""

import cv2
import numpy as np

_MOST_ROWS, _LEAST_ASPECT = 40, 1.5  # of a line
_SHIFTS = (0, -0.5, 0.5, -1, 1)  # pixels
_POOLING = 0.7  # rows
_SLIGHT = 0.15  # a residual, over the contrast


def is_line(columns: float, rows: float) -> bool:
    return rows <= _MOST_ROWS and columns >= _LEAST_ASPECT * rows


def rehinted(cut: np.ndarray, template: np.ndarray) -> np.ndarray:
    """Each row of the cut is taken from the height at which it is most like the template's.

    Hinting moves each height of a font to a whole pixel, and which one depends on the size.
    """
    size, how = cut.shape[1::-1], {"borderMode": cv2.BORDER_REPLICATE}
    moves = (np.array([[1, 0, 0], [0, 1, shift]], float) for shift in _SHIFTS)
    shifted = np.array([np.atleast_3d(cv2.warpAffine(cut, move, size, **how)) for move in moves])
    grey, own = shifted.mean(3), template.mean(2)
    expected = (own - own.mean()) * grey[0].std() / (own.std() + 1e-6) + grey[0].mean()
    errors = cv2.GaussianBlur(np.square(grey - expected).sum(2), (5, 1), _POOLING)
    return shifted[errors.argmin(0), np.arange(len(cut))]


def odd_letter(worst: float, residual: np.ndarray) -> float:
    """Blur and noise leave a like residual in every letter; a wrong letter stands out from them."""
    rows, columns = residual.shape
    if not is_line(columns, rows):
        return 0
    starts = np.linspace(0, columns, round(2 * columns / rows), endpoint=False).astype(int)
    letters = np.maximum.reduceat(residual.max(0), starts)
    return float(worst / (np.median(letters) + _SLIGHT))
