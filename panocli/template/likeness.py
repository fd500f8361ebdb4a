"""The score of a candidate on the pixels: over 0.5 it is a copy, and under that a look-alike."""

import numpy as np

from panocli.template.differences import Differences

# The log odds that the shape is the template's, from `benchmarks/fit_likeness.py`.
WEIGHTS = (-0.57, -4.79, -1.16, -4.13, 3.26, -2.77, 9.24, -1.6)
BIAS = -24.12
SURE_ODDS = 3.0
# The fit forgives any warp. But 99 in 100 copies need less than this, and an O for a 0 needs more.
MOST_WARP, WARP_ODDS = 0.2, 40
# The fit lets a long line outvote one wrong digit. But 99 in 100 copies stay under this.
MOST_ODD_LETTER, LETTER_ODDS = 1.8, 6
EXACT = 0.9999  # a correlation that makes a copy of even the smallest template
# The most that contrast (as a log) and brightness change between copies, in a screenshot or a
# drawing, and under a camera.
FLAT_TONE, LIT_TONE = (0.3, 30), (0.8, 100)
CONTRAST_PENALTY = 0.1
LOOK_ALIKE = 0.49  # the most that anything but a match scores


def shape_inputs(seen: Differences) -> np.ndarray:
    return np.array(
        [
            np.log(seen.overall + 0.05),
            np.log1p(seen.worst / (8 * seen.noise + 0.1)),  # a near copy differs at one spot
            np.log(seen.noise + 0.02),
            min(abs(seen.explained), 1),
            np.log1p(seen.edges),
            np.log(1.05 - min(seen.strokes, 1)),
            seen.is_artwork,
            seen.is_artwork * np.log1p(seen.edges),
        ]
    )


def shape_odds(seen: Differences) -> float:
    if seen.correlation > EXACT and abs(seen.contrast) < 0.01 and abs(seen.brightness) < 0.5:
        return SURE_ODDS
    return min(
        float(shape_inputs(seen) @ WEIGHTS + BIAS),
        WARP_ODDS * (MOST_WARP - seen.warp),
        LETTER_ODDS * (MOST_ODD_LETTER - seen.odd_letter),
    )


def has_other_colours(seen: Differences, is_flat: bool) -> bool:
    contrast, brightness = FLAT_TONE if is_flat else LIT_TONE
    return seen.colour > 1 or abs(seen.contrast) > contrast or abs(seen.brightness) > brightness


def copy_score(seen: Differences, *, is_flat: bool, any_colour: bool) -> float:
    if any_colour:
        resemblance = seen.strokes
    else:
        resemblance = (seen.strokes + seen.correlation) / 2 - CONTRAST_PENALTY * abs(seen.contrast)
    resemblance, odds = max(resemblance, 0), shape_odds(seen)
    if odds < 0 or (not any_colour and has_other_colours(seen, is_flat)):
        return LOOK_ALIKE * resemblance
    return 0.5 + 0.5 * resemblance * min(odds / SURE_ODDS, 1)
