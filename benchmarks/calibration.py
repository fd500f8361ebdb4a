"""Measure the held-out error of `calibrate`, over many random samples of labelled series.

Usage: calibration.py DATA SCRATCH [TRIALS [PRESET [STRATEGY ...]]]

DATA is a labelled directory. The samples come from its first half, and the second is held out.
"""

import logging
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from panocli import load_config
from panocli.outliers.formats.series_discovery import find_series
from panocli.outliers.methods import create_method, load_fusion, load_method
from panocli.outliers.model.prediction import SeriesPrediction
from panocli.training.calibration import calibrate_parameters
from panocli.training.examples import Cascade, Example, count_errors
from panocli.training.labelled_series import extract_examples

# Each returns the mask of a series' images that get a label.
LABELLING_STRATEGIES = {
    "whole": lambda labels, predicted, rng: np.ones(len(labels), bool),
    "random": lambda labels, predicted, rng: rng.permutation(len(labels)) < 3,
    "extras": lambda labels, predicted, rng: (labels == 1) | (rng.random(len(labels)) < 0.2),
    "mistakes": lambda labels, predicted, rng: (
        (labels != predicted) | (rng.random(len(labels)) < 0.2)
    ),
    # Whole series from the least confident quarter, as in a review.
    "doubtful": lambda labels, predicted, rng: np.ones(len(labels), bool),
}


def sample_labelled_series(
    examples: Sequence[Example],
    predictions: Sequence[SeriesPrediction],
    strategy: str,
    series_count: int,
    seed: int,
) -> list[Example]:
    """Sample up to `series_count` of `examples`, with only the labels that `strategy` selects."""
    rng = np.random.default_rng(seed)
    indices = np.arange(len(examples))
    if strategy == "doubtful":
        confidences = [prediction.confidence.sum() for prediction in predictions]
        indices = np.argsort(confidences)[: len(examples) // 4]
    sample = []
    for index in rng.permutation(indices)[:series_count]:
        labels = examples[index].labels
        is_labelled = LABELLING_STRATEGIES[strategy](labels, predictions[index].is_outlier, rng)
        if is_labelled.any():
            sample.append(examples[index]._replace(labels=np.where(is_labelled, labels, np.nan)))
    return sample


def main(
    data: str, scratch: str, trial_count: str = "20", preset: str = "default", *strategies: str
) -> None:
    logging.disable(logging.WARNING)
    config = load_config(preset)
    all_series = find_series(data, series="1-4000")
    examples = extract_examples(all_series, Path(data, "truth.txt"), config, scratch, None)
    pool = examples[: len(examples) // 2]
    held_out = examples[len(examples) // 2 :]
    cascade = Cascade(config.cues, config.stages)
    method = load_method(config)
    current = load_fusion(config) if config.method == "fitted" else config.contest
    predictions = [example.predict(method, cascade) for example in pool]
    image_count = sum(len(example.labels) for example in held_out)
    baseline = 100 * count_errors(held_out, method, cascade).sum() / image_count
    print(f"before: {baseline:.2f}% wrong")
    for strategy in strategies or LABELLING_STRATEGIES:
        for series_count in (30, 300):
            changes = []  # of the error rate, in percentage points, for each adopted refit
            for seed in range(int(trial_count)):
                sample = sample_labelled_series(pool, predictions, strategy, series_count, seed)
                parameters, result = calibrate_parameters(config, current, sample, False)
                if result.adopted:
                    errors = count_errors(held_out, create_method(parameters, config), cascade)
                    changes.append(100 * errors.sum() / image_count - baseline)
            line = f"{strategy}, {series_count} series: adopted {len(changes)} of {trial_count}"
            if changes:
                line += f", changing it by {min(changes):+.2f} to {max(changes):+.2f}"
            print(line, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
