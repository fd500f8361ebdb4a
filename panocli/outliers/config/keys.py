"""Convert between nested settings and dotted keys, and check keys against the schema."""

import difflib
from collections.abc import Mapping
from typing import Any

from panocli.cues.settings import ExistingFile, Settings
from panocli.errors import InputError
from panocli.outliers.config.schema import Config


def flatten_settings(tree: Mapping[Any, object], origin: str) -> dict[str, object]:
    """Return the leaves of `tree` by lower-case dotted key. `origin` names it in errors."""
    items = _list_leaves(tree, prefix="")
    keys = [key for key, _ in items]
    if len(set(keys)) < len(keys):
        raise InputError(f"{origin}: {max(keys, key=keys.count)} is set twice")
    return dict(items)


def nest_settings(values: Mapping[str, object]) -> dict[str, Any]:
    """Return `values`, whose keys are `name` or `section.name`, with one dict per section."""
    tree: dict[str, Any] = {}
    for key, value in values.items():
        section, _, name = key.rpartition(".")
        (tree.setdefault(section, {}) if section else tree)[name] = value
    return tree


def check_key(key: str, origin: str) -> None:
    """Raise `InputError`, with the most similar valid key, if `key` is not in the schema."""
    sections = _get_section_types()
    valid_keys = [name for name in Config.model_fields if name not in sections]
    valid_keys += [
        f"{section}.{name}"
        for section, section_type in sections.items()
        for name in section_type.model_fields
    ]
    if key not in valid_keys:
        suffix = f".{key.rpartition('.')[2]}"
        candidates = [valid for valid in valid_keys if valid.endswith(suffix)] or valid_keys
        [nearest_key] = difflib.get_close_matches(key, candidates, n=1, cutoff=0)
        raise InputError(f"{origin}: unknown key {key}; the nearest is {nearest_key}")


def list_path_keys() -> list[str]:
    """Return the dotted keys whose values are file paths."""
    return [
        f"{section}.{name}"
        for section, section_type in _get_section_types().items()
        for name, field in section_type.model_fields.items()
        if field.annotation == ExistingFile | None
    ]


def _list_leaves(tree: Mapping[Any, object], prefix: str) -> list[tuple[str, object]]:
    leaves = []
    for name, value in tree.items():
        key = prefix + f"{name}".lower().replace("-", "_")
        if isinstance(value, Mapping):
            leaves += _list_leaves(value, f"{key}.")
        elif value is not None or key not in _get_section_types():  # an empty section is null
            leaves.append((key, value))
    return leaves


def _get_section_types() -> dict[str, type[Settings]]:
    return {
        name: field.annotation
        for name, field in Config.model_fields.items()
        if isinstance(field.annotation, type) and issubclass(field.annotation, Settings)
    }
