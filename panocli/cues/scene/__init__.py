"""Declare the scene cue: a small network that scores two images as neighbours in a panorama."""

from collections.abc import Mapping

import numpy as np

from panocli.cues.competing_matches import add_competing_match_features
from panocli.cues.protocol import Algorithm, Cue
from panocli.cues.settings import MODEL_DIRECTORY, NetworkSettings
lazy from panocli.cues.scene import joins

JOIN_SCORE_THRESHOLD = 7.0  # which negative pairs seldom reach
_MISSING_SCORE = -10.0  # a lower bound, which stands for pairs that were not computed
# Stands for absent competitors, since the fusion was fitted on no pair without any.
_TYPICAL_NEGATIVE_SCORE = 2.0


class SceneSettings(NetworkSettings):
    bundled_weights = MODEL_DIRECTORY / "scene.onnx"


class SceneCue(Cue):
    version = 1
    feature_names = ("distance", "place", "join", "weaker_edge", "seam", "lead")
    antisymmetric_features = ("lead",)  # positive if the first image is on the left
    settings_class = SceneSettings
    precision_settings = ("mirror",)  # it averages two estimates of the same features

    def load_algorithm(self) -> Algorithm:
        return joins

    def explain_pair(self, features: Mapping[str, float]) -> str:
        verb = "meet" if features["join"] > JOIN_SCORE_THRESHOLD else "do not clearly meet"
        return f"their side edges {verb}"

    def compute_fusion_features(self, pair_features: np.ndarray) -> np.ndarray:
        return add_competing_match_features(
            pair_features,
            score_column=self.feature_names.index("join"),
            margin_column=self.feature_names.index("lead"),
            join_threshold=JOIN_SCORE_THRESHOLD,
            missing_score=_MISSING_SCORE,
            default_competitor_score=_TYPICAL_NEGATIVE_SCORE,
        )


CUE = SceneCue()
