"""Build pair features without images."""

import numpy as np

from panocli.grouping.feature_layout import PAIR_FEATURE_NAMES
from panocli.grouping.pair_model import ComparedPairs


def create_compared_pairs(features_by_pair):
    """Convert {(source, target): {feature name: value}}. Unnamed features are 0."""
    features = np.zeros((len(features_by_pair), len(PAIR_FEATURE_NAMES)), np.float32)
    for row, values in enumerate(features_by_pair.values()):
        for name, value in values.items():
            features[row, PAIR_FEATURE_NAMES.index(name)] = value
    return ComparedPairs(np.array(list(features_by_pair), int).reshape(-1, 2), features)
