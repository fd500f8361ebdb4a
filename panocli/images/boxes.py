"""Define posed boxes, and apply non-maximum suppression to them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
lazy import cv2

MAX_OVERLAP = 0.5  # the intersection of two matches, as a fraction of the smaller area


@lru_cache(maxsize=5000)
def _create_rotation_matrix(angle: float, mirrored: bool) -> np.ndarray:
    # Rounding makes multiples of 90 degrees exact.
    cosine = round(math.cos(math.radians(angle)), 12)
    sine = round(math.sin(math.radians(angle)), 12)
    x_sign = -1 if mirrored else 1
    return np.array([[x_sign * cosine, sine], [-x_sign * sine, cosine]])


class Pose(NamedTuple):
    """A horizontal mirroring, then an anticlockwise rotation by `angle` degrees, then a scaling."""

    scale: float = 1.0
    angle: float = 0.0
    mirrored: bool = False

    def to_matrix(self) -> np.ndarray:
        """Return the (2, 2) matrix that maps an (x, y) offset from the template to the image."""
        return self.scale * _create_rotation_matrix(self.angle, self.mirrored)

    def compute_extent(self, template_size: np.ndarray) -> np.ndarray:
        """Return the (width, height) of the bounding box of a posed (width, height) template."""
        return abs(self.to_matrix()) @ template_size


@dataclass(frozen=True)
class Match:
    """The axis-aligned bounding box of a posed template; (x, y) is its top-left corner."""

    x: int
    y: int
    w: int
    h: int
    score: float
    scale: float
    angle: float
    mirrored: bool
    centre_x: float
    centre_y: float

    def transform_points(self, points: np.ndarray) -> np.ndarray:
        """Map (n, 2) offsets from the template's centre to float32 image coordinates."""
        matrix = Pose(self.scale, self.angle, self.mirrored).to_matrix()
        return (points @ matrix.T + (self.centre_x, self.centre_y)).astype(np.float32)


class PolygonIndex:
    """A set of convex polygons for overlap queries, each with `attribute_count` numbers."""

    def __init__(self, attribute_count: int = 0) -> None:
        self._polygons: list[np.ndarray] = []
        # The columns are min x, min y, max x, max y, area, and the attributes.
        self._table = np.empty((64, 5 + attribute_count))

    def add(self, polygon: np.ndarray, *attributes: float) -> None:
        """Add the (n, 2) `polygon` with its `attributes`."""
        if len(self._polygons) == len(self._table):
            self._table = np.vstack([self._table, self._table])
        bounds = (*polygon.min(0), *polygon.max(0))
        self._table[len(self._polygons)] = (*bounds, cv2.contourArea(polygon), *attributes)
        self._polygons.append(polygon)

    def find_overlaps(self, polygon: np.ndarray) -> Iterator[np.ndarray]:
        """Yield (area, *attributes) of each polygon that overlaps `polygon` by > `MAX_OVERLAP`."""
        table = self._table[: len(self._polygons)]
        max_intersections = MAX_OVERLAP * np.minimum(table[:, 4], cv2.contourArea(polygon))
        # The intersection of the bounding boxes is a cheap upper bound.
        top_left = np.maximum(table[:, :2], polygon.min(0))
        bottom_right = np.minimum(table[:, 2:4], polygon.max(0))
        widths, heights = (bottom_right - top_left).T
        for index in np.flatnonzero((widths * heights > max_intersections) & (widths > 0)):
            intersection, _ = cv2.intersectConvexConvex(polygon, self._polygons[index])
            if intersection > max_intersections[index]:
                yield table[index, 4:]


def suppress_overlapping_polygons(polygons: Sequence[np.ndarray]) -> np.ndarray:
    """Run greedy non-maximum suppression on convex `polygons`, sorted by descending score.

    Return a boolean keep mask. A polygon is suppressed if its intersection with a retained one
    exceeds `MAX_OVERLAP` times the smaller area.
    """
    retained_polygons = PolygonIndex()
    keep_mask = np.zeros(len(polygons), bool)
    for index, polygon in enumerate(polygons):
        if next(retained_polygons.find_overlaps(polygon), None) is None:
            retained_polygons.add(polygon)
            keep_mask[index] = True
    return keep_mask


def sort_by_score(matches: Iterable[Match]) -> list[Match]:
    """Sort `matches` by descending score, and ties in raster order."""
    return sorted(matches, key=lambda match: (-match.score, match.y, match.x))
