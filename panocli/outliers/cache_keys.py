"""Hash everything that a cached result depends on, so that a stale one is never reused."""

from functools import cache
from pathlib import Path

from panocli.cues.registry import load_cue
from panocli.images.decoder_key import compute_decoder_key
from panocli.io.fingerprints import hash_files, hash_values
from panocli.outliers.config.schema import Config
from panocli.version import __version__

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
# No setting names these two models, so no config hash covers them.
_ORIENTATION_MODEL_PATH = _PACKAGE_DIRECTORY / "models/upright.json"
_CONTENT_MODEL_PATH = _PACKAGE_DIRECTORY / "models/content.onnx"


@cache
def compute_code_key() -> str:
    """Return a digest of the source, since two checkouts can differ under one version number."""
    source_paths = sorted(_PACKAGE_DIRECTORY.rglob("*.py"))
    return hash_values(
        __version__, hash_files(*source_paths, _ORIENTATION_MODEL_PATH, _CONTENT_MODEL_PATH)
    )


@cache
def compute_preprocessing_key() -> str:
    """Return a digest of everything between a file's bytes and the pixels that the cues see."""
    source_path = Path(__file__).with_name("preprocessing.py")
    return hash_values(compute_decoder_key(), hash_files(source_path, _ORIENTATION_MODEL_PATH))


def compute_cue_key(cue_name: str, config: Config) -> str:
    """Return the store key of the pair features of `cue_name` under `config`."""
    flags = ["restored"] if config.uses_restored_images(cue_name) else []
    digest = hash_values(
        load_cue(cue_name).version, config.get_cue_settings(cue_name).compute_identity(), *flags
    )
    return f"{cue_name} {digest}"


def compute_prediction_key(config: Config) -> str:
    """Return the store key of a series' prediction under `config`."""
    if config.method == "fitted":
        method_parameters: object = [config.fitted.sure, hash_files(config.fusion_path)]
    else:
        method_parameters = config.contest.model_dump()
    cue_settings = list(config.serialize_cue_settings().items())
    model_settings = config.stages, config.restore, config.least_panorama, method_parameters
    return f"judgement {hash_values(compute_code_key(), cue_settings, model_settings)}"
