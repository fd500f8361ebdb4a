"""Evaluate the small fitted models: linear ones, and perceptrons with one hidden layer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Linear(NamedTuple):
    """An affine map to a logit: a logistic regression, or a perceptron's output layer."""

    weights: np.ndarray  # (feature_count,)
    bias: float

    def compute_logits(self, features: np.ndarray) -> np.ndarray:
        """Return the (...) logits of (..., feature_count) `features`."""
        return features @ self.weights + self.bias


class Perceptron(NamedTuple):
    """A ReLU layer followed by a `Linear` one. The fields are the keys of a fusion file."""

    hidden_weights: np.ndarray  # (feature_count, hidden_size)
    hidden_biases: np.ndarray  # (hidden_size,)
    weights: np.ndarray  # (hidden_size,)
    bias: float

    def compute_logits(self, features: np.ndarray) -> np.ndarray:
        """Return the (...) logits of (..., feature_count) `features`."""
        return self.compute_logits_from_projection(features @ self.hidden_weights)

    def compute_logits_from_projection(self, projection: np.ndarray) -> np.ndarray:
        """Return the logits for `projection = features @ hidden_weights`.

        The cascade adds each new cue's term to that product instead of recomputing it.
        """
        activations = np.maximum(projection + self.hidden_biases, 0)
        return Linear(self.weights, self.bias).compute_logits(activations)


def sum_perceptrons(perceptrons: Sequence[Perceptron], scale: float = 1) -> Perceptron:
    """Return one wider perceptron whose logit is `scale` times the sum of their logits."""
    hidden_weights, hidden_biases, weights, biases = zip(*perceptrons, strict=True)
    return Perceptron(
        np.hstack(hidden_weights),
        np.hstack(hidden_biases),
        scale * np.hstack(weights),
        scale * sum(biases),
    )
