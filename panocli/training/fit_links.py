"""Fit the link perceptron by maximizing the likelihood of the labels of whole series.

The labels say which images are outliers, not which are neighbours, so a link has no target of its
own. Each step regresses the perceptron's logits onto themselves plus the log-likelihood's gradient.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from sklearn.neural_network import MLPRegressor

from panocli.cues.pairs import get_pair_indices
from panocli.networks.perceptron import Perceptron
from panocli.outliers.model.hubness import correct_hubness
from panocli.outliers.model.posterior import MAX_LINK_LOGIT, compute_log_likelihood_gradients
from panocli.training.examples import Example

_BATCH_SIZE = 64  # series
_EPOCH_COUNT = 6
_MIN_STEP_COUNT = 400
_MAX_STEP_COUNT = 8000
_LEARNING_RATE = 8e-3
_L2_PRIOR = 400  # divided by the sample count, so that few labels move the weights little


def fit_link_perceptron(
    samples: Sequence[tuple[Example, np.ndarray]],
    base: Perceptron | None,
    hidden_size: int,
    seed: int,
) -> Perceptron:
    """Fit a perceptron to `samples`, each an example with its (pair_count, input_count) inputs.

    With a `base`, return only the residual that is to be added to it.
    """
    rng = np.random.default_rng(seed)
    step_count = int(
        np.clip(_EPOCH_COUNT * len(samples) / _BATCH_SIZE, _MIN_STEP_COUNT, _MAX_STEP_COUNT)
    )
    regressor = MLPRegressor(
        hidden_layer_sizes=(hidden_size,),
        alpha=_L2_PRIOR / len(samples),
        learning_rate_init=_LEARNING_RATE,
        shuffle=False,
        random_state=seed,
    )
    _, first_inputs = samples[0]
    regressor.partial_fit(first_inputs, np.zeros(len(first_inputs)))  # allocates the weights
    regressor.coefs_[1] *= 0.1
    iterates = []
    for _ in range(step_count):
        batch = [samples[index] for index in rng.integers(len(samples), size=_BATCH_SIZE)]
        inputs = np.concatenate([link_inputs for _, link_inputs in batch])
        outputs = to_perceptron(regressor).compute_logits(inputs)
        logits = outputs if base is None else outputs + base.compute_logits(inputs)
        gradients = _compute_logit_gradients([example for example, _ in batch], logits)
        regressor.set_params(batch_size=len(inputs)).partial_fit(inputs, outputs + gradients)
        iterates.append(to_perceptron(regressor))
    # Polyak averaging: the iterates oscillate about the optimum, and their mean is nearer to it.
    return _average_weights(iterates[-step_count // 3 :])


def to_perceptron(regressor: MLPRegressor) -> Perceptron:
    """Copy the weights of a scikit-learn network with one hidden layer, as float64."""
    hidden_weights, output_weights = regressor.coefs_
    hidden_biases, output_biases = regressor.intercepts_
    return Perceptron(
        hidden_weights.astype(float),
        hidden_biases.astype(float),
        output_weights[:, 0].astype(float),
        float(output_biases[0]),
    )


def _average_weights(perceptrons: Sequence[Perceptron]) -> Perceptron:
    hidden_weights, hidden_biases, weights, bias = (
        np.mean(values, 0) for values in zip(*perceptrons, strict=True)
    )
    return Perceptron(hidden_weights, hidden_biases, weights, float(bias))


def _compute_logit_gradients(examples: Sequence[Example], logits: np.ndarray) -> np.ndarray:
    """Return the log-likelihood's gradient for `logits`, the concatenated links of `examples`.

    Series with the same length and minimum panorama size are processed as one batch.
    """
    batches = defaultdict(list)
    corrected_logits = []
    offset = 0
    for constraints, _, labels, _ in examples:
        pair_count = len(constraints.needs_features)
        batches[constraints.image_count, constraints.min_panorama_size].append((offset, labels))
        corrected_logits.append(correct_hubness(logits[offset : offset + pair_count]))
        offset += pair_count

    is_free = np.concatenate([example.constraints.needs_features for example in examples])
    is_unlinked = np.concatenate([example.constraints.has_blank_image for example in examples])
    link_logits = np.where(
        is_free,
        np.concatenate(corrected_logits).clip(-MAX_LINK_LOGIT, MAX_LINK_LOGIT),
        np.where(is_unlinked, -MAX_LINK_LOGIT, MAX_LINK_LOGIT),
    )

    gradients = np.empty(len(link_logits))
    for (image_count, min_panorama_size), batch in batches.items():
        offsets, batch_labels = zip(*batch, strict=True)
        rows, columns = get_pair_indices(image_count)
        link_indices = np.add.outer(offsets, np.arange(len(rows)))
        matrices = np.zeros((len(batch), image_count, image_count))
        matrices[:, rows, columns] = matrices[:, columns, rows] = link_logits[link_indices]
        matrix_gradients = compute_log_likelihood_gradients(
            matrices, min_panorama_size, np.array(batch_labels)
        )
        gradients[link_indices] = matrix_gradients[:, rows, columns]
    return gradients * is_free
