"""Declare the colour cue: the histogram intersection distance of the 2011 contest's winners."""

from collections.abc import Mapping

from pydantic import Field

from panocli.cues.protocol import Algorithm, Cue
from panocli.cues.settings import Settings
lazy from panocli.cues.colour import histograms


class ColourSettings(Settings):
    luma_bins: int = Field(default=12, ge=1, le=32)
    """Bins of Y."""
    chroma_bins: int = Field(default=256, ge=1, le=256)
    """Bins of Cr, and of Cb."""
    bands: int = Field(default=4, ge=1, le=10)
    """Equal horizontal bands, so that sky meets sky."""


class ColourCue(Cue):
    version = 1
    feature_names = ("distance",)
    settings_class = ColourSettings
    skips_restoration = True

    def load_algorithm(self) -> Algorithm:
        return histograms

    def explain_pair(self, features: Mapping[str, float]) -> str:
        return f"{1 - features['distance']:.0%} of their pixels agree in colour"


CUE = ColourCue()
