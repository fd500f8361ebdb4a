"""Declare the content cue: the similarity of pooled mid-level ResNet-18 features.

It is robust to changes of light and colour, and does not need the two images to be adjacent.
"""

from collections.abc import Mapping

from panocli.cues.protocol import Algorithm, Cue
lazy from panocli.cues.content import pooled

INPUT_IMAGE_SIZE = 80
# Space-to-depth: each 2x2 block is 12 channels, so that the first convolution has a stride of 1.
INPUT_SHAPE = (12, INPUT_IMAGE_SIZE // 2, INPUT_IMAGE_SIZE // 2)
LAYER_CHANNEL_COUNTS = (128, 256)  # of the network's second and third stage


class ContentCue(Cue):
    version = 1
    feature_names = ("distance", "texture")
    only_confirms_links = True

    def load_algorithm(self) -> Algorithm:
        return pooled

    def explain_pair(self, features: Mapping[str, float]) -> str:
        similarity = 1 - 2 * features["distance"]
        return f"what they show is alike to {similarity:.2f}, where chance gives 0"


CUE = ContentCue()
