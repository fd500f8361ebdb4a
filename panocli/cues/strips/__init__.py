"""Declare the strips cue: template matching of an image's left and right edges in another."""

from collections.abc import Mapping

from panocli.cues.protocol import Algorithm, Cue
lazy from panocli.cues.strips import search


class StripsCue(Cue):
    version = 1
    feature_names = ("distance", "weaker", "prominence", "tint")

    def load_algorithm(self) -> Algorithm:
        return search

    def explain_pair(self, features: Mapping[str, float]) -> str:
        return f"their facing strips correlate at {1 - features['distance']:.2f}"


CUE = StripsCue()
