"""List the cues, and load one by name.

This module imports nothing heavy, since `--help` lists a command for each entry.
"""

from functools import cache
from importlib import import_module
from typing import NamedTuple

lazy from panocli.cues.protocol import Cue


class CueEntry(NamedTuple):
    """The names under which a cue appears to users."""

    name: str  # in configs, and of its module in this package
    command: str
    matrix_stem: str  # of its matrix file in the work directory
    summary: str  # for `--help`


CUES = {
    entry.name: entry
    for entry in (
        CueEntry("colour", "histdist", "hist", "the colour histogram of the 2011 winners"),
        CueEntry("keypoints", "featdist", "feat", "the keypoint matching of the 2011 winners"),
        CueEntry("scene", "scenedist", "scene", "a small network trained on panoramas"),
        CueEntry("gap", "gapdist", "gap", "a larger network that sees across gaps"),
        CueEntry("content", "contentdist", "content", "what the pictures show, by a ResNet"),
        CueEntry("palette", "palettedist", "palette", "colours by band and at the edges"),
        CueEntry("overlap", "overlapdist", "overlap", "a dense search for overlaps, thin ones too"),
        CueEntry("gradients", "hog", "hog", "gradient structure, band by band"),
        CueEntry("strips", "match-template", "strips", "edge strips sought as templates"),
    )
}


@cache
def load_cue(cue_name: str) -> Cue:
    """Import the module `panocli.cues.<cue_name>`, and return its `CUE`."""
    return import_module(f"panocli.cues.{cue_name}").CUE
