"""Sample panoramas of distinct locations."""

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

from panocli.errors import InputError
from panocli.training.synthesis.views import Panorama

Location = list[Panorama]

_LOG_DISTANCE_NOISE = 0.7  # a standard deviation, so that a location's hard negatives vary


class LocationSampler:
    """A sampler that stays within one source, so that camera and region do not reveal outliers."""

    def __init__(self, panoramas: Sequence[Panorama]) -> None:
        sources: dict[str, dict[str, Location]] = {}
        for panorama in panoramas:
            locations = sources.setdefault(panorama.source, {})
            locations.setdefault(panorama.location, []).append(panorama)
        for source_name, locations in sources.items():
            if len(locations) < 2:
                raise InputError(
                    f"source {source_name!r} has only one place, {next(iter(locations))!r}; "
                    "each source needs at least 2"
                )
        self._sources = [list(locations.values()) for locations in sources.values()]
        # The square root oversamples small sources: variety is what generalizes to new cities.
        weights = np.sqrt([len(source) for source in self._sources])
        weights *= [
            np.mean([panorama.weight for location in source for panorama in location])
            for source in self._sources
        ]
        self._source_probabilities = weights / weights.sum()

    def sample(self, count: int, rng: np.random.Generator) -> list[Panorama]:
        """Return a panorama from each of `count` locations of one source, or from all it has."""
        source = self._sources[rng.choice(len(self._sources), p=self._source_probabilities)]
        locations = [source[index] for index in rng.permutation(len(source))[:count]]
        return _sample_panoramas(locations, rng)

    def sample_similar(self, count: int, rng: np.random.Generator) -> list[Panorama]:
        """Return hard negatives: panoramas of up to `count` locations with similar colours.

        They come from one source, and from further sources if it has too few locations.
        """
        source_count = len(self._sources)
        source_order = rng.choice(
            source_count, source_count, replace=False, p=self._source_probabilities
        )
        locations: list[Location] = []
        for source_index in source_order:
            profiles = self._colour_profiles[source_index]
            distances = np.linalg.norm(profiles - profiles[rng.integers(len(profiles))], axis=1)
            ranking = np.argsort(distances * rng.lognormal(0, _LOG_DISTANCE_NOISE, len(distances)))
            source = self._sources[source_index]
            locations += [source[index] for index in ranking[: count - len(locations)]]
            if len(locations) == count:
                break
        return _sample_panoramas(locations, rng)

    @cached_property
    def _colour_profiles(self) -> list[np.ndarray]:
        return [
            np.array([_compute_colour_profile(location[0]) for location in source], float)
            for source in self._sources
        ]


def _compute_colour_profile(panorama: Panorama) -> np.ndarray:
    """Return the mean RGB of six horizontal bands, from sky to ground, as an (18,) array."""
    return cv2.resize(panorama.pixels, (1, 6), interpolation=cv2.INTER_AREA).ravel()


def _sample_panoramas(locations: Sequence[Location], rng: np.random.Generator) -> list[Panorama]:
    return [location[rng.integers(len(location))] for location in locations]
