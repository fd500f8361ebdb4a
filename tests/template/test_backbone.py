import numpy as np
import pytest

from panocli.errors import InputError
from panocli.template import tiles
from panocli.template.backbone import Backbone
from tests.template.scenes import VGG_LAYERS, create_random_vgg, generate_texture, run_reference_vgg


@pytest.mark.parametrize("depth", VGG_LAYERS)
def test_backbone_matches_the_reference_at_every_depth(depth):
    tensors = create_random_vgg(depth, width=5)
    rgb = generate_texture(depth, 37, 50)
    layers = [1, 3, 6, len(VGG_LAYERS[depth]) - 1]
    for layer, maps in zip(layers, Backbone(tensors).describe(rgb, layers), strict=True):
        expected = run_reference_vgg(tensors, depth, rgb, layer)
        np.testing.assert_allclose(maps.transpose(2, 0, 1), expected, atol=2e-4)


def test_backbone_has_the_receptive_fields_of_vgg16():
    expected = [3, 5, 6, 10, 14, 16, 24, 32, 40, 44, 60, 76, 92, 100, 132, 164, 196, 212]
    assert Backbone(create_random_vgg(16)).receptive_fields[1:] == expected


def test_backbone_gives_the_same_features_when_tiled(monkeypatch):
    backbone = Backbone(create_random_vgg(16, width=4))
    rgb = generate_texture(0, 301, 333)
    untiled = backbone.describe(rgb, [2, 12])
    monkeypatch.setattr("panocli.template.backbone.MOST_PIXELS_AT_ONCE", 0)
    monkeypatch.setattr(tiles, "TILE_SIDE", 64)
    for tiled, expected in zip(backbone.describe(rgb, [2, 12]), untiled, strict=True):
        np.testing.assert_allclose(tiled, expected, atol=2e-4)


@pytest.mark.parametrize(
    ("name", "tensor", "expected_message"),
    [
        ("features.1.running_mean", np.zeros(16), "without batch normalisation"),
        ("features.2.weight", np.zeros((16, 16, 5, 5)), "features.2 has the shape"),
        ("features.0.bias", np.full(16, np.nan), "not finite"),
    ],
)
def test_backbone_rejects_unsupported_tensors(name, tensor, expected_message):
    with pytest.raises(InputError, match=expected_message):
        Backbone(create_random_vgg(16) | {name: tensor})
