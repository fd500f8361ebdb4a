"""A network's steps, read from ONNX."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from panocli.networks.convolution import SparseConvolution
from panocli.networks.operators import ASSUMED, OPERATORS, UNUSED
from panocli.networks.windows import Window

INVALID_NETWORK_ERRORS = (
    DecodeError,
    LookupError,
    TypeError,
    ValueError,
)  # raised by a file of another kind


class _Step(NamedTuple):
    function: Callable[..., np.ndarray]
    inputs: list[str]
    output: str


class Network:
    """It takes batches of any size, and gives each picture the same numbers in any of them."""

    def __init__(self, data: bytes) -> None:
        graph = onnx.load_model_from_string(data).graph
        self._inputs, self._output = [one.name for one in graph.input], graph.output[0].name
        constants = {one.name: onnx.numpy_helper.to_array(one) for one in graph.initializer}
        self._steps = _steps(graph, constants)
        last = {name: step for step in self._steps for name in step.inputs}
        self._constants = {name: constants[name] for name in last.keys() & constants}
        self._spent = [{name for name in step.inputs if last[name] is step} for step in self._steps]

    def __call__(self, *inputs: np.ndarray) -> np.ndarray:
        values = self._constants | dict(zip(self._inputs, inputs, strict=True))
        for (function, names, output), spent in zip(self._steps, self._spent, strict=True):
            values[output] = function(*[values[name] for name in names])
            for name in spent:  # so that the next steps write to memory that is in the cache
                del values[name]
        return values[self._output]


def _steps(graph: onnx.GraphProto, constants: dict[str, Any]) -> list[_Step]:
    """What depends on constants alone is added to them, and a convolution takes in its ReLU."""
    constants[""] = None  # an input that is left out
    steps, uses = list[_Step](), Counter(name for node in graph.node for name in node.input)
    for node in graph.node:
        inputs, [output], settings = list(node.input), node.output, _settings(node)
        follows = steps and inputs == [steps[-1].output] and uses[inputs[0]] == 1
        source = steps[-1].function if follows else None
        if node.op_type == "Conv":
            weights, bias = (constants[name] for name in inputs[1:])
            steps.append(_Step(SparseConvolution(weights, bias, **settings), inputs[:1], output))
        elif node.op_type == "Relu" and isinstance(source, SparseConvolution):
            source.floor = np.float32(0)
            steps[-1] = steps[-1]._replace(output=output)
        elif constants.keys() >= {*inputs}:
            constants[output] = OPERATORS[node.op_type](*map(constants.get, inputs), **settings)
        else:
            steps.append(_Step(partial(OPERATORS[node.op_type], **settings), inputs, output))
    return steps


def _settings(node: onnx.NodeProto) -> dict[str, Any]:
    settings = {
        one.name: value
        for one in node.attribute
        if (value := onnx.helper.get_attribute_value(one)) not in ASSUMED.get(one.name, ())
        and one.name not in UNUSED
    }
    if "value" in settings:
        settings["value"] = onnx.numpy_helper.to_array(settings["value"])
    if "kernel_shape" in settings:
        parts = (tuple(settings.pop(name)) for name in ("kernel_shape", "strides", "pads"))
        settings["window"] = Window(*parts)
    return settings
