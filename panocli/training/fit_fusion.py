"""Fit the fusion model, either from scratch or as a residual on a fitted one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from panocli.confidence import LOW_CONFIDENCE_THRESHOLD
from panocli.cues.registry import load_cue
from panocli.networks.perceptron import sum_perceptrons
from panocli.outliers.model.fitted import FittedMethod
from panocli.outliers.model.fusion import (
    CueSettings,
    FeatureScaling,
    FusionModel,
    create_link_inputs,
    format_cue_set,
)
from panocli.training.examples import Cascade, Example
from panocli.training.fit_links import fit_link_perceptron

_HIDDEN_SIZE = 32
_RESIDUAL_HIDDEN_SIZE = 8
_RANDOM_CUE_SET_COUNT = 2  # per example


def fit_fusion(
    examples: Sequence[Example],
    cascades: Sequence[Cascade],
    confidence_threshold: float,
    cue_settings: CueSettings,
    ensemble_size: int,
) -> FusionModel:
    """Fit one model for any subset of the cues, as the mean of `ensemble_size` perceptrons.

    Each example is presented with the cue sets of `cascades`, and with random cue sets.
    """
    rng = np.random.default_rng(0)
    scalings = {name: _fit_scaling(name, examples, cue_settings) for name in cue_settings}
    samples = [
        (example, _compute_link_inputs(scalings, example, cue_names))
        for example in examples
        for cue_names in [
            *_list_cue_sets(example, cascades),
            *(_sample_cue_set(example, rng) for _ in range(_RANDOM_CUE_SET_COUNT)),
        ]
    ]
    ensemble = [
        fit_link_perceptron(samples, None, _HIDDEN_SIZE, seed) for seed in range(ensemble_size)
    ]
    model = FusionModel(scalings, sum_perceptrons(ensemble, 1 / ensemble_size), {})
    return _record_low_confidence_rates(model, examples, cascades, confidence_threshold)


def extend_fusion(
    model: FusionModel, examples: Sequence[Example], cue_settings: CueSettings
) -> FusionModel:
    """Extend `model` to `cue_settings`, with zero weights for the cues it was not fitted on."""
    unfitted_cues = [
        name for name in cue_settings if model.describe_cue_mismatch(name, cue_settings[name])
    ]
    scalings = {
        name: scaling._replace(settings=cue_settings.get(name, scaling.settings))
        for name, scaling in model.scalings.items()
    }
    scalings |= {name: _fit_scaling(name, examples, cue_settings) for name in unfitted_cues}
    return model.replace_scalings(scalings, unfitted_cues)


def fine_tune_fusion(
    model: FusionModel, examples: Sequence[Example], cascade: Cascade, confidence_threshold: float
) -> FusionModel:
    """Return `model` plus a small residual perceptron that is fitted on `examples`."""
    samples = [
        (example, _compute_link_inputs(model.scalings, example, cue_names))
        for example in examples
        for cue_names in _list_cue_sets(example, [cascade])
    ]
    residual = fit_link_perceptron(samples, model.link_classifier, _RESIDUAL_HIDDEN_SIZE, seed=0)
    model = replace(model, link_classifier=sum_perceptrons([model.link_classifier, residual]))
    return _record_low_confidence_rates(model, examples, [cascade], confidence_threshold)


def _fit_scaling(
    cue_name: str, examples: Sequence[Example], cue_settings: CueSettings
) -> FeatureScaling:
    """Compute the mean and standard deviation that standardize the features of `cue_name`."""
    cue = load_cue(cue_name)
    features = np.concatenate(
        [
            cue.compute_fusion_features(example.pair_features[cue_name])
            for example in examples
            if cue_name in example.pair_features
        ],
        dtype=float,
    )
    return FeatureScaling(
        cue.version,
        features.mean(0).round(6),
        (features.std(0) + 1e-3).round(6),
        cue_settings[cue_name],
    )


def _list_cue_sets(example: Example, cascades: Sequence[Cascade]) -> list[tuple[str, ...]]:
    """List the distinct cue sets, at every depth of `cascades`, that `example` has features for."""
    cue_sets = dict.fromkeys(
        (*cue_names, *stage_names[:depth])
        for cue_names, stage_names in cascades
        for depth in range(len(stage_names) + 1)
    )
    return [cue_names for cue_names in cue_sets if set(cue_names) <= set(example.pair_features)]


def _sample_cue_set(example: Example, rng: np.random.Generator) -> tuple[str, ...]:
    cue_names = list(example.pair_features)
    indices = rng.permutation(len(cue_names))[: rng.integers(len(cue_names)) + 1]
    return tuple(cue_names[index] for index in indices)


def _compute_link_inputs(
    scalings: dict[str, FeatureScaling], example: Example, cue_names: Sequence[str]
) -> np.ndarray:
    pair_features = {name: example.pair_features[name] for name in cue_names}
    return create_link_inputs(scalings, pair_features).astype(np.float32)


def _record_low_confidence_rates(
    model: FusionModel,
    examples: Sequence[Example],
    cascades: Sequence[Cascade],
    confidence_threshold: float,
) -> FusionModel:
    """Return `model` with the fraction of low-confidence images under each of `cascades`."""
    method = FittedMethod(model, confidence_threshold)
    rates = {}
    for cascade in cascades:
        cue_names = [*cascade.cue_names, *cascade.stage_names]
        confidences = np.concatenate(
            [
                example.predict(method, cascade).confidence
                for example in examples
                if set(cue_names) <= set(example.pair_features)
            ]
        )
        rates[format_cue_set(cue_names)] = round(
            float((confidences < LOW_CONFIDENCE_THRESHOLD).mean()), 4
        )
    return replace(model, low_confidence_fractions=rates)
