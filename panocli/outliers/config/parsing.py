"""Parse YAML config files and `key=value` overrides, with limits on size and nesting."""

from pathlib import Path
from typing import Any

lazy from ruamel.yaml import YAML, YAMLError, events

from panocli.errors import InputError
from panocli.io.files import read_text

_MAX_FILE_BYTES = 65_536
_MAX_NESTING_DEPTH = 8


def read_yaml_mapping(path: Path, origin: str) -> dict[Any, object]:
    """Return the top-level mapping of the YAML file `path`. `origin` names it in errors."""
    if (file_size := path.stat().st_size) > _MAX_FILE_BYTES:
        raise InputError(
            f"{origin}: has {file_size} bytes; a config may have at most {_MAX_FILE_BYTES} bytes"
        )
    tree = _parse_yaml(read_text(path), origin)
    if not isinstance(tree, dict | None):
        raise InputError(f"{origin}: must be a YAML mapping, with lines of `key: value`")
    return tree or {}


def parse_override(assignment: str) -> tuple[str, object]:
    """Split `assignment`, the argument of `--set`, into its key and its parsed YAML value."""
    key, separator, text = assignment.partition("=")
    if not separator:
        raise InputError(f"--set {assignment}: must be key=value, such as contest.threshold=0.25")
    return key.strip(), _parse_yaml(text, f"--set {key}")


def _parse_yaml(text: str, origin: str) -> object:
    try:
        _check_structure(text)
        return YAML(typ="safe", pure=True).load(text)
    except (YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        location = f"{origin}, line {mark.line + 1}" if mark else origin
        raise InputError(f"{location}: {getattr(error, 'problem', None) or error}") from None


def _check_structure(text: str) -> None:
    """Reject deep nesting, and aliases, which can form cycles or expand exponentially."""
    depth = 0
    for event in YAML(typ="safe", pure=True).parse(text):
        depth += isinstance(event, events.CollectionStartEvent)
        depth -= isinstance(event, events.CollectionEndEvent)
        if depth > _MAX_NESTING_DEPTH:
            raise YAMLError(f"a config may nest at most {_MAX_NESTING_DEPTH} levels")
        if isinstance(event, events.AliasEvent):
            raise YAMLError(f"the alias *{event.anchor} is not supported; replace it by its value")
