"""Test whether labels are an unbiased sample, and whether a refit is significantly better."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from panocli.outliers.model.protocol import Method
from panocli.training.examples import Cascade, Example, count_errors

FOLD_COUNT = 3
_MIN_GAIN_Z_SCORE = 2.33  # a one-sided significance level of 1%
_MAX_BIAS_Z_SCORE = 2.5  # between the labelled and the unlabelled images


class PairedErrorCounts(NamedTuple):
    """The error counts by series of the current method, and of refits that exclude that series."""

    before: np.ndarray
    after: np.ndarray

    @property
    def is_significant_gain(self) -> bool:
        """Apply a paired z-test by series, since errors within a series are correlated."""
        gains = self.before - self.after
        return bool(gains.sum() > _MIN_GAIN_Z_SCORE * np.sqrt((gains**2).sum()))


def split_folds(examples: Sequence[Example]) -> Iterator[tuple[list[Example], slice]]:
    """Yield each interleaved fold's training examples, and the slice of those it holds out."""
    for fold in range(FOLD_COUNT):
        training_examples = [
            example for index, example in enumerate(examples) if index % FOLD_COUNT != fold
        ]
        yield training_examples, slice(fold, None, FOLD_COUNT)


def cross_validate(
    examples: Sequence[Example],
    current_method: Method,
    fit_method: Callable[[Sequence[Example]], Method],
    cascade: Cascade,
) -> PairedErrorCounts:
    """Compare `current_method` with the results of `fit_method`, by k-fold cross-validation."""
    # Sorting stratifies the folds, so that each has outliers.
    examples = sorted(examples, key=lambda example: example.has_outliers)
    error_counts = np.empty(len(examples), int)
    for training_examples, held_out in split_folds(examples):
        method = fit_method(training_examples)
        error_counts[held_out] = count_errors(examples[held_out], method, cascade)
    return PairedErrorCounts(count_errors(examples, current_method, cascade), error_counts)


def select_unbiased_examples(
    examples: Sequence[Example], current_method: Method, cascade: Cascade
) -> list[Example]:
    """Return `examples`, without the partly labelled ones if their labels show selection bias.

    Labels on only the outliers, or only the errors, reward a fit that is worse on the other images.
    """
    partly_labelled = [example for example in examples if not example.is_fully_labelled]
    if partly_labelled and not (
        _has_plausible_outlier_rate(partly_labelled)
        and _are_predictions_independent_of_labelling(partly_labelled, current_method, cascade)
    ):
        return [example for example in examples if example.is_fully_labelled]
    return list(examples)


def _are_predictions_independent_of_labelling(
    examples: Sequence[Example], method: Method, cascade: Cascade
) -> bool:
    """Compare the mean prediction and confidence of labelled and unlabelled images, by z-tests."""
    is_labelled = _get_labelled_mask(examples)
    predictions = [example.predict(method, cascade) for example in examples]
    outputs = np.vstack(
        [
            np.column_stack([prediction.is_outlier, prediction.confidence])
            for prediction in predictions
        ]
    )
    difference = outputs[is_labelled].mean(0) - outputs[~is_labelled].mean(0)
    standard_error = outputs.std(0) * np.sqrt(1 / is_labelled.sum() + 1 / (~is_labelled).sum())
    return bool((abs(difference) <= _MAX_BIAS_Z_SCORE * standard_error + 1e-9).all())


def _has_plausible_outlier_rate(examples: Sequence[Example]) -> bool:
    """Test the outlier labels against the highest rate that the minimum panorama size allows.

    This detects bias even where the current method's predictions are uninformative.
    """
    label_count = _get_labelled_mask(examples).sum()
    max_rate = np.mean(
        [
            1 - example.constraints.min_panorama_size / example.constraints.image_count
            for example in examples
        ]
    )
    excess = sum(np.nansum(example.labels) for example in examples) - max_rate * label_count
    return bool(excess <= _MAX_BIAS_Z_SCORE * np.sqrt(max_rate * (1 - max_rate) * label_count))


def _get_labelled_mask(examples: Sequence[Example]) -> np.ndarray:
    return ~np.isnan(np.concatenate([example.labels for example in examples]))
