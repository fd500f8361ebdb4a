"""Fit the piecewise-linear maps from the values of user matrices to link logit offsets.

A few hundred series hold few errors to learn from, but thousands of pairs. So the shape of a map is
fitted on all pairs, and only its gain on the likelihood of the series' labels.
"""

from collections.abc import Mapping, Sequence
from copy import copy

import numpy as np
from sklearn.linear_model import LogisticRegression

from panocli.cues.pairs import get_pair_indices, to_square_matrix
from panocli.outliers.model.matrix_calibration import KNOT_QUANTILES, MatrixCalibration
from panocli.outliers.model.posterior import MAX_LINK_LOGIT, compute_log_likelihood, to_link_logits
from panocli.outliers.model.protocol import Method
from panocli.training.examples import Cascade, Example, count_errors
from panocli.training.validation import split_folds

_GAINS = (0, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4)
_MIN_LOG_LIKELIHOOD_INCREASE = 1.0  # a matrix that adds less gets a gain of 0
_L2_PENALTY = 0.3


def fit_matrix_calibrations(
    examples: Sequence[Example], method: Method, cascade: Cascade
) -> dict[str, MatrixCalibration]:
    """Fit a calibration for each user matrix in turn, on top of the offsets of the earlier ones."""
    all_logits = [
        to_link_logits(example.predict(method, cascade).distances) for example in examples
    ]
    calibrations = {}
    for matrix_name in examples[0].matrix_values:
        calibration = _fit_log_likelihood_ratio(examples, matrix_name)
        all_offsets = [
            to_square_matrix(
                calibration.compute_logit_offsets(matrix_values[matrix_name])
                * constraints.needs_features,
                constraints.image_count,
            )
            for constraints, _, _, matrix_values in examples
        ]
        gain = _select_gain(examples, all_logits, all_offsets)
        knot_logits = [(gain * np.array(curve)).round(4).tolist() for curve in calibration.log_odds]
        calibrations[matrix_name] = calibration._replace(log_odds=knot_logits)
        all_logits = [
            logits + gain * offsets for logits, offsets in zip(all_logits, all_offsets, strict=True)
        ]
    return calibrations


def cross_validate_matrix_calibrations(
    examples: Sequence[Example], method: Method, cascade: Cascade
) -> int:
    """Return the total error count, with each series predicted by a fit that excludes it."""
    error_count = 0
    for training_examples, held_out in split_folds(examples):
        calibrations = fit_matrix_calibrations(training_examples, method, cascade)
        test_examples = [_add_offsets(example, calibrations) for example in examples[held_out]]
        error_count += int(count_errors(test_examples, method, cascade).sum())
    return error_count


def has_weight(calibration: MatrixCalibration) -> bool:
    """Return whether `calibration` gives a nonzero offset for any value."""
    return any(map(any, calibration.log_odds))


def _select_gain(
    examples: Sequence[Example], all_logits: Sequence[np.ndarray], all_offsets: Sequence[np.ndarray]
) -> float:
    """Return the gain for which `logits + gain * offsets` makes the labels most likely."""
    log_likelihoods = {
        gain: sum(
            compute_log_likelihood(
                (logits + gain * offsets).clip(-MAX_LINK_LOGIT, MAX_LINK_LOGIT),
                example.constraints.min_panorama_size,
                example.labels,
            )
            for example, logits, offsets in zip(examples, all_logits, all_offsets, strict=True)
        )
        for gain in _GAINS
    }
    log_likelihoods[0] += _MIN_LOG_LIKELIHOOD_INCREASE
    return max(log_likelihoods, key=log_likelihoods.__getitem__)


def _fit_log_likelihood_ratio(examples: Sequence[Example], matrix_name: str) -> MatrixCalibration:
    """Fit log p(value | two members) / p(value | a member and an outlier).

    The model is a logistic regression on a linear-spline basis, minus the prior log odds.
    """
    outlier_counts = np.concatenate(
        [
            sum(example.labels[indices] for indices in get_pair_indices(len(example.labels)))
            for example in examples
        ]
    )
    values = np.concatenate([example.matrix_values[matrix_name] for example in examples])
    is_valid = (outlier_counts < 2) & ~np.isnan(values).any(1)
    is_member_pair = outlier_counts[is_valid] == 0
    values = values[is_valid]
    if len(set(is_member_pair)) < 2:
        return MatrixCalibration([[0.0]] * values.shape[1], [[0.0]] * values.shape[1])

    all_knots = [
        np.unique(np.quantile(column, KNOT_QUANTILES, method="nearest")) for column in values.T
    ]
    basis = [
        np.interp(column, knots, one_hot)
        for column, knots in zip(values.T, all_knots, strict=True)
        for one_hot in np.eye(len(knots))
    ]
    model = LogisticRegression(alpha=_L2_PENALTY, max_iter=1000)
    model.fit(np.column_stack(basis), is_member_pair)
    prior_logit = np.log(is_member_pair.sum() / (~is_member_pair).sum())
    intercept = (model.intercept_[0] - prior_logit) / len(all_knots)
    curves = np.split(model.coef_[0] + intercept, np.cumsum(list(map(len, all_knots)))[:-1])
    return MatrixCalibration(
        [knots.tolist() for knots in all_knots], [curve.tolist() for curve in curves]
    )


def _add_offsets(example: Example, calibrations: Mapping[str, MatrixCalibration]) -> Example:
    offsets = [
        calibration.compute_logit_offsets(example.matrix_values[matrix_name])
        for matrix_name, calibration in calibrations.items()
    ]
    constraints = copy(example.constraints)
    constraints.logit_offsets = np.sum(offsets, 0)
    return example._replace(constraints=constraints)
