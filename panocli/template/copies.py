"""Find copies on the pixels: propose places on a reduced picture, align each, and judge it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from panocli.images.boxes import suppress_overlapping_polygons
from panocli.template.alignment import Aligner
from panocli.template.candidates import Candidate, Contenders, distinct_peaks, to_matches
from panocli.template.cuts import Overlay, cut_under
from panocli.template.differences import Comparer, Differences
from panocli.template.images import GREY, Pyramid
from panocli.template.pattern import MARGIN, Template, pure
from panocli.template.pixels import PixelScorer, working_side
from panocli.template.search import Search
from panocli.template.sweep import Query, sweep

PROPOSAL_FLOOR = 0.5  # the least correlation on the reduced picture
SPARSE_FIGURE = 0.6  # of a template; with less, neighbours may fill much of its ground
LEAST_INK_CONTRAST = 50  # grey levels, against the paper that a transparent template is put on
WIDE_MARGIN = 100  # pixels: a template with no mask left is slid three times as fast
GLANCE_SIDE, GROUND_STEP = 24, 15  # pixels and grey levels, at which that ground is read
ROUGH_SIDE = 28  # pixels, of the first, cheap alignment
ALIGNED_AT_ONCE, PATIENCE = 64, 12  # candidates
MOST_FUTILE = 200  # near misses in a row; a template of sky or of one edge has thousands
CLOSE, HOPELESS = 0.9, 0.6  # rough correlations: always judged, and judged only to fill `top`
CLEAN = 0.98  # a correlation that leaves no doubt of an alignment
NEAR_MISS = 0.06  # a score this close to the threshold earns more patience


class Inspected(NamedTuple):
    candidate: Candidate  # its score is the correlation of the plane that it was aligned on
    differences: Differences


Judge = Callable[[Differences], float]


def _plane(picture: Pyramid, query: Query) -> int:
    in_colour = picture.pixels.shape[2] > 1 and not query.template.any_colour
    return query.template.clearest_plane if in_colour else GREY


def propose(picture: Pyramid, queries: Sequence[Query], floor: float) -> list[np.ndarray]:
    """Each query's peaks of correlation."""
    found: list[list[np.ndarray]] = [[] for _ in queries]
    for plane in {_plane(picture, query) for query in queries}:
        asked = [
            (number, replace(query, template=look))
            for number, query in enumerate(queries)
            if _plane(picture, query) == plane
            for look in _looks(query.template, plane)
        ]
        scorer = PixelScorer(floor, picture.size)
        peaks = sweep(picture.plane(plane), [query for _, query in asked], scorer)
        for (number, _), some in zip(asked, peaks, strict=True):
            found[number].append(some)
    joined = map(np.vstack, found)
    return [peaks[np.argsort(-peaks[:, 0].round(4), kind="stable")] for peaks in joined]


def _looks(template: Template, plane: int) -> Iterator[Template]:
    figure, mask = template.figure, template.mask
    look = template.plane(plane, figure if figure.sum() < SPARSE_FIGURE * mask.sum() else mask)
    if not template.is_ink:
        yield look
    if template.is_transparent:  # once it is reduced, it may show little but its silhouette
        own = float(np.average(look.pixels[..., 0], weights=pure(look.opacity)))
        for paper in (255, 0):
            if abs(own - paper) > LEAST_INK_CONTRAST:
                yield look.on_ground(paper, MARGIN if template.is_ink else WIDE_MARGIN)


class Inspector:
    """Aligns and compares the candidates of one query."""

    def __init__(self, picture: Pyramid, query: Query, search: Search) -> None:
        self._picture, self._query, self._search = picture, query, search
        plane, template = _plane(picture, query), query.template
        self._plane, self._look = picture.plane(plane), template.plane(plane, template.figure)
        self._aligners: dict[int | None, Aligner] = {None: Aligner(self._plane, self._look, search)}
        self._side = max(ROUGH_SIDE, working_side(len(query.poses), picture.size, template))
        self._glance = (template.size * min(1, GLANCE_SIDE / template.side)).round().clip(1)
        self._overlay = Overlay(self._look, self._glance) if template.is_transparent else None
        self._compare = Comparer(picture, template, plane)

    def inspect(self, candidate: Candidate) -> Inspected:
        return self._finely(self._roughly(candidate))

    def _roughly(self, candidate: Candidate) -> Candidate:
        return self._aligner(candidate).roughly(candidate, self._side)

    def _finely(self, candidate: Candidate) -> Inspected:
        aligned = self._aligner(candidate).finely(candidate)
        if self._overlay and aligned.score < CLEAN and not self._look.is_ink:
            inside = self._aligners[None].finely(aligned)  # on a busy ground, its rim misleads
            aligned = inside if inside.score >= CLEAN else aligned
        return Inspected(aligned, self._compare(aligned))

    def _aligner(self, candidate: Candidate) -> Aligner:
        """A transparent template is put on the ground that is there, so its silhouette counts."""
        level = None
        if self._overlay:
            cut = cut_under(self._plane, self._look, candidate, self._glance)
            level = GROUND_STEP * round(self._overlay.ground(cut).colour[0] / GROUND_STEP)
            if level not in self._aligners:
                look = self._look.on_ground(level, 1)
                self._aligners[level] = Aligner(self._plane, look, self._search)
        return self._aligners[level]

    def judged(self, peaks: np.ndarray, judge: Judge) -> Iterator[tuple[float, Inspected]]:
        """The best places with their scores, for as long as they look promising."""
        template, search = self._query.template, self._search
        proposed = distinct_peaks(peaks, self._query.poses, template)
        known = Contenders(template)
        scored: list[Candidate] = []
        promising, futile = True, 0
        while True:
            matches = to_matches(scored, template, self._picture.size) if search.top else []
            lacking = (search.top or 0) - len(matches)
            if not ((promising or lacking > 0) and (batch := [*islice(proposed, ALIGNED_AT_ONCE)])):
                return
            batch = known.admit([self._roughly(each) for each in batch])
            fresh = np.zeros(len(batch), bool)
            if lacking > 0:
                outlines = [match.transform_points(template.outline) for match in matches]
                outlines += [rough.placed(template.outline) for rough in batch]
                fresh = suppress_overlapping_polygons(outlines)[len(matches) :]
            promising, misses = False, 0
            for rough, fills in zip(batch, fresh & (fresh.cumsum() <= lacking), strict=True):
                if fills or rough.score >= (HOPELESS if misses < PATIENCE else CLOSE):
                    compared = self._finely(rough)
                    score = judge(compared.differences)
                    scored.append(compared.candidate._replace(score=score))
                    is_near = score >= search.least_score - NEAR_MISS
                    futile = 0 if score >= search.least_score else futile + 1
                    promising |= futile < MOST_FUTILE and (is_near or rough.score >= CLOSE)
                    misses = 0 if is_near else misses + 1
                    yield score, compared
