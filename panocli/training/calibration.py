"""Refit a method's parameters, and adopt the refit if cross-validation shows a significant gain."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from panocli.outliers.config.schema import Config
from panocli.outliers.methods import MethodParameters, create_method
from panocli.outliers.model.contest import ContestSettings
from panocli.outliers.model.fusion import FusionModel
from panocli.progress import log
from panocli.training.examples import Cascade, Example, count_errors
from panocli.training.fit_fusion import extend_fusion, fine_tune_fusion, fit_fusion
from panocli.training.fit_knots import fit_knots
from panocli.training.fit_matrix_calibration import (
    cross_validate_matrix_calibrations,
    fit_matrix_calibrations,
    has_weight,
)
from panocli.training.validation import (
    FOLD_COUNT,
    PairedErrorCounts,
    cross_validate,
    select_unbiased_examples,
)

MIN_SERIES_COUNT = 10
_ENSEMBLE_SIZE = 3  # of a fusion from scratch; a fold fits one perceptron: faster, and no better


class Calibration(NamedTuple):
    """The result of `calibrate`."""

    pictures: int  # the number of labelled images
    before: float  # the accuracy by image of the current parameters
    after: float  # the cross-validated accuracy of the refit
    adopted: bool


def calibrate_parameters(
    config: Config, parameters: MethodParameters, examples: Sequence[Example], from_scratch: bool
) -> tuple[MethodParameters, Calibration]:
    """Return refitted parameters if they are significantly better, and otherwise `parameters`.

    A fusion model is extended to the cues of `config`, and calibrated for any user matrices.
    """
    cascade = Cascade(config.cues, config.stages)
    if isinstance(parameters, FusionModel):
        parameters = extend_fusion(parameters, examples, config.serialize_cue_settings())
    method = create_method(parameters, config)

    def refit_parameters(subset: Sequence[Example], ensemble_size: int) -> MethodParameters:
        if isinstance(parameters, ContestSettings):
            return fit_knots(parameters, subset, config.all_cues)
        threshold = config.fitted.sure
        if from_scratch:
            return fit_fusion(
                subset, [cascade], threshold, config.serialize_cue_settings(), ensemble_size
            )
        return fine_tune_fusion(parameters, subset, cascade, threshold)

    unbiased_examples = select_unbiased_examples(examples, method, cascade)
    if excluded_count := len(examples) - len(unbiased_examples):
        log.warning(
            "excluded %d partly labelled series, because their labelled images are a biased "
            "sample; label every image of a series",
            excluded_count,
        )
    if has_enough_examples(unbiased_examples):
        examples = unbiased_examples
        errors = cross_validate(
            examples,
            method,
            lambda subset: create_method(refit_parameters(subset, 1), config),
            cascade,
        )
    else:
        error_counts = count_errors(examples, method, cascade)
        errors = PairedErrorCounts(error_counts, error_counts)

    image_count = sum(int((~np.isnan(example.labels)).sum()) for example in examples)
    before, after = (float(1 - counts.sum() / image_count) for counts in errors)
    adopted = errors.is_significant_gain
    selected = refit_parameters(examples, _ENSEMBLE_SIZE) if adopted else parameters

    if isinstance(selected, FusionModel) and examples[0].matrix_values:
        # Fitted on the current method, since a refit is overconfident on its training series.
        calibrations = fit_matrix_calibrations(examples, method, cascade)
        selected = replace(selected, matrix_calibrations=calibrations)
        if any(map(has_weight, calibrations.values())):
            error_count = cross_validate_matrix_calibrations(examples, method, cascade)
            accuracy = 1 - error_count / image_count
            after = max(after, accuracy) if adopted else accuracy
            adopted = True
    return selected, Calibration(image_count, before, after, adopted)


def has_enough_examples(examples: Sequence[Example]) -> bool:
    """Return whether `examples` suffice for cross-validation with outliers in every fold."""
    return len(examples) >= MIN_SERIES_COUNT and count_series_with_outliers(examples) >= FOLD_COUNT


def count_series_with_outliers(examples: Sequence[Example]) -> int:
    return sum(example.has_outliers for example in examples)
