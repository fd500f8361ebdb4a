import numpy as np
import pytest
from safetensors.numpy import save_file

from panocli.template.array_api import match_template
from panocli.template.backbone import Backbone
from panocli.template.paper import choose_layer
from tests.template.scenes import create_random_vgg, generate_texture, run_reference_vgg


@pytest.mark.parametrize(("side", "layer"), [(2, 1), (13, 1), (14, 2), (35, 5), (40, 6), (999, 12)])
def test_choose_layer_follows_the_receptive_field(side, layer):
    assert choose_layer(Backbone(create_random_vgg(13)), side) == layer


@pytest.mark.parametrize(
    ("side", "layer", "stride", "previous_stride"), [(34, 5, 2, 2), (41, 6, 4, 2)]
)
def test_paper_method_matches_the_published_formulas(
    tmp_path, side, layer, stride, previous_stride
):
    tensors = create_random_vgg(16, width=6)
    image = generate_texture(3, 90, 110)
    template = image[21 : 21 + side, 33 : 37 + side]
    image_features, template_features = (
        run_reference_vgg(tensors, 16, rgb, layer) for rgb in (image, template)
    )
    windows = np.lib.stride_tricks.sliding_window_view(image_features, template_features.shape)[0]
    norms = np.sqrt((windows**2).sum((2, 3, 4)) * (template_features**2).sum())
    scores = (windows * template_features).sum((2, 3, 4)) / norms
    row, column = np.unravel_index(scores.argmax(), scores.shape)
    neighbour_scores = scores[row - 1 : row + 2, column - 2 : column + 2]
    x = column * stride + previous_stride * np.average(
        [-2, -1, 0, 1], weights=neighbour_scores.sum(0)
    )
    y = row * stride + previous_stride * np.average([-1, 0, 1], weights=neighbour_scores.sum(1))

    save_file(tensors, weights := tmp_path / "vgg.safetensors")
    [match] = match_template(image, template, method="paper", top=1, weights=weights)
    assert (match.x, match.y) == (round(x), round(y))
    assert match.score == pytest.approx(scores.max(), abs=2e-4)
