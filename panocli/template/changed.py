"""Find a thing whose look has changed in a photograph, by the network's features."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from panocli.template.backbone import Backbone
from panocli.template.candidates import Candidate, distinct_peaks
from panocli.template.copies import Inspector, propose
from panocli.template.cuts import cut_under
from panocli.template.features import FeatureScorer
from panocli.template.images import Pyramid, resized
from panocli.template.likeness import LOOK_ALIKE
from panocli.template.search import Search
from panocli.template.sweep import Query, sweep
from panocli.template.tiles import is_large

# Tuned on every other pair of `bbs` and `ktm` (docs/templates.md, Figures).
SCORES = (0.0, 0.5, 0.95)  # only a copy of the pixels scores higher
CHANCE, CHANCE_GROWTH, USUAL_TRIALS = 0.265, 0.02, 50  # see `_chance`
AMPLE_SIDE, SIZE_POWER = 80, 0.15  # a smaller match is more easily mimicked
MOST_CAST = 1.5  # of what a copy may have: light changes more between views
TRUSTED_CORRELATION = 0.85  # from here on, pixels place a box better than features do
CANDIDATES_A_MATCH = 4  # aligned for each of the `top` matches that are asked for
HINTS, THUMBNAIL, LEVELS_A_CORRELATION = 3000, np.array([4, 4]), 60  # see `_hints`


def find_changed(
    picture: Pyramid, queries: Sequence[Query], search: Search, backbone: Backbone
) -> list[list[Candidate]]:
    found = {}
    for in_grey in (False, True):
        seen = picture.plane() if in_grey else picture
        asked = {
            number: replace(query, template=query.template.plane()) if in_grey else query
            for number, query in enumerate(queries)
            if in_grey == _is_in_grey(picture, query)
        }
        for number, peaks in zip(
            asked, _peaks(seen, [*asked.values()], search, backbone), strict=True
        ):
            found[number] = _candidates(seen, asked[number], peaks, search)
    return [found[number] for number in range(len(queries))]


def _is_in_grey(picture: Pyramid, query: Query) -> bool:
    template = query.template
    return template.any_colour or 1 in (picture.pixels.shape[2], template.pixels.shape[2])


def _peaks(
    picture: Pyramid, queries: list[Query], search: Search, backbone: Backbone
) -> list[np.ndarray]:
    floor = float(np.interp(search.least_score, SCORES, (0, CHANCE, 1)))
    scorer, together, found = FeatureScorer(backbone, floor), {}, {}
    for number, query in enumerate(queries):
        if query.heat is not None:
            query.heat[:] = 0
        zoom = max(scorer.zoom(query.template, pose, 1) for pose in query.poses)
        if is_large(picture.size.prod() * zoom**2):
            [found[number]] = sweep(picture, [query], scorer, _hints(picture, query))
        else:
            together[number] = query
    found |= dict(zip(together, sweep(picture, [*together.values()], scorer), strict=True))
    for heat in {id(q.heat): q.heat for q in queries if q.heat is not None}.values():
        heat[:] = np.interp(heat, (0, CHANCE, 1), SCORES)
    return [found[number] for number in range(len(queries))]


def _hints(picture: Pyramid, query: Query) -> np.ndarray:
    """The centres where both the pixels' pattern and their colours are most like the template's."""
    [peaks] = propose(picture, [replace(query, wanted=HINTS, heat=None)], 1)
    template = query.template
    own, weights = resized(template.pixels, THUMBNAIL), resized(template.mask, THUMBNAIL)
    candidates = [*islice(distinct_peaks(peaks, query.poses, template), HINTS)]
    cuts = np.array([cut_under(picture, template, each, THUMBNAIL) for each in candidates])
    apart = (abs(cuts - own).mean(3) * weights).sum((1, 2)) / weights.sum()
    scores = np.array([each.score for each in candidates]) - apart / LEVELS_A_CORRELATION
    return np.array([each.centre for each in candidates])[np.argsort(-scores, kind="stable")]


def _chance(picture: Pyramid, query: Query) -> float:
    """The evidence that an unrelated picture seldom reaches, however many places it offers."""
    areas = [(pose.scale * query.template.side) ** 2 for pose in query.poses]
    trials = sum(picture.size.prod() / area for area in areas)
    return min(CHANCE + CHANCE_GROWTH * math.log(max(trials / USUAL_TRIALS, 1)), 0.9)


def _candidates(
    picture: Pyramid, query: Query, peaks: np.ndarray, search: Search
) -> list[Candidate]:
    template, inspector = query.template, Inspector(picture, query, search)
    knots, found = (0, _chance(picture, query), 1), list[Candidate]()
    floor = np.interp(search.least_score, SCORES, knots)
    for rough in distinct_peaks(peaks, query.poses, template):
        if rough.score < floor and len(found) >= CANDIDATES_A_MATCH * (search.top or 0):
            break
        aligned, seen = inspector.inspect(rough)
        weight = min(template.side * rough.pose.scale / AMPLE_SIDE, 1) ** SIZE_POWER
        score = float(np.interp(weight * rough.score, knots, SCORES))
        if seen.cast > MOST_CAST:
            score = min(score, LOOK_ALIKE - (1 - score) / 10)
        placed = aligned if seen.correlation >= TRUSTED_CORRELATION else rough
        found.append(placed._replace(score=score))
    return found
