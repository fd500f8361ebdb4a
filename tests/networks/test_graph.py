"""Test `Network` against other ONNX runtimes, and that it rejects unsupported graphs."""

import zipfile

import cv2
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from panocli.cues import content
from panocli.cues.gap import layout as gap_layout
from panocli.cues.scene import layout as scene_layout
from panocli.cues.settings import MODEL_DIRECTORY
from panocli.networks.graph import INVALID_NETWORK_ERRORS, Network

BUNDLED_INPUT_SHAPES = {
    "scene.onnx": {"input.1": scene_layout.INPUT_SHAPE},
    "content.onnx": {"planes": content.INPUT_SHAPE},
    "network.onnx": {"planes": gap_layout.INPUT_SHAPE},
    "head.onnx": gap_layout.HEAD_SHAPES,
}


def read_bundled_model(file_name):
    if file_name in gap_layout.ARCHIVE_MEMBERS:
        return zipfile.Path(MODEL_DIRECTORY / "gap.zip", file_name).read_bytes()
    return (MODEL_DIRECTORY / file_name).read_bytes()


def create_model(nodes, **constants):
    """Return an ONNX model with the input "x" and the output "y"."""
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, None)]
    outputs = [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)]
    initializers = [numpy_helper.from_array(values, name) for name, values in constants.items()]
    return helper.make_model(helper.make_graph(nodes, "test", inputs, outputs, initializers))


def create_conv_node(output="y", kernel_shape=(3, 3), strides=(1, 1), pads=(1, 1, 1, 1), **options):
    attributes = {"kernel_shape": kernel_shape, "strides": strides, "pads": pads, **options}
    return helper.make_node("Conv", ["x", "weights", "bias"], [output], **attributes)


def sample_conv_parameters(rng, output_channels, input_channels, kernel_shape=(3, 3)):
    weights = rng.standard_normal((output_channels, input_channels, *kernel_shape), np.float32)
    return {"weights": weights, "bias": rng.standard_normal(output_channels, np.float32)}


@pytest.mark.parametrize("file_name", BUNDLED_INPUT_SHAPES)
def test_bundled_network_matches_opencv_at_any_batch_size(file_name):
    rng = np.random.default_rng(0)
    inputs = {
        name: rng.standard_normal((4, *shape), np.float32)
        for name, shape in BUNDLED_INPUT_SHAPES[file_name].items()
    }
    model_bytes = read_bundled_model(file_name)
    network = Network(model_bytes)
    outputs = network(*inputs.values())

    reference = cv2.dnn.readNetFromONNX(np.frombuffer(model_bytes, np.uint8))
    reference_batch_size = 2 if file_name == "head.onnx" else 1
    for name, batch in inputs.items():
        reference.setInput(batch[-reference_batch_size:], name)
    assert outputs[-reference_batch_size:] == pytest.approx(reference.forward(), abs=1e-4)
    assert np.array_equal(outputs[1:2], network(*(batch[1:2] for batch in inputs.values())))


@pytest.mark.parametrize("seed", range(40))
def test_convolution_matches_onnx_reference(seed):
    rng = np.random.default_rng(seed)
    kernel_shape, strides = rng.integers(1, [[6, 6], [4, 4]]).tolist()
    input_channels, output_channels = (8 * rng.integers(1, 20, 2)).tolist()
    pads = rng.integers(0, kernel_shape * 2).tolist()
    if seed % 4 == 0:  # a first layer, which has few channels and takes the dense path
        input_channels = int(rng.integers(3, 13))
        kernel_shape[1] = int(rng.integers(3, 6))
        pads = [0] * 4
    has_relu = seed % 3 != 0
    nodes = [create_conv_node("conv" if has_relu else "y", kernel_shape, strides, pads)]
    if has_relu:
        nodes.append(helper.make_node("Relu", ["conv"], ["y"]))
    parameters = sample_conv_parameters(rng, output_channels, input_channels, kernel_shape)
    model = create_model(nodes, **parameters)
    batch = rng.standard_normal((2, input_channels, *rng.integers(5, 9, 2)), np.float32)
    batch *= rng.random(batch.shape) < rng.choice([0.02, 0.5, 1])
    [expected] = ReferenceEvaluator(model).run(None, {"x": batch})
    np.testing.assert_allclose(Network(model.SerializeToString())(batch), expected, atol=1e-3)


def test_relu_is_not_fused_into_convolution_with_two_consumers():
    nodes = [
        create_conv_node("conv"),
        helper.make_node("Relu", ["conv"], ["relu"]),
        helper.make_node("Add", ["conv", "relu"], ["y"]),
    ]
    model = create_model(nodes, **sample_conv_parameters(np.random.default_rng(0), 8, 8))
    batch = np.ones((1, 8, 4, 4))
    [expected] = ReferenceEvaluator(model).run(None, {"x": batch.astype(np.float32)})
    np.testing.assert_allclose(Network(model.SerializeToString())(batch), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("node", "output_channels", "input_channels"),
    [
        (create_conv_node(dilations=[2, 2]), 8, 16),
        (create_conv_node(group=2), 8, 8),
        (create_conv_node(kernel_shape=(5, 5)), 8, 16),
        (create_conv_node(), 7, 16),
        (create_conv_node(), 8, 24),
        (helper.make_node("Tanh", ["x"], ["y"]), 8, 16),
    ],
)
def test_network_rejects_unsupported_graph(node, output_channels, input_channels):
    parameters = sample_conv_parameters(np.random.default_rng(0), output_channels, input_channels)
    model = create_model([node], **parameters)
    with pytest.raises(INVALID_NETWORK_ERRORS):
        Network(model.SerializeToString())(np.ones((1, 16, 6, 6), np.float32))
