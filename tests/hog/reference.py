"""Compute HOG from its definition, one pixel and one window at a time, without integrals.

The `compute_*hog` functions take one window's (height, width, bins) votes and the unit in pixels.
"""

import math

import numpy as np

EPSILON = 1e-5


def compute_votes(image, bins=8, signed=True, gradient="central"):
    """Return (height, width, bins) votes: each pixel's gradient magnitude, in its one bin."""
    pixels = np.atleast_3d(image).astype(float).tolist()
    height, width = len(pixels), len(pixels[0])
    back = int(gradient == "central")
    votes = np.zeros((height, width, bins))
    for y in range(height):
        for x in range(width):
            gradients = [
                (
                    pixels[y][x + 1][c] - pixels[y][x - back][c] if back <= x < width - 1 else 0,
                    pixels[y + 1][x][c] - pixels[y - back][x][c] if back <= y < height - 1 else 0,
                )
                for c in range(len(pixels[y][x]))
            ]
            dx, dy = max(gradients, key=lambda vector: vector[0] ** 2 + vector[1] ** 2)
            period_fraction = math.atan2(dy, dx) / (math.tau if signed else math.pi)
            votes[y, x, math.floor(period_fraction * bins + 1e-9) % bins] = math.hypot(dx, dy)
    return votes


def normalize_vector(values, norm):
    values = np.ravel(values)
    if norm == "l2":
        return values / math.sqrt(sum(values**2) + EPSILON**2)
    if norm == "l2-hys":
        return normalize_vector(np.minimum(normalize_vector(values, "l2"), 0.2), "l2")
    fractions = values / (sum(values) + EPSILON)
    return np.sqrt(fractions) if norm == "l1-sqrt" else fractions


def compute_cells(votes, cell, spacing):
    """Return the (rows, columns, bins) histograms of `votes`; sizes are in pixels."""
    return np.array(
        [
            [
                votes[y : y + cell[0], x : x + cell[1]].sum(axis=(0, 1))
                for x in range(0, votes.shape[1] - cell[1] + 1, spacing[1])
            ]
            for y in range(0, votes.shape[0] - cell[0] + 1, spacing[0])
        ]
    )


def compute_shog(votes, unit, cell=(1, 1), spacing=None, norm="l2"):
    return normalize_vector(compute_cells(votes, unit * cell, unit * (spacing or cell)), norm)


def compute_phog(votes, unit, cell=(1, 1), norm="l2"):
    size = np.array(votes.shape[:2])
    values = []
    divisions = 1
    while not any(size % (divisions * unit * cell)):
        cell_size = size // divisions
        values.extend(divisions * compute_cells(votes, cell_size, cell_size).ravel())
        divisions *= 2
    return normalize_vector(values, norm)


def compute_ohog(votes, unit, cell=(1, 1), spacing=None, block=(2, 2), norm="l2"):
    cells = compute_cells(votes, unit * cell, unit * (spacing or cell))
    return np.concatenate(
        [
            normalize_vector(cells[y : y + block[0], x : x + block[1]], norm)
            for y in range(cells.shape[0] - block[0] + 1)
            for x in range(cells.shape[1] - block[1] + 1)
        ]
    )


def combine_parts(*parts):
    """Return the GHOG of the descriptors `parts`."""
    return np.concatenate([normalize_vector(part, "l1") for part in parts]) / len(parts)


def compute_ghog(votes, unit, **options):
    return combine_parts(compute_phog(votes, unit, **options), compute_ohog(votes, unit, **options))


def describe_windows(votes, compute_descriptor, unit, window=(4, 4), step=(1, 1)):
    """Return the (rows, columns, length) descriptors and (rows, columns, 4) boxes of an image."""
    unit = np.array(unit)
    height, width = unit * window
    y_step, x_step = unit * step
    boxes = [
        [(x, y, width, height) for x in range(0, votes.shape[1] - width + 1, x_step)]
        for y in range(0, votes.shape[0] - height + 1, y_step)
    ]
    descriptors = [
        [compute_descriptor(votes[y : y + height, x : x + width], unit) for x, y, _, _ in row]
        for row in boxes
    ]
    return np.array(descriptors), np.array(boxes)


DESCRIPTOR_FUNCTIONS = {
    "shog": compute_shog,
    "phog": compute_phog,
    "ohog": compute_ohog,
    "ghog": compute_ghog,
}
