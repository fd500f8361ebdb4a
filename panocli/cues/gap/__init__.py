"""Declare the gap cue: a network that scores two images as neighbours, even with no overlap."""

from collections.abc import Mapping

import numpy as np

from panocli.cues.competing_matches import add_competing_match_features
from panocli.cues.protocol import Algorithm, Cue
from panocli.cues.settings import MODEL_DIRECTORY, NetworkSettings
lazy from panocli.cues.gap import head

JOIN_LOGIT_THRESHOLD = 0.0  # even odds against the hardest negatives, on which the head is trained
_MISSING_LOGIT = -20.0  # a lower bound, which stands for pairs that were not computed


class GapSettings(NetworkSettings):
    bundled_weights = MODEL_DIRECTORY / "gap.zip"


class GapCue(Cue):
    version = 1
    feature_names = ("distance", "place", "odds", "join", "seam", "lead")
    antisymmetric_features = ("lead",)  # positive if the first image is on the left
    settings_class = GapSettings
    precision_settings = ("mirror",)  # it averages two estimates of the same features
    uses_competing_matches = True

    def load_algorithm(self) -> Algorithm:
        return head

    def explain_pair(self, features: Mapping[str, float]) -> str:
        verb = "carries" if features["odds"] > JOIN_LOGIT_THRESHOLD else "does not clearly carry"
        return f"one {verb} on the view of the other"

    def compute_fusion_features(self, pair_features: np.ndarray) -> np.ndarray:
        return add_competing_match_features(
            pair_features,
            score_column=self.feature_names.index("odds"),
            margin_column=self.feature_names.index("lead"),
            join_threshold=JOIN_LOGIT_THRESHOLD,
            missing_score=_MISSING_LOGIT,
            default_competitor_score=_MISSING_LOGIT,
        )


CUE = GapCue()
