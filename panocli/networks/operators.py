"""The ONNX operators that the networks use. Each takes its inputs, then its attributes by name."""

from collections.abc import Callable, Sequence

import numpy as np
from onnx.helper import tensor_dtype_to_np_dtype

from panocli.networks.windows import OUTSIDE, Window, as_maps, pixels_of, sources

# Attributes that are implemented for these values alone. With another, an operator refuses them.
ASSUMED: dict[str, Sequence[object]] = {
    "allowzero": [0],
    "alpha": [1],
    "beta": [1],
    "ceil_mode": [0],
    "coordinate_transformation_mode": [b"asymmetric"],
    "dilations": [[1, 1]],
    "group": [1],
    "mode": [b"constant", b"nearest"],
    "nearest_mode": [b"floor"],
    "training_mode": [0],
}
UNUSED = ("count_include_pad", "cubic_coeff_a", "momentum")


def _average_pool(maps: np.ndarray, window: Window) -> np.ndarray:
    if any(window.pads):
        raise ValueError("an average over padding")
    read = sources(maps.shape, window)
    return as_maps(pixels_of(maps).take(read, 0).sum(0) / len(read))


def _max_pool(maps: np.ndarray, window: Window) -> np.ndarray:
    read = sources(maps.shape, window)
    return as_maps(pixels_of(maps).take(np.where(read == OUTSIDE, read.max(0), read), 0).max(0))


def _enlarge(maps: np.ndarray, region: None, scales: np.ndarray) -> np.ndarray:
    return as_maps(maps.transpose(0, 2, 3, 1).repeat(int(scales[2]), 1).repeat(int(scales[3]), 2))


def _slice(values: np.ndarray, *bounds: np.ndarray) -> np.ndarray:
    index = [slice(None)] * values.ndim
    for start, end, axis, step in zip(*(part.tolist() for part in bounds), strict=True):
        index[axis] = slice(start, end, step)
    return values[tuple(index)]


def _normalise(values: np.ndarray, *fitted: np.ndarray, epsilon: float) -> np.ndarray:
    gain, bias, mean, variance = fitted
    return (values - mean) * (gain / np.sqrt(variance + epsilon)) + bias


def _linear(values: np.ndarray, weights: np.ndarray, bias: np.ndarray, transB: int) -> np.ndarray:
    return np.vecmat(values, weights.T if transB else weights) + bias


def _pad(values: np.ndarray, pads: np.ndarray, fill: np.ndarray) -> np.ndarray:
    return np.pad(values, pads.reshape(2, -1).T, constant_values=fill)


def _sum(values: np.ndarray, axes: Sequence[int], keepdims: int) -> np.ndarray:
    return values.sum(tuple(axes), keepdims=True) if keepdims else values.sum(tuple(axes))


OPERATORS: dict[str, Callable[..., np.ndarray]] = {
    "Add": np.add,
    "AveragePool": _average_pool,
    "BatchNormalization": _normalise,
    "Cast": lambda values, to: values.astype(tensor_dtype_to_np_dtype(to), copy=False),
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "Constant": lambda value: value,
    "ConstantOfShape": lambda shape, value: np.full(shape, value),
    "Div": np.divide,
    "Exp": np.exp,
    "Flatten": lambda values, axis: values.reshape(*values.shape[:axis], -1),
    "Gather": lambda values, indices, axis: values.take(indices, axis),
    "Gemm": _linear,
    "GlobalAveragePool": lambda maps: maps.mean((2, 3), keepdims=True),
    "Identity": lambda values: values,
    "MatMul": np.vecmat,
    "MaxPool": _max_pool,
    "Mul": np.multiply,
    "Pad": _pad,
    "ReduceSum": _sum,
    "Relu": lambda values: np.maximum(values, np.zeros_like(values)),  # a scalar is slower
    "Reshape": lambda values, shape: values.reshape(shape),
    "Resize": _enlarge,
    "Slice": _slice,
    "Sqrt": np.sqrt,
    "Transpose": lambda values, perm: values.transpose(perm),
}
