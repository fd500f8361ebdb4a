"""Declare the palette cue: colour histograms by band and side, edge colours, tone and texture."""

from collections.abc import Mapping

from panocli.cues.protocol import Algorithm, Cue
lazy from panocli.cues.palette import colours

BAND_COUNT = 4  # horizontal bands from sky to road, as in the colour cue


class PaletteCue(Cue):
    version = 1
    feature_names = (
        "distance",
        *(f"band_{band}" for band in range(1, BAND_COUNT + 1)),
        *("chroma_above", "chroma_below", "side_above", "side_below"),
        *("edge_luma", "edge_chroma", "edge_top", "edge_foot", "edge_shape"),
        *("black", "white", "sharpness", "grain"),
    )

    def load_algorithm(self) -> Algorithm:
        return colours

    def explain_pair(self, features: Mapping[str, float]) -> str:
        return f"their colours differ by {features['distance']:.2f} on a scale to 1"


CUE = PaletteCue()
