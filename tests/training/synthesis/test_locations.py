from collections import Counter

import numpy as np
import pytest

from panocli.training.synthesis.locations import LocationSampler
from panocli.training.synthesis.views import Panorama


def create_source(name, grey_levels, weight=1):
    """Create a uniform panorama, of a separate location, for each of `grey_levels`."""
    return [
        Panorama(np.full((6, 12, 3), level, np.uint8), 30, -30, name, f"{index}", weight)
        for index, level in enumerate(grey_levels)
    ]


def test_sample_selects_a_source_by_weight_times_root_of_size():
    sampler = LocationSampler(create_source("a", range(4), 6) + create_source("b", range(16)))
    rng = np.random.default_rng(0)
    counts = Counter(sampler.sample(1, rng)[0].source for _ in range(2000))
    assert counts["a"] / counts["b"] == pytest.approx(3, rel=0.15)


def test_sample_similar_returns_distinct_locations_of_similar_colour():
    dark_and_light = create_source("a", [*range(10), *range(240, 250)])
    sampler = LocationSampler(dark_and_light + create_source("b", [9, 8]))
    rng = np.random.default_rng(0)
    for _ in range(30):
        panoramas = sampler.sample_similar(5, rng)
        levels = [int(panorama.pixels.max()) for panorama in panoramas if panorama.source == "a"]
        assert len({(panorama.source, panorama.location) for panorama in panoramas}) == 5
        assert np.ptp(levels) < 10
