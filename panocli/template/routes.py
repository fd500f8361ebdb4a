"""The three methods. Each takes the looks of some templates, and scores each one's candidates."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from operator import attrgetter

import numpy as np

from panocli.template.backbone import Backbone
from panocli.template.candidates import Candidate, distinct_peaks, to_matches
from panocli.template.changed import find_changed
from panocli.template.copies import PROPOSAL_FLOOR, Inspected, Inspector, Judge, propose
from panocli.template.images import Pyramid, without_colour
from panocli.template.likeness import LOOK_ALIKE, copy_score, shape_odds
from panocli.template.paper import PaperScorer
from panocli.template.pattern import Template
from panocli.template.search import Search
from panocli.template.sweep import Query, sweep

REDUCTION_LOSS = 0.25  # of correlation, which a match may lose on the reduced picture
BACKDROP, BACKDROP_LIGHT = 0.3, 0.25  # see `_is_staged`
NEAR_COPY = 0.9  # the correlation from which artwork is seen clearly enough to say that it differs

Looks = list[Query]  # of one template: as it is, and perhaps inverted
Found = list[list[Candidate]]
Judged = list[tuple[float, Inspected]]
LoadBackbone = Callable[[], Backbone]


def by_paper(picture: Pyramid, sought: list[Looks], search: Search, load: LoadBackbone) -> Found:
    peaks = iter(sweep(picture, [*chain(*sought)], PaperScorer(load(), search.least_score)))
    return [
        [one for look in looks for one in distinct_peaks(next(peaks), look.poses, look.template)]
        for looks in sought
    ]


def by_pixels(picture: Pyramid, sought: list[Looks], search: Search, load: LoadBackbone) -> Found:
    floor = search.least_score - REDUCTION_LOSS
    judged = _judged(picture, sought, search, floor, lambda _: attrgetter("correlation"))
    return [_scored(some) for some in judged]


def by_auto(picture: Pyramid, sought: list[Looks], search: Search, load: LoadBackbone) -> Found:
    """Copies, on the pixels; and where those leave the matter open, changed views, by features."""

    def judge(template: Template) -> Judge:
        return partial(copy_score, is_flat=picture.is_flat, any_colour=template.any_colour)

    found, unsettled = [], {}
    for number, judged in enumerate(_judged(picture, sought, search, PROPOSAL_FLOOR, judge)):
        template = sought[number][0].template
        found.append(_scored(judged))
        copies = [one for one in found[-1] if one.score > LOOK_ALIKE]
        is_staged = _is_staged(picture, template)
        if (picture.is_rendered and template.is_drawn) or (
            copies and (is_staged or picture.is_flat)
        ):
            continue  # nothing in it is seen from another side
        is_settled = bool(copies) or is_staged or _differs(judged, template)
        wants_more = len(to_matches(copies, template, picture.size)) < (search.top or 0)
        if not is_settled or wants_more or search.least_score <= LOOK_ALIKE:
            found[-1], unsettled[number] = copies, LOOK_ALIKE if is_settled else 1
    if unsettled:
        asked = [look for number in unsettled for look in sought[number]]
        changed = iter(find_changed(picture, asked, search, load()))
        for number, share in unsettled.items():
            for _ in sought[number]:
                found[number] += [one._replace(score=share * one.score) for one in next(changed)]
    return found


def _judged(
    picture: Pyramid,
    sought: list[Looks],
    search: Search,
    floor: float,
    judge: Callable[[Template], Judge],
) -> Iterator[Judged]:
    peaks = iter(propose(picture, [*chain(*sought)], floor))
    for looks in sought:
        yield [
            one
            for look in looks
            for one in Inspector(picture, look, search).judged(next(peaks), judge(look.template))
        ]


def _scored(judged: Iterable[tuple[float, Inspected]]) -> list[Candidate]:
    return [compared.candidate._replace(score=score) for score, compared in judged]


def _is_staged(picture: Pyramid, template: Template) -> bool:
    """Much of the picture is the template's own plain ground, as a belt, a board or a page is.

    Any two things on such a ground look alike to the network, and none is seen from the side.
    """
    if not template.ground:
        return template.is_transparent and picture.is_flat
    colour, tolerance = template.ground
    level = float(without_colour(colour[None, None]).item())
    near = abs(picture.sample.astype(np.float32) - level) < tolerance + BACKDROP_LIGHT * level
    return bool(near.mean() >= BACKDROP)


def _differs(judged: Judged, template: Template) -> bool:
    """The template's shape is there in other colours, or a near copy of its artwork is."""
    return any(
        shape_odds(seen) > 0 or (template.is_artwork and candidate.score > NEAR_COPY)
        for _, (candidate, seen) in judged
    )


METHODS = {"auto": by_auto, "paper": by_paper, "pixels": by_pixels}
