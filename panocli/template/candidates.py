"""Candidates, the matches they become, and the suppression of those that overlap."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from panocli.images.boxes import (
    Match,
    PolygonIndex,
    Pose,
    sort_by_score,
    suppress_overlapping_polygons,
)
from panocli.template.pattern import Template
from panocli.template.search import ANGLE_STEP

# Tuned on every other sheet of `symbols`, where matches crowd (docs/templates.md, Figures).
SAME_PLACE = 0.2  # of the template's width, within which peaks of like poses are one candidate
LIKE_SCALE = 1.2
CLEAR_LEAD = 0.05  # of correlation, by which a candidate hides those inside it
LIKE_AREA = 0.8  # of their area, which it needs to hide them


class Candidate(NamedTuple):
    score: float
    centre: np.ndarray
    pose: Pose

    def placed(self, points: np.ndarray) -> np.ndarray:
        return (points @ self.pose.to_matrix().T + self.centre).astype(np.float32)


def distinct_peaks(peaks: np.ndarray, poses: list[Pose], template: Template) -> Iterator[Candidate]:
    """The peaks of a sweep, best first, but for those beside a better one of a like pose."""
    scales, angles, mirrored = np.array(poses)[peaks[:, 3].astype(int)].T
    width = min(cv2.minAreaRect(template.outline.astype(np.float32))[1])
    across = np.argsort(peaks[:, 1], kind="stable")
    xs, free = peaks[across, 1], np.ones(len(peaks), bool)
    for index, (score, x, y, pose) in enumerate(peaks):
        if free[index]:
            yield Candidate(score, np.array([x, y]), poses[int(pose)])
            reach = SAME_PLACE * width * scales[index]
            near = across[slice(*np.searchsorted(xs, [x - reach, x + reach]))]
            near = near[abs(peaks[near, 2] - y) < reach]
            turned = abs((angles[near] - angles[index] + 180) % 360 - 180) > ANGLE_STEP
            resized = abs(np.log(scales[near] / scales[index])) > math.log(LIKE_SCALE)
            free[near[~turned & ~resized & (mirrored[near] == mirrored[index])]] = False


class Contenders:
    """The candidates worth judging: no repeats, and none inside a clearly better one."""

    def __init__(self, template: Template) -> None:
        self._template, self._outlines = template, PolygonIndex(5)

    def admit(self, candidates: list[Candidate]) -> list[Candidate]:
        """Best first."""
        admitted, sides = [], np.diag(self._template.size) / 2
        for one in sorted(candidates, key=lambda candidate: -round(candidate.score, 4)):
            polygon, marks = one.placed(self._template.outline), one.placed(sides).ravel()
            large = LIKE_AREA * cv2.contourArea(polygon)
            if not any(
                (row[0] > large and row[1] > one.score + CLEAR_LEAD)
                or abs(row[2:] - marks).max() < 1
                for row in self._outlines.find_overlaps(polygon)
            ):
                self._outlines.add(polygon, one.score, *marks)
                admitted.append(one)
        return admitted


def to_matches(candidates: list[Candidate], template: Template, frame: np.ndarray) -> list[Match]:
    """Best first, inside a picture of size `frame`, and without those that a better one covers."""
    matches = sort_by_score(_match(candidate, template.size, frame) for candidate in candidates)
    kept = suppress_overlapping_polygons(
        [match.transform_points(template.outline) for match in matches]
    )
    return [match for match, keep in zip(matches, kept, strict=True) if keep]


def _match(candidate: Candidate, size: np.ndarray, frame: np.ndarray) -> Match:
    score, centre, pose = candidate
    extent = pose.compute_extent(size).round().clip(1, frame)
    corner = np.floor(centre - extent / 2 + 0.5).clip(0, frame - extent)
    x, y, w, h = map(int, (*corner, *extent))
    numbers = round(min(max(float(score), 0.0), 1.0), 4), round(float(pose.scale), 3)
    return Match(
        x, y, w, h, *numbers, round(pose.angle, 2), pose.mirrored, *centre.round(2).tolist()
    )
