"""Move, turn and resize a candidate until its pixels agree best, to a fraction of a pixel."""

import cmath
import math

import cv2
import numpy as np

from panocli.images.boxes import Pose
from panocli.images.correlation import MIN_VARIANCE
from panocli.kernels import kernel
from panocli.template.candidates import Candidate
from panocli.template.images import Pyramid, half_octave
from panocli.template.pattern import Template, pure
from panocli.template.search import Search

# These bound the cost of a candidate, whatever the size of its template.
FINE_SIDES = (64, 256, 1024)  # pixels; each leaves the next less than a pixel to go
ROUGH_POINTS, FINE_POINTS = 600, 3000  # of the template that are compared
LEAST_WEIGHT = 0.1  # of such a point
MOST_STEPS, LAST_STEP = 10, 0.01  # the latter in pixels
DAMPING = 0.8  # central differences understate the slopes of thin lines
OUTLIER = 2.0  # residuals of this many times the usual one count half
SNAP = 0.6  # pixels, within which the whole-pixel pose is tried as well


class Aligner:
    """For a picture and a template of one channel. A candidate's score is its correlation."""

    def __init__(self, picture: Pyramid, template: Template, search: Search) -> None:
        self.picture, self.template, self.search = picture, template, search
        self._samples: dict[tuple[float, int], tuple[np.ndarray, ...]] = {}

    def roughly(self, candidate: Candidate, side: float) -> Candidate:
        """Where the template is about `side` pixels across."""
        return self._aligned(candidate, side, ROUGH_POINTS, MOST_STEPS // 2)

    def finely(self, candidate: Candidate) -> Candidate:
        """At ever larger sizes, up to the picture's own."""
        sides = [s for s in FINE_SIDES if s < self.template.side * candidate.pose.scale / 2]
        for side in (*sides, math.inf):
            candidate = self._aligned(candidate, side, FINE_POINTS, MOST_STEPS)
        if snapped := self._snapped(candidate):
            snapped = self._aligned(snapped, math.inf, FINE_POINTS, 0)
            return snapped if snapped.score >= candidate.score - 1e-4 else candidate
        return candidate

    def _snapped(self, candidate: Candidate) -> Candidate | None:
        """The nearest pose that copies pixel to pixel, so that an exact copy scores exactly 1."""
        _, centre, pose = candidate
        exact = Pose(1.0, 90.0 * round(pose.angle / 90), pose.mirrored)
        (least, most), (first, last) = self.search.scales, self.search.arc_of(pose.angle)
        if not (least <= 1 <= most and first <= exact.angle <= last):
            return None
        if abs((exact.to_matrix() - pose.to_matrix()) @ self.template.size).max() / 2 > SNAP:
            return None
        half = exact.compute_extent(self.template.size) / 2
        return Candidate(0, (centre - half).round() + half, exact)

    def _aligned(self, candidate: Candidate, side: float, points: int, steps: int) -> Candidate:
        _, centre, pose = candidate
        # The picture is never looked at in more detail than the template has.
        zoom = min(1.0, half_octave(min(side / self.template.side, 1.2) / pose.scale))
        level, zooms = self.picture.level(zoom)
        samples = self._sample(min(1.0, half_octave(zoom * pose.scale)), points, pose.mirrored)
        angles = self.search.arc_of(pose.angle)
        limits = np.array([self.search.scales, angles], float)
        start = complex(*centre), pose.scale, pose.angle
        score, place, scale, angle = _descend(level, zooms, *samples, *start, limits, steps)
        return Candidate(
            score, np.array([place.real, place.imag]), Pose(scale, angle, pose.mirrored)
        )

    def _sample(self, scale: float, count: int, mirrored: bool) -> tuple[np.ndarray, ...]:
        """Points of the template as x + iy from its centre, with values, slopes and weights."""
        if (scale, count) not in self._samples:
            pixels, mask = self.template.scaled(scale)
            rows, columns = np.nonzero((mask := pure(mask)) >= LEAST_WEIGHT)
            # Scattered, since a lattice could miss every thin line.
            chosen = np.sort(np.random.default_rng(0).permutation(len(rows))[:count])
            rows, columns = rows[chosen], columns[chosen]
            cell = self.template.size / mask.shape[::-1]
            across, down = (
                cv2.Sobel(pixels, -1, *order, ksize=1, borderType=cv2.BORDER_REPLICATE) / (2 * step)
                for order, step in zip(((1, 0), (0, 1)), cell, strict=True)
            )
            points = (np.column_stack([columns, rows]) + 0.5) * cell - self.template.size / 2
            weights = mask[rows, columns].astype(float)
            self._samples[scale, count] = (
                points @ (1, 1j),
                pixels[rows, columns, 0].astype(float),
                (across + 1j * down)[rows, columns].astype(complex),
                weights / weights.sum(),
            )
        points, values, slopes, weights = self._samples[scale, count]
        if mirrored:
            return -points.conj(), values, -slopes.conj(), weights
        return points, values, slopes, weights


@kernel
def _descend(
    level: np.ndarray,
    zooms: np.ndarray,
    points: np.ndarray,
    values: np.ndarray,
    slopes: np.ndarray,
    weights: np.ndarray,
    place: complex,
    scale: float,
    angle: float,
    limits: np.ndarray,
    steps: int,
) -> tuple[float, complex, float, float]:
    """Inverse compositional Gauss-Newton, with a gain and an offset, and outliers weighed down."""
    radius, seen = max(np.abs(points).max(), 2.0), np.empty(len(points))
    # How the picture's values change with the gain, the offset, x, y, the scale and the angle.
    basis = np.zeros((6, len(points)))
    for n in range(len(points)):
        turning = slopes[n] * points[n].conjugate() / radius
        basis[0, n], basis[1, n] = values[n] - 128, 64
        basis[2, n], basis[3, n] = slopes[n].real, slopes[n].imag
        basis[4, n] = turning.real * (limits[0, 0] < limits[0, 1])
        basis[5, n] = turning.imag * (limits[1, 0] < limits[1, 1])
    trusted = weights.copy()
    for step in range(steps + 1):
        turn = scale * cmath.exp(-1j * math.radians(angle))
        _read(level, zooms, points, place, turn, seen)
        if step == steps:
            break
        fit = _solved(basis, trusted, seen)
        if fit[0] < 1e-3:
            break
        moves = fit[2:] * (DAMPING / fit[0])
        pixels = np.abs(moves).max() * scale * zooms[0]
        if pixels < LAST_STEP:
            break
        moves /= max(pixels, 1.0)
        scale = min(max(scale * math.exp(-moves[2] / radius), limits[0, 0]), limits[0, 1])
        angle = min(max(angle + math.degrees(moves[3] / radius), limits[1, 0]), limits[1, 1])
        place -= turn * complex(moves[0], moves[1])
        if step:
            _trust(basis, fit, seen, weights, trusted)
    return _correlation(values, seen, weights), place, scale, angle


@kernel
def _read(
    level: np.ndarray,
    zooms: np.ndarray,
    points: np.ndarray,
    place: complex,
    turn: complex,
    seen: np.ndarray,
) -> None:
    last_row, last_column = level.shape[0] - 1, level.shape[1] - 1
    for n in range(len(points)):
        at = place + turn * points[n]
        u = min(max(at.real * zooms[0] - 0.5, 0.0), last_column)
        v = min(max(at.imag * zooms[1] - 0.5, 0.0), last_row)
        left, top = np.uint32(u), np.uint32(v)
        right, bottom = np.uint32(min(left + 1, last_column)), np.uint32(min(top + 1, last_row))
        u, v = u - left, v - top
        upper = (1 - u) * level[top, left, 0] + u * level[top, right, 0]
        lower = (1 - u) * level[bottom, left, 0] + u * level[bottom, right, 0]
        seen[n] = (1 - v) * upper + v * lower


@kernel
def _dot(a: np.ndarray, b: np.ndarray, weights: np.ndarray) -> float:
    total = 0.0
    for n in range(len(a)):
        total += a[n] * b[n] * weights[n]
    return total


@kernel
def _solved(basis: np.ndarray, weights: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Weighted least squares, by elimination; a row of the basis that is all zero gets zero."""
    size = len(basis)
    system = np.empty((size, size + 1))
    for i in range(size):
        for j in range(i + 1):
            system[i, j] = system[j, i] = _dot(basis[i], basis[j], weights)
        system[i, i] = system[i, i] * (1 + 1e-9) + 1e-9
        system[i, size] = _dot(basis[i], seen, weights)
    for i in range(size):
        for row in range(size):
            factor = system[row, i] / system[i, i] * (row != i)
            for column in range(size + 1):
                system[row, column] -= factor * system[i, column]
    fit = np.empty(size)
    for i in range(size):
        fit[i] = system[i, size] / system[i, i]
    return fit


@kernel
def _trust(
    basis: np.ndarray, fit: np.ndarray, seen: np.ndarray, weights: np.ndarray, trusted: np.ndarray
) -> None:
    for n in range(len(seen)):
        trusted[n] = seen[n]
        for i in range(len(fit)):
            trusted[n] -= fit[i] * basis[i, n]
    usual = OUTLIER**2 * _dot(trusted, trusted, weights) + MIN_VARIANCE
    for n in range(len(seen)):
        trusted[n] = weights[n] / (1 + trusted[n] ** 2 / usual)


@kernel
def _correlation(a: np.ndarray, b: np.ndarray, weights: np.ndarray) -> float:
    ones = np.ones(len(a))
    mean_a, mean_b = _dot(a, ones, weights), _dot(b, ones, weights)
    spreads = (_dot(a, a, weights) - mean_a**2 + 1e-6) * max(
        _dot(b, b, weights) - mean_b**2, MIN_VARIANCE
    )
    return (_dot(a, b, weights) - mean_a * mean_b) / math.sqrt(spreads)
