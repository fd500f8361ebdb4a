"""Load a config from presets, YAML files and overrides, and format it as commented YAML."""

import json
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from panocli.cues.registry import CUES
from panocli.cues.settings import Settings
from panocli.errors import InputError
from panocli.io.files import StrPath
from panocli.io.tables import resolve_cell_path
from panocli.outliers.config.keys import check_key, flatten_settings, list_path_keys, nest_settings
from panocli.outliers.config.parsing import parse_override, read_yaml_mapping
from panocli.outliers.config.schema import Config, ConfigFiles, get_validation_message
from panocli.outliers.formats.fusion_file import read_fusion
from panocli.progress import log

ConfigSource = Config | StrPath | Sequence[Config | StrPath] | None

# A wheel has the presets inside the package, and a checkout has them beside it.
_BUNDLED_PRESETS = Path(__file__).parents[2] / "configs"
_PRESET_DIRECTORY = (
    _BUNDLED_PRESETS if _BUNDLED_PRESETS.is_dir() else Path(__file__).parents[3] / "configs"
)
_LEGACY_NULLABLE_KEYS = ("restore", "fitted.sure")  # files of 0.2.0 have null for their defaults
_MAX_QUOTED_LENGTH = 200  # characters of an invalid value in an error message


def load_config(
    source: ConfigSource = None, overrides: Mapping[str, object] | Sequence[str] = ()
) -> Config:
    """Return the defaults, updated by each layer of `source` in turn, and then by `overrides`.

    A layer is a preset name, a YAML file or a `Config`. `overrides` is `{"section.key": value}`,
    or a sequence of `key=value` strings.
    """
    if isinstance(source, Config) and not overrides:
        return source
    values: dict[str, object] = {}
    origins: dict[str, str] = {}  # the layer that set each key
    paths: list[Path] = []

    def add_layer(layer_values: Mapping[str, object], origin: str) -> None:
        values.update(layer_values)
        origins.update(dict.fromkeys(layer_values, origin))

    for layer in [source] if isinstance(source, Config | str | PathLike) else source or ():
        if isinstance(layer, Config):
            add_layer(flatten_settings(layer.model_dump(), "config"), "config")
            paths += layer._config_files.paths
        else:
            path = _resolve_config_path(layer)
            add_layer(_read_config_file(path, f"{layer}"), f"{layer}")
            paths.append(path)
    if not isinstance(overrides, Mapping):
        assignments = [overrides] if isinstance(overrides, str) else overrides
        overrides = dict(map(parse_override, assignments))
    add_layer(flatten_settings(overrides, "--set"), "--set")
    config = _restrict_to_fitted_cues(_validate_settings(values, origins), origins)
    config._config_files = ConfigFiles(tuple(path.absolute() for path in paths))
    return config


def list_preset_names() -> list[str]:
    return sorted(path.stem for path in _PRESET_DIRECTORY.glob("*.yaml"))


def migrate_settings(tree: Mapping[Any, object], origin: str) -> dict[str, object]:
    """Return the settings of a stored config or summary by dotted key, in the current schema."""
    return {
        key: value
        for key, value in flatten_settings(tree, origin).items()
        if value is not None or key not in _LEGACY_NULLABLE_KEYS
    }


def describe_config(config: Config) -> str:
    """Return the name of the preset nearest to `config`, and the settings that differ from it."""
    values = flatten_settings(config.model_dump(mode="json"), "config")
    differences = {}
    for name in list_preset_names():
        preset = load_config(_PRESET_DIRECTORY / f"{name}.yaml")
        preset_values = flatten_settings(preset.model_dump(mode="json"), name)
        differences[name] = [
            f"{key}={value}" for key, value in values.items() if preset_values.get(key) != value
        ]
    nearest_name = min(differences, key=lambda name: len(differences[name]))
    return ", ".join([nearest_name, *differences[nearest_name]])


def format_commented_yaml(
    settings: Settings, base_directory: Path | None = None, indent: str = ""
) -> str:
    """Format `settings` as YAML, with each field's description as a comment.

    Paths inside `base_directory`, where the text will be saved, are written relative to it.
    """
    lines = []
    for name, field in type(settings).model_fields.items():
        value = getattr(settings, name)
        if isinstance(value, Path) and base_directory and value.is_relative_to(base_directory):
            value = value.relative_to(base_directory)
        if isinstance(value, Settings):
            lines.append(f"\n# {field.description}\n{name}:\n")
            lines.append(format_commented_yaml(value, base_directory, "  "))
        else:
            text = json.dumps(value, ensure_ascii=False, default=str)  # JSON is valid YAML
            lines.append(f"{indent}# {field.description}\n{indent}{name}: {text}\n")
    return "".join(lines)


def _resolve_config_path(source: StrPath) -> Path:
    """Return the file that `source` names. An existing file takes precedence over a preset."""
    path = Path(source)
    if f"{source}" in list_preset_names() and not path.is_file():
        path = _PRESET_DIRECTORY / f"{source}.yaml"
    if not path.exists():
        raise InputError(f"{source}: no such file or preset ({', '.join(list_preset_names())})")
    return path


def _read_config_file(path: Path, origin: str) -> dict[str, object]:
    """Return the settings in `path` by dotted key, with file paths resolved against it."""
    values = migrate_settings(read_yaml_mapping(path, origin), origin)
    for key in list_path_keys():
        if isinstance(value := values.get(key), str):
            values[key] = resolve_cell_path(value, path.parent.absolute())
    return values


def _validate_settings(values: Mapping[str, object], origins: Mapping[str, str]) -> Config:
    for key, origin in origins.items():
        check_key(key, origin)
    try:
        return Config(**nest_settings(values))
    except ValidationError as error:
        raise InputError(_format_validation_error(error, values, origins)) from None


def _format_validation_error(
    error: ValidationError, values: Mapping[str, object], origins: Mapping[str, str]
) -> str:
    """Return a message with the layer, key and value of the first failure in `error`."""
    key = ".".join(part for part in error.errors()[0]["loc"] if isinstance(part, str))
    message = get_validation_message(error)
    if key in values:
        return f"{origins[key]}: {key} = {f'{values[key]}'[:_MAX_QUOTED_LENGTH]}: {message}"
    # A validator of a whole section failed, so any layer that set one of its keys may be at fault.
    layers = dict.fromkeys(origin for name, origin in origins.items() if name.startswith(key))
    return f"{' with '.join(layers)}: {key or 'method'}: {message}"


def _restrict_to_fitted_cues(config: Config, origins: Mapping[str, str]) -> Config:
    """Drop the cues that `fitted.model` lacks from lists set by the defaults or by a preset.

    If that empties `cues`, it becomes the model's cues. Lists that the user set are unchanged.
    """
    if config.method != "fitted" or config.fitted.model is None:
        return config
    fitted_cues = tuple(cue for cue in read_fusion(config.fitted.model).scalings if cue in CUES)
    changes = {
        key: tuple(cue for cue in getattr(config, key) if cue in fitted_cues)
        for key in ("cues", "refine")
        if key not in origins or origins[key] in list_preset_names()
    }
    if changes.get("cues") == ():
        changes["cues"] = fitted_cues or config.cues
    restricted_config = config.model_copy(update=changes)
    if omitted_cues := [cue for cue in config.all_cues if cue not in restricted_config.all_cues]:
        log.info(
            "%s was fitted without %s; using the cues %s",
            config.fitted.model,
            ", ".join(omitted_cues),
            ", ".join(restricted_config.all_cues),
        )
    return restricted_config
