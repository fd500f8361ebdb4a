"""Draw matches and score maps."""

import cv2
import numpy as np

from panocli.images.boxes import Match

CORNERS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])  # of a box with half-sides of 1
BOX_COLOUR = (230, 0, 110)
_LABEL_COLOUR = (255, 255, 255)
_MAX_SCORE_MAP_SIDE = 800  # pixels; a score map is only displayed


def draw_matches(image: np.ndarray, matches: list[Match], template_size: np.ndarray) -> np.ndarray:
    """Return an RGB copy of the grey or RGB `image`, with the outline and score of each match.

    `matches` are sorted by descending score, and `template_size` is (width, height).
    """
    canvas = np.array(np.broadcast_to(np.atleast_3d(image), (*image.shape[:2], 3)), order="C")
    thickness = 1 + max(canvas.shape) // 900
    for match in reversed(matches):  # the best is drawn last, on top
        corners = match.transform_points(CORNERS * (template_size - 1 / match.scale) / 2) - 0.5
        cv2.polylines(canvas, [corners.round().astype(int)], True, BOX_COLOUR, thickness)
        _draw_score_label(canvas, match, font_scale=0.25 + 0.12 * thickness)
    return canvas


def _draw_score_label(canvas: np.ndarray, match: Match, font_scale: float) -> None:
    """Draw the score above the box of `match`, or below it if there is no room."""
    label = f"{match.score:.2f}"
    font = cv2.FONT_HERSHEY_SIMPLEX
    (width, height), _ = cv2.getTextSize(label, font, font_scale, 1)
    left = max(0, min(match.x, canvas.shape[1] - width - 2))
    top = match.y - height - 2 if match.y >= height + 2 else match.y + match.h
    cv2.rectangle(canvas, (left, top, width + 2, height + 2), BOX_COLOUR, cv2.FILLED)
    origin = (left + 1, top + height - 1)
    cv2.putText(canvas, label, origin, font, font_scale, _LABEL_COLOUR, 1, cv2.LINE_AA)


def create_score_map(image_size: np.ndarray) -> np.ndarray:
    """Return a float32 map of zeros for a (width, height) image, reduced if that is large."""
    scale = min(1, _MAX_SCORE_MAP_SIDE / image_size.max())
    width, height = np.ceil(image_size * scale).astype(int)
    return np.zeros((height, width), np.float32)


def draw_score_map(score_map: np.ndarray) -> np.ndarray:
    """Render `score_map` as RGB with the Inferno colour map, from 0 (black) to 1 (yellow)."""
    levels = (score_map.clip(0, 1) * 255).astype(np.uint8)
    return cv2.cvtColor(cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO), cv2.COLOR_BGR2RGB)
