"""Hold the fitted parameters that map the features of any set of cues to a link logit."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from panocli.cues.registry import load_cue
from panocli.networks.perceptron import Perceptron
from panocli.outliers.model.matrix_calibration import MatrixCalibration
from panocli.outliers.model.protocol import PairFeatures

_MAX_Z_SCORE = 5  # standardized features are clipped to this magnitude

type CueSettings = Mapping[str, Mapping[str, object]]  # by cue name, as from `Settings.identity`


class FeatureScaling(NamedTuple):
    """The standardization of one cue's features, and the cue variant that it was fitted on."""

    version: int
    mean: np.ndarray
    standard_deviation: np.ndarray
    settings: Mapping[str, object] | None  # None for file format 1, which does not store them

    @property
    def input_count(self) -> int:
        """The number of classifier inputs: an is-measured flag, then the features."""
        return 1 + len(self.mean)


@dataclass(frozen=True)
class FusionModel:
    """The contents of a fusion file."""

    scalings: dict[str, FeatureScaling]  # by cue name, in the order of the classifier's inputs
    link_classifier: Perceptron  # pair features -> the logit that the pair is a link
    low_confidence_fractions: dict[str, float]  # of the training images, by `format_cue_set`
    matrix_calibrations: dict[str, MatrixCalibration] = field(default_factory=dict)  # by file stem

    @cached_property
    def weights_by_cue(self) -> dict[str, np.ndarray]:
        """Each cue's (input_count, hidden_size) rows of the classifier's first layer."""
        input_counts = [scaling.input_count for scaling in self.scalings.values()]
        blocks = np.split(self.link_classifier.hidden_weights, np.cumsum(input_counts)[:-1])
        return dict(zip(self.scalings, blocks, strict=True))

    def describe_cue_mismatch(self, cue_name: str, settings: Mapping[str, object]) -> str | None:
        """Complete "the model was fitted ..." if the cue or its `settings` differ from training."""
        if cue_name not in self.scalings:
            return f"without the cue {cue_name}"
        scaling = self.scalings[cue_name]
        cue = load_cue(cue_name)
        if scaling.version != cue.version:
            return f"on version {scaling.version} of the cue {cue_name}, not {cue.version}"
        for key, fitted_value in (scaling.settings or {}).items():
            if key not in cue.precision_settings and settings.get(key) != fitted_value:
                return f"with {cue_name}.{key} = {fitted_value}, not {settings.get(key)}"
        return None

    def replace_scalings(
        self, scalings: dict[str, FeatureScaling], unfitted_cues: Collection[str]
    ) -> FusionModel:
        """Return a model with the inputs of `scalings`, and zero weights for `unfitted_cues`."""
        hidden_size = len(self.link_classifier.weights)
        blocks = self.weights_by_cue | {
            name: np.zeros((scalings[name].input_count, hidden_size)) for name in unfitted_cues
        }
        hidden_weights = np.vstack([blocks[name] for name in scalings])
        classifier = self.link_classifier._replace(hidden_weights=hidden_weights)
        return replace(self, scalings=scalings, link_classifier=classifier, matrix_calibrations={})

    def get_low_confidence_fraction(self, cue_names: Iterable[str]) -> float | None:
        """Return the fraction of low-confidence training images with `cue_names`, if recorded.

        More cues lower the fraction, so that of a subset is an upper bound.
        """
        available_cues = set(cue_names)
        fractions = [
            fraction
            for cue_set, fraction in self.low_confidence_fractions.items()
            if set(cue_set.split("+")) <= available_cues
        ]
        return min(fractions, default=None)


def format_cue_set(cue_names: Iterable[str]) -> str:
    """Return the key of `cue_names` in `FusionModel.low_confidence_fractions`."""
    return "+".join(sorted(cue_names))


def create_cue_inputs(
    cue_name: str, scaling: FeatureScaling, pair_features: np.ndarray
) -> np.ndarray:
    """Return one cue's (pair_count, input_count) classifier inputs, zero for unmeasured pairs."""
    features = load_cue(cue_name).compute_fusion_features(pair_features)
    z_scores = (features - scaling.mean) / scaling.standard_deviation
    inputs = np.ones((len(pair_features), scaling.input_count))
    inputs[:, 1:] = np.minimum(np.maximum(z_scores, -_MAX_Z_SCORE), _MAX_Z_SCORE)
    inputs[np.isnan(pair_features[:, 0])] = 0
    return inputs


def create_link_inputs(
    scalings: dict[str, FeatureScaling], pair_features: PairFeatures
) -> np.ndarray:
    """Concatenate the inputs of all cues in `scalings`, with zeros for the missing cues."""
    pair_count = len(next(iter(pair_features.values())))
    return np.hstack(
        [
            create_cue_inputs(cue_name, scaling, pair_features[cue_name])
            if cue_name in pair_features
            else np.zeros((pair_count, scaling.input_count))
            for cue_name, scaling in scalings.items()
        ]
    )
