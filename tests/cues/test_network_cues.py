"""Test the two cues whose networks can be retrained."""

import numpy as np
import pytest

from panocli import InputError, distances
from panocli.cues.registry import load_cue
from panocli.outliers.config.schema import Config
from panocli.outliers.feature_extractor import FeatureExtractor
from tests.cues.helpers import FOREST, STREET
from tests.helpers import load_sample_series

pytestmark = pytest.mark.parametrize("cue_name", ["scene", "gap"])


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("sign", [1, -1])
def test_lead_is_positive_if_first_image_is_on_the_left(cue_name, sign, mirror):
    images = [STREET[:, :180], STREET[:, 120:]][::sign]
    config = Config(**{cue_name: {"mirror": mirror}})
    extractor = FeatureExtractor.create_uncached(images.__getitem__, 2, config)
    [features] = extractor.compute_pair_features(cue_name, np.array([True]))
    assert sign * features[load_cue(cue_name).feature_names.index("lead")] > 0


def test_invalid_weights_error_names_the_file(tmp_path, cue_name):
    weights_path = tmp_path / "a.onnx"
    weights_path.write_text("no network")
    config = Config(**{cue_name: {"weights": weights_path}})
    with pytest.raises(InputError, match=r"a\.onnx: is not a network"):
        distances([FOREST, STREET], cue_name, config=config)


def test_pair_distance_does_not_depend_on_the_batch(cue_name):
    images = [*load_sample_series(3), *load_sample_series(5)[:3]]
    full_matrix = distances(images, cue_name)
    for pair in ([0, 1], [2, 7], [6, 7]):
        pair_matrix = distances([images[index] for index in pair], cue_name)
        assert pair_matrix[0, 1] == full_matrix[*pair]
