"""Find the matches of several templates in one image."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from panocli.errors import InputError
from panocli.images.boxes import Match, Pose, sort_by_score, suppress_overlapping_polygons
from panocli.images.drawing import create_score_map
from panocli.template.candidates import Candidate, to_matches
from panocli.template.images import Pyramid
from panocli.template.pattern import Template
from panocli.template.routes import METHODS, LoadBackbone
from panocli.template.search import Search
from panocli.template.sweep import Query

_MIN_PEAKS_PER_POSE = 20
_PEAKS_PER_TOP_MATCH = 30  # further peaks, shared among all poses
_AREA_BONUS = 0.05  # score per doubling of area, so that a template beats a part of itself


class MatchResult(NamedTuple):
    """The matches of one template, by descending score."""

    matches: list[Match]
    score_map: np.ndarray | None  # the best proposal score by centre, at reduced resolution


class PreparedTemplate(NamedTuple):
    """A template's variants and poses, for one image."""

    is_grey: bool  # whether it is compared with the image in greyscale
    queries: list[Query]  # the template, and with `either_polarity` its inverse

    @property
    def template(self) -> Template:
        return self.queries[0].template

    @property
    def score_map(self) -> np.ndarray | None:
        return self.queries[0].heat


def find_matches(
    pyramid: Pyramid,
    templates: Sequence[PreparedTemplate],
    search: Search,
    load_backbone: LoadBackbone,
) -> list[MatchResult]:
    """Return a result for each of `templates`. Call `load_backbone` only if the VGG is needed.

    1. Score candidates with `search.method`. `auto` proposes them by correlation on a reduced
       image, aligns them by Gauss-Newton steps and classifies their residuals; where that is
       inconclusive, it searches VGG features for a changed view.
    2. Apply the threshold, and non-maximum suppression for each template.
    3. With `search.exclusive`, apply non-maximum suppression across the templates.
    4. Keep the `search.top` best matches of each template.
    """
    all_candidates = _score_candidates(pyramid, templates, search, load_backbone)
    all_matches = [
        to_matches(_apply_threshold(candidates, search), prepared.template, pyramid.size)
        for prepared, candidates in zip(templates, all_candidates, strict=True)
    ]
    if search.exclusive:
        all_matches = _suppress_across_templates(all_matches, templates)
    return [
        MatchResult(matches[: search.top], prepared.score_map)
        for prepared, matches in zip(templates, all_matches, strict=True)
    ]


def prepare_template(
    pyramid: Pyramid, pixels: np.ndarray, search: Search, with_score_map: bool
) -> PreparedTemplate:
    """Create the variants and poses of the template `pixels` that `search` asks for.

    Raise InputError if the template is flat, or fits into the image in no pose.
    """
    template = Template.from_array(pixels)
    poses = _list_fitting_poses(pyramid, template, search)
    variants = [replace(template, any_colour=True) if search.ignore_colour else template]
    if search.either_polarity:
        variants.append(variants[0].inverted())
    is_grey = not _is_colour_comparable(pyramid, variants[0], search)
    if is_grey:
        variants = [variant.plane() for variant in variants]
    if (is_grey or search.ignore_colour) and variants[0].plane().is_flat:
        raise InputError("the template is flat when converted to greyscale")
    peak_count = _MIN_PEAKS_PER_POSE + _PEAKS_PER_TOP_MATCH * (search.top or 0) // len(poses)
    score_map = create_score_map(pyramid.size) if with_score_map else None
    queries = [Query(variant, poses, peak_count, score_map) for variant in variants]
    return PreparedTemplate(is_grey, queries)


def _list_fitting_poses(pyramid: Pyramid, template: Template, search: Search) -> list[Pose]:
    poses = [
        pose
        for pose in search.poses_for(template.size)
        if (pose.compute_extent(template.size).round() <= pyramid.size).all()
    ]
    if not poses:
        template_size = "{:.0f}x{:.0f}".format(*template.size)
        image_size = "{:.0f}x{:.0f}".format(*pyramid.size)
        raise InputError(
            f"the template ({template_size}) is larger than the image ({image_size}) at every "
            "scale; lower the minimum of scales"
        )
    return poses


def _is_colour_comparable(pyramid: Pyramid, template: Template, search: Search) -> bool:
    """Return whether to compare in colour.

    In a screenshot, grey is a colour like any other. A greyscale photograph has merely lost its
    colours, so they cannot be compared.
    """
    if search.method != "auto" and search.ignore_colour:
        return False
    if pyramid.pixels.shape[2] == template.pixels.shape[2] == 3:
        return True
    is_screenshot = search.method == "auto" and pyramid.is_flat
    return is_screenshot and pyramid.shows_colour and template.shows_colour


def _score_candidates(
    pyramid: Pyramid,
    templates: Sequence[PreparedTemplate],
    search: Search,
    load_backbone: LoadBackbone,
) -> list[list[Candidate]]:
    """Run the method once for each colour mode, so that templates share image features."""
    run_method = METHODS[search.method]
    candidates: dict[int, list[Candidate]] = {}
    for is_grey in sorted({prepared.is_grey for prepared in templates}):
        indices = [index for index, prepared in enumerate(templates) if prepared.is_grey == is_grey]
        queries = [templates[index].queries for index in indices]
        image = pyramid.plane() if is_grey else pyramid
        results = run_method(image, queries, search, load_backbone)
        candidates.update(zip(indices, results, strict=True))
    return [candidates[index] for index in range(len(templates))]


def _apply_threshold(candidates: list[Candidate], search: Search) -> list[Candidate]:
    """Compare scores at the precision of the output. `search.top` disables the threshold."""
    if search.top:
        return candidates
    threshold = search.least_score
    return [candidate for candidate in candidates if round(candidate.score, 4) >= threshold]


class _Detection(NamedTuple):
    template_index: int
    match: Match
    polygon: np.ndarray

    @property
    def priority(self) -> float:
        return self.match.score + _AREA_BONUS * np.log2(1 + cv2.contourArea(self.polygon))


def _suppress_across_templates(
    all_matches: list[list[Match]], templates: Sequence[PreparedTemplate]
) -> list[list[Match]]:
    """Keep only the best of overlapping matches, whichever templates they belong to."""
    detections = [
        _Detection(index, match, match.transform_points(templates[index].template.outline))
        for index, matches in enumerate(all_matches)
        for match in matches
    ]
    detections.sort(key=lambda detection: -detection.priority)
    keep_mask = suppress_overlapping_polygons([detection.polygon for detection in detections])
    retained: list[list[Match]] = [[] for _ in templates]
    for index in np.flatnonzero(keep_mask):
        retained[detections[index].template_index].append(detections[index].match)
    return [sort_by_score(matches) for matches in retained]
