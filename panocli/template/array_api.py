"""Match templates in an image array."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from panocli.errors import InputError
from panocli.images.arrays import to_image_sequence
from panocli.images.boxes import Match
from panocli.io.files import StrPath
from panocli.template.images import Pyramid
from panocli.template.pipeline import MatchResult, find_matches, prepare_template
from panocli.template.search import DEFAULT_WEIGHTS, Search
from panocli.template.weights import load_backbone


def match_template(picture: np.ndarray, template: np.ndarray, **options: Any) -> list[Match]:
    """Return the matches of `template`, best first. `options` are those of `match_templates`."""
    return match_templates(picture, [template], **options)[0].matches


def match_templates(
    picture: np.ndarray,
    templates: np.ndarray | Sequence[np.ndarray],
    *,
    method: str = "auto",
    scales: float | Sequence[float] = 1.0,
    angles: float | Sequence[float] = 0.0,
    mirror: bool = False,
    top: int | None = None,
    threshold: float | None = None,
    ignore_colour: bool = False,
    either_polarity: bool = False,
    exclusive: bool = False,
    weights: StrPath = DEFAULT_WEIGHTS,
    score_maps: bool = False,
) -> list[MatchResult]:
    """Return `(matches, score_map)` for each of `templates`, sharing the features of `picture`.

    Arrays are uint8, of shape (height, width) or (height, width, 1, 3 or 4 channels); a template's
    alpha channel is its mask. `scales` is the minimum and maximum scale. `angles` are degrees
    anticlockwise; two that are under 45 apart stand for the range between them. `templates`,
    `scales` and `angles` also accept a single value.

    The matches that reach `threshold` are returned, or the `top` best whatever their score. With
    `exclusive`, only the best of overlapping matches of different templates is kept. Raise
    InputError for an invalid option, or a template that is flat or too large.
    """
    scale_range: Any = _to_floats("scales", scales)  # `Search` validates the length
    if len(scale_range) == 1:
        scale_range *= 2
    search = Search(
        method=method,
        scales=scale_range,
        angles=_to_floats("angles", angles),
        mirror=mirror,
        top=top,
        threshold=threshold,
        ignore_colour=ignore_colour,
        either_polarity=either_polarity,
        exclusive=exclusive,
    )
    pyramid = Pyramid.from_array(picture)
    prepared_templates = [
        prepare_template(pyramid, pixels, search, score_maps)
        for pixels in to_image_sequence(templates)
    ]
    return find_matches(pyramid, prepared_templates, search, partial(load_backbone, weights))


def _to_floats(name: str, values: Any) -> tuple[float, ...]:
    """Convert the argument `name`, a number or an iterable of numbers, to a tuple."""
    is_scalar = isinstance(values, str) or not np.iterable(values)
    try:
        return tuple(map(float, [values] if is_scalar else values))
    except TypeError, ValueError:
        raise InputError(f"{name} must be a number or a list of numbers, not {values!r}") from None
