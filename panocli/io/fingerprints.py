"""Fingerprint files and values for cache keys."""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path

FINGERPRINT_BYTES = 8


def hash_files(*paths: Path) -> str:
    """Return a hexadecimal digest of the content of the files `paths`."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:16]


def hash_values(*values: object) -> str:
    """Return a hexadecimal digest of JSON-serializable `values`."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def compute_file_fingerprints(names: Sequence[str], paths: Sequence[str]) -> bytes:
    """Return `FINGERPRINT_BYTES` per file, from its name, inode, size and timestamps.

    The change time is included because `cp -p` cannot set it.
    """
    fingerprints = []
    for name, path in zip(names, paths, strict=True):
        try:
            stat = os.stat(path)  # noqa: PTH116 (a Path costs more than the call)
            metadata = f"{name}/{stat.st_ino}/{stat.st_size}/{stat.st_mtime_ns}/{stat.st_ctime_ns}"
        except OSError:
            metadata = name
        fingerprints.append(hashlib.blake2b(os.fsencode(metadata), digest_size=FINGERPRINT_BYTES))
    return b"".join(fingerprint.digest() for fingerprint in fingerprints)
