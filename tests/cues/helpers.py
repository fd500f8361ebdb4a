"""Provide the sample images and the comparison that the tests of several cues share."""

from panocli.cues.pyramid import ImagePyramid
from panocli.cues.registry import load_cue
from tests.helpers import load_sample_series

FOREST = load_sample_series(5)[2]
STREET = load_sample_series(3)[2]


def compute_features(cue_name, first_rgb, second_rgb):
    """Return the features of a pair by name, for a cue that has no settings."""
    cue = load_cue(cue_name)
    algorithm = cue.load_algorithm()
    first = algorithm.describe_image(ImagePyramid(first_rgb), None)
    second = algorithm.describe_image(ImagePyramid(second_rgb), None)
    return dict(zip(cue.feature_names, algorithm.compare_pair(first, second, None), strict=True))
