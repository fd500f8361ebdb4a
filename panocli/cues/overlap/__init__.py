"""Declare the overlap cue: a dense correlation search for overlaps, including thin ones."""

from collections.abc import Mapping

from panocli.cues.protocol import Algorithm, Cue
lazy from panocli.cues.overlap import levels

_LEVEL_NAMES = ("wide", "thin", "stacked")  # the last matches the top and bottom edges
_LEVEL_FEATURE_NAMES = ("stronger", "weaker", "prominence", "disagreement", "width", "tint")


class OverlapCue(Cue):
    version = 1
    feature_names = (
        "distance",
        *(f"{level}_{feature}" for level in _LEVEL_NAMES for feature in _LEVEL_FEATURE_NAMES),
    )

    def load_algorithm(self) -> Algorithm:
        return levels

    def explain_pair(self, features: Mapping[str, float]) -> str:
        best_score = max(features[f"{level}_stronger"] for level in _LEVEL_NAMES)
        return f"their likeliest overlap scores {max(best_score, 0):.2f} on a scale to 1"


CUE = OverlapCue()
