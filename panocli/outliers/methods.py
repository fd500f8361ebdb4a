"""Create the `Method` that a config selects."""

from functools import lru_cache
from pathlib import Path

from panocli.errors import InputError
from panocli.outliers.config.schema import Config
from panocli.outliers.formats.fusion_file import read_fusion
from panocli.outliers.model.contest import ContestMethod, ContestSettings
from panocli.outliers.model.fitted import FittedMethod
from panocli.outliers.model.fusion import CueSettings, FusionModel
from panocli.outliers.model.protocol import Method

type MethodParameters = FusionModel | ContestSettings  # the part of a method that can be fitted


def create_method(parameters: MethodParameters, config: Config) -> Method:
    """Return the method that `parameters` belong to."""
    if isinstance(parameters, ContestSettings):
        return ContestMethod(parameters)
    return FittedMethod(parameters, config.fitted.sure)


def load_method(config: Config, cue_settings: CueSettings | None = None) -> Method:
    """Return the method of `config`; raise `InputError` if it was fitted on different cues.

    `cue_settings` are those that the features were measured with, by default the config's.
    """
    if config.method == "contest-2011":
        return create_method(config.contest, config)
    model = load_fusion(config)
    for cue_name, settings in (cue_settings or config.serialize_cue_settings()).items():
        if mismatch := model.describe_cue_mismatch(cue_name, settings):
            raise InputError(
                f"{config.fitted.model or 'the bundled fusion'} was fitted {mismatch}, so its "
                "predictions would be wrong. Refit it on labelled series, with the settings that "
                "the cues are measured with, and then use --config my.yaml:\n"
                "  panocli calibrate DATA TRUTH --out my.yaml --config ... --set ..."
            )
    return create_method(model, config)


def load_fusion(config: Config) -> FusionModel:
    """Return the fusion model of `config`, without checking it against the config's cues."""
    path = config.fusion_path
    return _read_fusion_cached(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=2)
def _read_fusion_cached(path: Path, modification_time: int) -> FusionModel:
    """Read `path`; `modification_time` serves only as part of the cache key."""
    return read_fusion(path)
