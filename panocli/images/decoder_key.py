"""Fingerprint the code and libraries that decode images."""

from functools import cache
from importlib import metadata
from pathlib import Path

from panocli.io.fingerprints import hash_files, hash_values

_PACKAGE_DIRECTORY = Path(__file__).parent
_DECODER_LIBRARIES = ("simplejpeg", "pillow", "pillow-heif", "tifffile", "imagecodecs")


@cache
def compute_decoder_key() -> str:
    """Return a digest of this package's source and of the decoder libraries' versions."""
    source_paths = sorted(_PACKAGE_DIRECTORY.rglob("*.py"))
    versions = [
        distribution.version
        for name in _DECODER_LIBRARIES
        for distribution in metadata.distributions(name=name)
    ]
    return hash_values(hash_files(*source_paths), versions)
