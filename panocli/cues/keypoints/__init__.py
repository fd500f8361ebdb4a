"""Score a pair by its homography inliers, as the winners of the 2011 contest did."""

from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from panocli.cues.protocol import Algorithm, Cue
from panocli.cues.settings import Settings
lazy from panocli.cues.keypoints import matching


class KeypointSettings(Settings):
    fast_threshold: int = Field(default=10, ge=1, le=255)
    """Least contrast of a FAST corner."""
    levels: int = Field(default=4, ge=1, le=5)
    """Levels of the Gaussian pyramid."""
    points: int = Field(default=3000, ge=4, le=200_000)
    """Most corners kept a picture. Published: all, about 10000."""
    search: Literal["exact", "flann"] = "exact"
    """How nearest neighbours are found: exact, or flann (published)."""
    checks: int = Field(default=128, ge=1, le=100_000)
    """Leaves that flann visits."""
    norm: Literal["l2", "l1"] = "l2"
    """Distance between descriptors: l2, or l1."""
    row_gap: float = Field(default=100, gt=0)
    """Matches whose rows differ by more pixels, of 300, are dropped."""
    draws: int = Field(default=10_000, ge=1, le=10_000_000)
    """Most RANSAC draws."""
    enough_inliers: int = Field(default=100, ge=5, le=200_000)
    """RANSAC stops at this many inliers."""


class KeypointCue(Cue):
    version = 1
    skips_restoration = True
    feature_names = ("distance", "inliers", "matches")
    settings_class = KeypointSettings

    def load_algorithm(self) -> Algorithm:
        return matching

    def explain_pair(self, features: Mapping[str, float]) -> str:
        return f"{features['inliers']:.0f} keypoints match under one homography"


CUE = KeypointCue()
