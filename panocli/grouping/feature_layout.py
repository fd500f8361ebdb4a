"""Define the layout of the image and pair features, for processes that do not import OpenCV."""

from panocli.cues import content, gap, scene
from panocli.cues.content import LAYER_CHANNEL_COUNTS

_LOCATION_DIM = 96  # equals `scene.layout.LOCATION_DIM`
GLOBAL_DESCRIPTOR_DIM = sum(LAYER_CHANNEL_COUNTS) + _LOCATION_DIM
THUMBNAIL_SIZE = 8  # pixels per side

# Together, these three are the fields of `alignment.Alignment`.
FIT_FEATURE_NAMES = (
    "inlier_count",
    "inlier_fraction",
    "overlap",
    "inlier_coverage",
    "correlation",
    "log_scale",
)
POSE_FEATURE_NAMES = ("dx", "dy", "rotation")
MATCH_FEATURE_NAMES = ("upright_match_count", "distinctive_match_count")

_CUES = {"scene": scene.CUE, "gap": gap.CUE, "content": content.CUE}
PAIR_FEATURE_NAMES = (
    *FIT_FEATURE_NAMES,
    *POSE_FEATURE_NAMES,
    *MATCH_FEATURE_NAMES,
    "texture_energy",  # of the less textured image: from 0 for a clear sky to about 1
    *(f"{cue_name}_{name}" for cue_name, cue in _CUES.items() for name in cue.feature_names),
)
