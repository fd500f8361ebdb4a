"""Load VGG weights from a local file, or download them once into the user's cache."""

import hashlib
import os
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from filelock import FileLock
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load, save

from panocli.errors import InputError, PanocliError
from panocli.io.files import StrPath, write_bytes
from panocli.io.path_conflicts import ensure_writable
from panocli.progress import log
from panocli.template.backbone import Backbone
from panocli.template.search import DEFAULT_WEIGHTS
lazy from panocli.template.hub import MODEL_FILE_NAME, fetch_tensors, find_cached_model

Tensors = Mapping[str, np.ndarray]


class PinnedModel(NamedTuple):
    """A fixed revision of a hub model, with the checksum of its convolution layers."""

    revision: str
    checksum: str


PINNED_MODELS = {
    DEFAULT_WEIGHTS: PinnedModel(
        revision="b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
        checksum="7f831e4944a2a32126cda064e201aaf9e47f8d519c002cc436c88b43ab7c7b4a",
    )
}
_CONVOLUTION_PREFIX = "features."
_HUB_NAME_PATTERN = re.compile(r"(hf:)?(\w[\w.-]*/\w[\w.-]*)")
_TIMM_VGG_PATTERN = re.compile(r"timm/vgg\d\d\.\w+_in1k")  # no mistyped path looks like this


def load_backbone(weights: StrPath = DEFAULT_WEIGHTS) -> Backbone:
    """Load the VGG of `weights`, a safetensors file or the name of a model on huggingface.co."""
    path = resolve_weights(weights)
    return _load_backbone_file(path, path.stat().st_mtime_ns)


def resolve_weights(weights: StrPath) -> Path:
    """Return the local file for `weights`. Download a hub model that is uncached or corrupt."""
    if Path(weights).is_file():
        return Path(weights).absolute()
    model_name = _parse_model_name(weights)
    cache_path = get_cache_path(model_name)
    if not _is_cache_valid(cache_path, model_name):
        ensure_writable([cache_path])
        with FileLock(f"{cache_path}.lock"):
            if not _is_cache_valid(cache_path, model_name):  # another process may have written it
                tensors = _fetch_convolutions(model_name)
                metadata = {"checksum": compute_checksum(tensors)}
                write_bytes(cache_path, save(dict(tensors), metadata))
    return cache_path


def get_cache_path(model_name: str) -> Path:
    """Return the file in which the convolution layers of `model_name` are cached."""
    cache_directory = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "panocli"
    return cache_directory / f"{model_name.replace('/', '--')}.safetensors"


def compute_checksum(tensors: Tensors) -> str:
    """Return the SHA-256 of the names, shapes and values of `tensors`."""
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(f"{name} {tensors[name].shape}".encode())
        digest.update(np.ascontiguousarray(tensors[name]).data)
    return digest.hexdigest()


def _parse_model_name(weights: StrPath) -> str:
    """Return the hub name in `weights`. Reject what may be a mistyped path, so it is never sent."""
    if match := _HUB_NAME_PATTERN.fullmatch(os.fspath(weights)):
        prefix, model_name = match.groups()
        if get_cache_path(model_name).exists() or prefix or _TIMM_VGG_PATTERN.fullmatch(model_name):
            return model_name
    raise InputError(f"{weights}: no such file; for a model on the hub, write hf:OWNER/NAME")


def _is_cache_valid(path: Path, model_name: str) -> bool:
    return path.exists() and _has_valid_checksum(path, model_name, path.stat().st_ctime_ns)


@lru_cache(maxsize=4)
def _has_valid_checksum(path: Path, model_name: str, ctime_ns: int) -> bool:
    """Check `path` against the pinned checksum, or else its own. `ctime_ns` is a cache key."""
    try:
        checksum = compute_checksum(_read_convolutions(path))
    except InputError:
        return False
    if pinned := PINNED_MODELS.get(model_name):
        return checksum == pinned.checksum
    with safe_open(path, "numpy") as file:
        return checksum == (file.metadata() or {}).get("checksum", checksum)


@lru_cache(maxsize=1)
def _load_backbone_file(path: Path, mtime_ns: int) -> Backbone:
    """Load the VGG in `path`. `mtime_ns` is a cache key."""
    return _create_backbone(_read_convolutions(path), path)


def _create_backbone(tensors: Tensors, source: StrPath) -> Backbone:
    try:
        return Backbone(tensors)
    except InputError as error:
        raise InputError(f"{source}: cannot be used as VGG weights: {error}") from None


def _read_convolutions(path: Path) -> Tensors:
    try:
        with safe_open(path, "numpy") as file:
            names = [name for name in list(file.keys()) if name.startswith(_CONVOLUTION_PREFIX)]
            return {name: file.get_tensor(name) for name in names}
    except (OSError, SafetensorError, TypeError) as error:  # TypeError: a dtype that NumPy lacks
        raise InputError(f"{path}: cannot be used as VGG weights: {error}") from None


def _fetch_convolutions(model_name: str) -> Tensors:
    """Return the verified convolution layers of `model_name`, from the hub's cache or the hub."""
    pinned = PINNED_MODELS.get(model_name)
    revision = pinned.revision if pinned else None
    if hub_cache_path := find_cached_model(model_name, revision):
        tensors = _read_convolutions(hub_cache_path)
    else:
        tensors = _download_convolutions(model_name, revision)
    if pinned and compute_checksum(tensors) != pinned.checksum:
        raise PanocliError(
            f"{hub_cache_path or model_name}: the weights do not match the pinned checksum, and "
            "were not cached; pass --weights FILE"
        )
    _create_backbone(tensors, model_name)  # validates the architecture
    return tensors


def _download_convolutions(model_name: str, revision: str | None) -> Tensors:
    log.warning("Downloading the convolution layers of %s from huggingface.co, once", model_name)
    try:
        return load(fetch_tensors(model_name, revision, _CONVOLUTION_PREFIX))
    except Exception as error:  # the client raises its transport's errors, which share no base
        error_message = str(error).strip().partition("\n")[0] or type(error).__name__
        url = f"https://huggingface.co/{model_name}/resolve/{revision or 'main'}/{MODEL_FILE_NAME}"
        raise PanocliError(
            f"{model_name}: cannot be downloaded: {error_message}\n"
            f"Fetch {url} elsewhere and pass that file as --weights, or use --method pixels, "
            "which needs no weights."
        ) from error
