"""What to look for: the poses of a template, and which matches to report."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from panocli.errors import InputError
from panocli.images.boxes import Pose

DEFAULT_WEIGHTS = "timm/vgg16.tv_in1k"
DEFAULT_THRESHOLDS = {"auto": 0.5, "paper": 0.7, "pixels": 0.8}
METHODS = tuple(DEFAULT_THRESHOLDS)
SCALES_AN_OCTAVE = 5  # so any size is within 7% of one that is tried, and aligning does the rest
ANGLE_STEP = 10  # degrees between the angles that are tried within a range; aligning does the rest
SEPARATE_ANGLES = 45  # listed angles less far apart than this stand for all between them
MOST_POSES = 5000
WHOLE_CIRCLE = (-math.inf, math.inf)


@dataclass(frozen=True)
class Search:
    """`scales` is the least and the greatest size of a match, in sizes of the template."""

    method: str = "auto"
    scales: tuple[float, float] = (1.0, 1.0)
    angles: tuple[float, ...] = (0.0,)
    mirror: bool = False
    top: int | None = None
    threshold: float | None = None
    ignore_colour: bool = False
    either_polarity: bool = False
    exclusive: bool = False

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"method must be one of {', '.join(METHODS)}, not {self.method!r}")
        if np.shape(self.scales) != (2,) or not 0.01 <= self.scales[0] <= self.scales[1] <= 100:
            raise InputError(
                f"scales must be a least and a greatest within 0.01 to 100, not {self.scales}"
            )
        if not (len(self.angles) and np.isfinite(self.angles).all()):
            raise InputError(f"angles must be one or more numbers of degrees, not {self.angles}")
        if self.top is not None and self.top < 1:
            raise InputError(f"top must be at least 1, not {self.top}")
        if self.top is not None and self.threshold is not None:
            raise InputError("give top or threshold, not both: top ignores the scores")
        if not 0 <= self.least_score <= 1:
            raise InputError(f"threshold must lie from 0 to 1, not {self.threshold}")
        if (count := len(self.poses())) > MOST_POSES:
            raise InputError(
                f"these scales and angles make {count} poses, and the limit is {MOST_POSES}: "
                "narrow the scales or the angles"
            )

    @property
    def least_score(self) -> float:
        return DEFAULT_THRESHOLDS[self.method] if self.threshold is None else self.threshold

    @cached_property
    def arcs(self) -> list[tuple[float, float]]:
        """The ranges of angles that a match may have; a single angle is a range of no length."""
        listed = {round(angle % 360, 6): float(angle) for angle in reversed(self.angles)}
        turns = sorted(listed)
        gaps = np.diff(turns, append=turns[0] + 360)
        if self.method == "paper":
            return [(angle, angle) for angle in listed.values()]
        if not (ends := np.flatnonzero(gaps > SEPARATE_ANGLES - 1e-6).tolist()):
            return [WHOLE_CIRCLE]
        arcs = []
        for before, last in zip([ends[-1], *ends[:-1]], ends, strict=True):
            first = turns[(before + 1) % len(turns)]
            arcs.append((listed[first], round(listed[first] + (turns[last] - first) % 360, 6)))
        return arcs

    def arc_of(self, angle: float) -> tuple[float, float]:
        return min(self.arcs, key=lambda arc: max(arc[0] - angle, angle - arc[1]))

    def poses_for(self, size: np.ndarray) -> list[Pose]:
        """The ends of a long template move further at each step, and a phrase slips by a letter."""
        finest = 1 if self.method == "paper" else int(math.sqrt(size.max() / size.min()) + 0.4)
        lists = map(self.poses, range(finest, 0, -1))
        return next(poses for poses in lists if len(poses) <= MOST_POSES)

    def poses(self, fineness: int = 1) -> list[Pose]:
        least, greatest = self.scales
        steps = math.ceil(fineness * SCALES_AN_OCTAVE * math.log2(greatest / least) - 1e-9)
        scales = np.geomspace(least, greatest, steps + 1).round(6).tolist()
        if least < 1 < greatest:  # the template's own size is always tried
            scales[min(range(len(scales)), key=lambda i: abs(math.log(scales[i])))] = 1.0
        angles = [angle for arc in self.arcs for angle in _tried(arc, ANGLE_STEP / fineness)]
        flips = (False, True) if self.mirror else (False,)
        return [Pose(s, a, m) for m, a, s in product(flips, sorted(angles, key=abs), scales)]


def _tried(arc: tuple[float, float], apart: float) -> list[float]:
    """Its ends and the round angles between, so that an upright copy is met exactly."""
    if arc == WHOLE_CIRCLE:
        return [step * apart for step in range(round(360 / apart))]
    steps = range(math.ceil(arc[0] / apart), math.floor(arc[1] / apart) + 1)
    return sorted({*arc, *(step * apart for step in steps)})


def parse_scales(text: str) -> tuple[float, float]:
    """`0.5:2`, or one scale."""
    try:
        least, *greatest = map(float, text.split(":", 1))
    except ValueError:
        raise InputError(f"scales must look like 0.5:2 or 1.5, not {text!r}") from None
    return least, greatest[0] if greatest else least


def parse_angles(text: str) -> tuple[float, ...]:
    """`0,90,180`, `FIRST:LAST`, or `FIRST:LAST:STEP`; both ends are included."""
    try:
        if ":" not in text:
            return tuple(map(float, text.split(",")))
        if text.count(":") == 1:
            first, last = map(float, text.split(":"))
            if 0 <= last - first < math.inf:
                return tuple(np.linspace(first, min(last, first + 360), 37).round(6).tolist())
        first, last, step = map(float, text.split(":"))
        if step > 0 and 0 <= (last - first) / step <= MOST_POSES:
            return tuple(np.arange(first, last + step / 1000, step).round(6).tolist())
    except ValueError:
        pass
    raise InputError(f"angles must look like 0,90,180 or -30:30 or 0:270:90, not {text!r}")
