"""Slide every pose of every template over a picture, whose features are computed once."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import cv2
import numpy as np

from panocli.images.boxes import Pose
from panocli.kernels import kernel
from panocli.template.images import Pyramid
from panocli.template.pattern import Template
from panocli.template.tiles import is_large, tiles, windows


class ScoreMap(NamedTuple):
    """`scores[i, j]` is for the template centred at `origin + step * (j, i)`."""

    scores: np.ndarray
    origin: np.ndarray
    step: int


class Scorer(Protocol):
    """One way to score all places. It is made for one picture."""

    floor: float  # a peak below this is kept only when it is among the best
    context: int  # how far beyond the template, in pixels, its score can see

    def zoom(self, template: Template, pose: Pose, pose_count: int) -> float:
        """The level of the pyramid to look in."""

    def probe(self, template: Template, pose: Pose) -> Any:
        """What is slid, for a pose that includes the zoom."""

    def extractor(self, level: np.ndarray, probes: list[Any]) -> Callable[[np.ndarray], Any]:
        """The function that computes the features of a tile of this level."""

    def score(self, features: Any, probe: Any) -> ScoreMap: ...

    def offsets(self, scores: np.ndarray, peaks: np.ndarray, probe: Any) -> np.ndarray:
        """For (n, 2) peaks as (column, row), the fractions of a step to their true places."""


@dataclass
class Query:
    """A template, the poses to try, and how many peaks to keep at the least."""

    template: Template
    poses: list[Pose]
    wanted: int
    heat: np.ndarray | None = field(default=None, repr=False)  # gathers the best score by place


def sweep(
    picture: Pyramid, queries: Sequence[Query], scorer: Scorer, hints: np.ndarray | None = None
) -> list[np.ndarray]:
    """For each query, the peaks as rows of (score, centre x, centre y, pose index), best first.

    With `hints`, (n, 2) centres from the likeliest on, a large level is searched only about them.
    """
    by_zoom = defaultdict(list)
    for number, query in enumerate(queries):
        for index, pose in enumerate(query.poses):
            zoom = scorer.zoom(query.template, pose, len(query.poses))
            by_zoom[zoom].append((number, index, pose._replace(scale=pose.scale * zoom)))
    found: list[list[np.ndarray]] = [[] for _ in queries]
    for zoom, jobs in by_zoom.items():
        level, zooms = picture.level(zoom)
        probes = [scorer.probe(queries[number].template, pose) for number, _, pose in jobs]
        describe = scorer.extractor(level, probes)
        longest = max(
            pose.compute_extent(queries[number].template.size).max() for number, _, pose in jobs
        )
        parts = tiles(level, longest / 2 + scorer.context)
        if hints is not None and is_large(level.shape[0] * level.shape[1]):
            parts = windows(level, hints * zooms, longest)
        for tile in parts:
            features = describe(tile.pixels)
            for (number, index, _), probe in zip(jobs, probes, strict=True):
                query = queries[number]
                scores, origin, step = scorer.score(features, probe)
                origin = origin + tile.corner
                limits = np.ceil((np.array([tile.core_start, tile.core_end]) - origin) / step)
                start, end = limits.clip(0, scores.shape[::-1]).astype(int)
                peaks = _peaks(scores, start, end, scorer.floor, query.wanted)
                centres = (origin + step * (peaks + scorer.offsets(scores, peaks, probe))) / zooms
                values = scores[peaks[:, 1], peaks[:, 0]]
                found[number].append(np.column_stack([values, centres, [index] * len(peaks)]))
                if query.heat is not None and (end > start).all():
                    core = scores[start[1] : end[1], start[0] : end[0]]
                    shrink = query.heat.shape[::-1] / (picture.size * zooms)
                    _paint(query.heat, core, (origin + step * start) * shrink, step * shrink)
    return [_best(np.vstack(f), scorer.floor, q) for f, q in zip(found, queries, strict=True)]


def parabola_offsets(scores: np.ndarray, peaks: np.ndarray, probe: object) -> np.ndarray:
    """The summits of the parabolas through each peak and its neighbours."""
    last = np.array(scores.shape[::-1]) - 1
    here = scores[peaks[:, 1], peaks[:, 0]][:, None]
    before, after = (
        np.column_stack([scores[peaks[:, 1], moved[:, 0]], scores[moved[:, 1], peaks[:, 0]]])
        for moved in (np.maximum(peaks - 1, 0), np.minimum(peaks + 1, last))
    )
    return (
        (after - before) / (2 * (2 * here - before - after) + 1e-6) * (peaks > 0) * (peaks < last)
    )


def _best(peaks: np.ndarray, floor: float, query: Query) -> np.ndarray:
    """Sorted so that neither the tiling nor rounding noise decides between equals."""
    score, x, y, pose = peaks.T
    order = np.lexsort((x, y.round(), pose, -score.round(4)))
    by_pose = order[np.argsort(pose[order], kind="stable")]
    rank = np.empty(len(peaks), int)
    rank[by_pose] = np.arange(len(peaks)) - np.searchsorted(pose[by_pose], pose[by_pose])
    return peaks[order[((score >= floor) | (rank < query.wanted))[order]]]


def _peaks(
    scores: np.ndarray, start: np.ndarray, end: np.ndarray, floor: float, wanted: int
) -> np.ndarray:
    summits = _summits(scores, start, end, floor)
    if len(summits) < wanted:
        summits = _summits(scores, start, end, -np.inf)
    values = scores[summits[:, 1], summits[:, 0]]
    if len(values) <= wanted:
        return summits
    return summits[values >= min(floor, np.partition(values, -wanted)[-wanted])]


@kernel
def _summits(scores: np.ndarray, start: np.ndarray, end: np.ndarray, floor: float) -> np.ndarray:
    """Places with no higher neighbour; of a plateau, only the corner where it begins."""
    places, count = np.empty((scores.size, 2), np.int32), 0
    for y in range(start[1], end[1]):
        for x in range(start[0], end[0]):
            here = scores[y, x]
            if here < floor or (x and scores[y, x - 1] > here - 1e-6):
                continue
            if y and scores[y - 1, x] > here - 1e-6:
                continue
            highest = here
            for row in range(max(y - 1, 0), min(y + 2, len(scores))):
                for column in range(max(x - 1, 0), min(x + 2, scores.shape[1])):
                    highest = max(highest, scores[row, column])
            if here >= highest:
                places[count] = x, y
                count += 1
    return places[:count]


def _paint(heat: np.ndarray, scores: np.ndarray, first: np.ndarray, steps: np.ndarray) -> None:
    """Raise `heat` to `scores`, which start at `first` and lie `steps` apart in its pixels."""
    scores = cv2.dilate(scores, np.ones(np.ceil(1 / steps).astype(int), np.uint8))
    matrix = np.column_stack([np.diag(steps), first - 0.5])
    painted = cv2.warpAffine(scores, matrix, heat.shape[::-1], flags=cv2.INTER_NEAREST)
    np.maximum(heat, painted, out=heat)
