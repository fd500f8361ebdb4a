"""Cache compiled kernels on disk without ever loading stale or corrupt machine code.

Numba invalidates a function only when its own file changes, although it also compiles in the
functions and constants of other files. So the cache directory is named by a digest of all sources.
"""

import hashlib
import inspect
import pickle
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.serialize import dumps

MAX_CACHE_DIRECTORIES = 3  # versions of the source whose machine code is retained
_DIRECTORY_PREFIX = "panocli-"
_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_CONFIG_LOCK = threading.Lock()  # numba.config is global to the process


def jit_with_cache(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Return `numba.njit(**options)(function)`, cached if there is a writable directory."""
    source_directory = Path(inspect.getfile(function)).parent
    if source_directory.is_relative_to(_PACKAGE_DIRECTORY):
        source_directory = _PACKAGE_DIRECTORY
    try:
        with _CONFIG_LOCK, _redirect_numba_cache(_create_cache_directory(source_directory)):
            dispatcher: Any = numba.njit(cache=True, **options)(function)
    except OSError, RuntimeError:  # a read-only install and no home directory, or a full disk
        return numba.njit(**options)(function)
    # Numba has no public hook for reading or writing a cache entry.
    dispatcher._cache._cache_file = _ChecksummedStore(dispatcher._cache._cache_file)
    return dispatcher


@contextmanager
def _redirect_numba_cache(directory: Path) -> Iterator[None]:
    """Make the functions decorated in this context use `directory`, with no fallback."""
    config: Any = numba.config
    previous = config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES
    config.CACHE_DIR = str(directory)
    config.CACHE_LOCATOR_CLASSES = "UserProvidedCacheLocator"
    try:
        yield
    finally:
        config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES = previous


@cache
def _create_cache_directory(source_directory: Path) -> Path:
    """Return the directory for the present sources. Creating it evicts the oldest ones."""
    root = _find_cache_root()
    directory = root / f"{_DIRECTORY_PREFIX}{_hash_sources(source_directory)}"
    if not directory.exists():
        _evict_old_directories(root)
        directory.mkdir(exist_ok=True)
    return directory


def _find_cache_root() -> Path:
    """Return Numba's cache directory for this install, or raise RuntimeError if none is writable.

    Numba tries `NUMBA_CACHE_DIR`, `__pycache__` and the user's cache directory, in that order.
    """
    probe: Any = numba.njit(cache=True)(lambda: None)
    return Path(probe.stats.cache_path)


def _hash_sources(source_directory: Path) -> str:
    """Hash Numba's version and the Python files of the package and of `source_directory`."""
    digest = hashlib.sha256(numba.__version__.encode())
    for directory in sorted({_PACKAGE_DIRECTORY, source_directory}):
        for path in sorted(directory.rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _evict_old_directories(root: Path) -> None:
    """Delete the oldest cache directories, so that one more fits `MAX_CACHE_DIRECTORIES`."""
    with suppress(FileNotFoundError):  # another process is evicting them
        directories = list(root.glob(f"{_DIRECTORY_PREFIX}*/"))
        directories.sort(key=lambda path: path.stat().st_mtime_ns, reverse=True)
        for directory in directories[MAX_CACHE_DIRECTORIES - 1 :]:
            shutil.rmtree(directory, ignore_errors=True)


class _ChecksummedStore:
    """A wrapper of a function's cache files that turns every fault into a cache miss.

    Numba itself would execute corrupt machine code, and raise on a corrupt index or a full disk.
    """

    def __init__(self, store: Any) -> None:
        self._store = store

    def save(self, key: object, compiled: object) -> None:
        payload = dumps(compiled)
        with suppress(Exception):  # a full disk, or a corrupt index that could not be reset
            self._store.save(key, (_compute_checksum(key, payload), payload))

    def load(self, key: object) -> object:
        try:
            if (entry := self._store.load(key)) is not None:
                checksum, payload = entry
                if checksum == _compute_checksum(key, payload):
                    return pickle.loads(payload)
        except Exception:  # a corrupt pickle can raise any exception
            self.flush()
        return None

    def flush(self) -> None:
        """Reset the function's index."""
        with suppress(OSError):
            self._store.flush()


def _compute_checksum(key: object, payload: bytes) -> bytes:
    """Hash `key` too: concurrent processes can give two signatures the same file name."""
    return hashlib.sha256(repr(key).encode() + payload).digest()
