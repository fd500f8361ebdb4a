"""Fetch a subset of a model's tensors from huggingface.co, or find it in the user's hub cache."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub.utils import build_hf_headers

MODEL_FILE_NAME = "model.safetensors"
_LENGTH_FIELD_SIZE = 8  # bytes; a safetensors file starts with the length of its JSON header
_MAX_HEADER_SIZE = 10**7


def find_cached_model(model_name: str, revision: str | None) -> Path | None:
    """Return the full model file if another program has downloaded it, without network access."""
    path = huggingface_hub.try_to_load_from_cache(model_name, MODEL_FILE_NAME, revision=revision)
    return Path(path) if isinstance(path, str) else None


def fetch_tensors(model_name: str, revision: str | None, prefix: str) -> bytes:
    """Download the tensors whose names start with `prefix`, and return them as safetensors."""
    url = huggingface_hub.hf_hub_url(model_name, MODEL_FILE_NAME, revision=revision)
    # The default user agent describes the machine. A pinned model is public, and needs no token.
    headers = build_hf_headers(token=False if revision else None, headers={"user-agent": "panocli"})
    fetch_range = partial(_fetch_range, url, headers)

    header_size = int.from_bytes(fetch_range(0, _LENGTH_FIELD_SIZE), "little")
    data_offset = _LENGTH_FIELD_SIZE + min(header_size, _MAX_HEADER_SIZE)
    header = json.loads(fetch_range(_LENGTH_FIELD_SIZE, data_offset))
    entries = {name: entry for name, entry in header.items() if name.startswith(prefix)}
    offsets = [offset for entry in entries.values() for offset in entry["data_offsets"]]
    data = fetch_range(data_offset + min(offsets), data_offset + max(offsets))
    return _pack_safetensors(entries, data, min(offsets))


def _fetch_range(url: str, headers: dict[str, str], start: int, stop: int) -> bytes:
    """Return the bytes [`start`, `stop`) of `url`, by an HTTP range request."""
    with huggingface_hub.get_session().stream(
        "GET",
        url,
        headers=headers | {"Range": f"bytes={start}-{stop - 1}", "Accept-Encoding": "identity"},
        follow_redirects=True,
        timeout=huggingface_hub.constants.HF_HUB_DOWNLOAD_TIMEOUT,
    ) as response:
        response.raise_for_status()
        # A proxy may ignore the range, and send the file from its start.
        body_start = 0 if response.status_code == 206 else start
        body_stop = body_start + stop - start
        body = bytearray()
        for chunk in response.iter_bytes():
            body += chunk
            if len(body) >= body_stop:
                return bytes(body[body_start:body_stop])
    raise ConnectionError(f"the response ended after {len(body)} of {body_stop} bytes")


def _pack_safetensors(entries: dict[str, Any], data: bytes, data_start: int) -> bytes:
    """Serialize the tensors of the header `entries`. `data` begins at their offset `data_start`."""
    header = {}
    buffers = []
    offset = 0
    for name, entry in entries.items():
        start, stop = entry["data_offsets"]
        buffers.append(data[start - data_start : stop - data_start])
        header[name] = entry | {"data_offsets": (offset, offset + stop - start)}
        offset += stop - start
    header_bytes = json.dumps(header).encode()
    length_field = len(header_bytes).to_bytes(_LENGTH_FIELD_SIZE, "little")
    return b"".join([length_field, header_bytes, *buffers])
