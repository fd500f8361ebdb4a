"""Declare the gradients cue: HOG compared by horizontal band, sky with sky and road with road."""

from collections.abc import Mapping

from panocli.cues.protocol import Algorithm, Cue
lazy from panocli.cues.gradients import bands


class GradientsCue(Cue):
    version = 1
    feature_names = ("distance", "grain", "overlap", "columns")

    def load_algorithm(self) -> Algorithm:
        return bands

    def explain_pair(self, features: Mapping[str, float]) -> str:
        return f"their gradients differ by {features['distance']:.2f} on a scale to 1"


CUE = GradientsCue()
