"""Read and write a HOG detector as JSON: its options, bias and weights."""

import json
from typing import Any

from pydantic import BaseModel

from panocli.errors import InputError
from panocli.hog.detector import HogDetector
from panocli.hog.kinds import CELL_KINDS_BY_NAME, Ghog, Kind
from panocli.io.files import StrPath, write_text
from panocli.io.versioned_json import read_versioned_json

FORMAT_VERSION = 1
_MAX_OPTION_DEPTH = 64  # levels of lists and objects; far below the recursion limit
_INVALID_FILE_MESSAGE = "is not a detector made by `panocli train-detector`"


class _DetectorDocument(BaseModel):
    options: dict[str, Any]
    bias: float
    weights: list[float]


def save_detector(path: StrPath, detector: HogDetector) -> None:
    """Write `detector` to `path` as JSON."""
    options = detector.options._replace(kind=_serialize_kind(detector.options.kind))
    document = {
        "format": FORMAT_VERSION,
        "options": options._asdict(),
        "bias": detector.bias,
        "weights": [float(f"{weight}") for weight in detector.weights],
    }
    write_text(path, json.dumps(document, default=lambda scalar: scalar.item()) + "\n")


def load_detector(path: StrPath) -> HogDetector:
    """Read the detector at `path`; raise `InputError` if the file is invalid."""
    document = read_versioned_json(path, _DetectorDocument, FORMAT_VERSION, _INVALID_FILE_MESSAGE)
    try:
        _check_nesting_depth(document.options)
        options = document.options | {
            "kind": _deserialize_kind(document.options.get("kind", "ohog"))
        }
        return HogDetector(document.weights, bias=document.bias, **options)
    except (InputError, TypeError, KeyError) as error:
        raise InputError(f"{path}: {_INVALID_FILE_MESSAGE}: {error}") from None


def _check_nesting_depth(value: Any, depth: int = 0) -> None:
    if depth > _MAX_OPTION_DEPTH:
        raise InputError(f"options are nested more than {_MAX_OPTION_DEPTH} levels deep")
    if isinstance(value, list | dict):
        for child in value.values() if isinstance(value, dict) else value:
            _check_nesting_depth(child, depth + 1)


def _serialize_kind(kind: str | Kind) -> Any:
    """Return a name unchanged, a `Ghog` as a list of its parts, and other kinds as dicts."""
    if isinstance(kind, Ghog):
        return [_serialize_kind(part) for part in kind.parts]
    return kind if isinstance(kind, str) else {"name": type(kind).__name__.lower(), **vars(kind)}


def _deserialize_kind(value: Any) -> str | Kind:
    if isinstance(value, list):
        return Ghog([_deserialize_kind(part) for part in value])
    if isinstance(value, dict):
        fields = {key: value[key] for key in value if key != "name"}
        return CELL_KINDS_BY_NAME[value["name"]](**fields)
    return value
