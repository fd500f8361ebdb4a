"""Store checksummed blobs by series and key, in the SQLite file of a work directory."""

import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from panocli.errors import InputError, PanocliError
from panocli.progress import log

_FORMAT_VERSION = 1
_SCHEMA = f"""
PRAGMA locking_mode = EXCLUSIVE;  -- WAL then needs no shared memory, which network disks lack
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS results (
    series BLOB, key TEXT, stamps BLOB, value BLOB, checksum INTEGER, UNIQUE (series, key)
);
PRAGMA user_version = {_FORMAT_VERSION};
"""
_SELECT_OTHER_TABLES = "SELECT name FROM sqlite_master WHERE tbl_name != 'results'"
_SELECT_SERIES = (
    "SELECT key, CAST(stamps AS BLOB), CAST(value AS BLOB), checksum FROM results WHERE series = ?"
)
_CORRUPTION_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class Entry(NamedTuple):
    """A stored value, with the fingerprints of the files from which it was computed."""

    fingerprints: bytes  # the column `stamps`
    value: bytes


class _CorruptionError(PanocliError):
    """The database file is corrupt."""


class KeyValueStore:
    """The database at `path`. A corrupt file is recreated, and a corrupt row reads as missing."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._has_logged_corrupt_rows = False
        try:
            self._open_database()
        except _CorruptionError:
            self._recreate_database()

    def get(self, series: str) -> dict[str, Entry]:
        """Return the valid entries of `series`, by key."""
        encoded_series = os.fsencode(series)
        with self._translate_errors():
            rows = self._database.execute(_SELECT_SERIES, (encoded_series,)).fetchall()
        entries = {
            key: Entry(fingerprints, value)
            for key, fingerprints, value, checksum in rows
            if fingerprints
            and value
            and checksum == _compute_checksum(encoded_series, key, fingerprints, value)
        }
        if len(entries) < len(rows) and not self._has_logged_corrupt_rows:
            self._has_logged_corrupt_rows = True
            log.warning("%s: the cache has damaged rows, which are being rebuilt", self._path)
        return entries

    def put(
        self, entries: Iterable[tuple[str, str, Entry]], outdated_series: Iterable[str] = ()
    ) -> None:
        """Delete `outdated_series` and save (series, key, entry) triples, in one transaction."""
        deletions = [(os.fsencode(series),) for series in outdated_series]
        rows = [(os.fsencode(series), key, *entry) for series, key, entry in entries]
        insertions = [(*row, _compute_checksum(*row)) for row in rows]
        with self._translate_errors(), self._database:
            self._database.executemany("DELETE FROM results WHERE series = ?", deletions)
            self._database.executemany("REPLACE INTO results VALUES (?, ?, ?, ?, ?)", insertions)

    def close(self) -> None:
        if hasattr(self, "_database"):
            self._database.close()

    def _open_database(self) -> None:
        """Connect, create the table if it is missing, and verify the file's integrity."""
        with self._translate_errors():
            self._database = database = sqlite3.connect(self._path)
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
            version = database.execute("PRAGMA user_version").fetchone()[0]
            if version > _FORMAT_VERSION:
                raise InputError(
                    f"{self._path}: has format {version}; upgrade panocli or delete it"
                )
            if not version and database.execute(_SELECT_OTHER_TABLES).fetchone():
                raise InputError(
                    f"{self._path}: is not panocli's cache; choose another work directory"
                )
            database.executescript(_SCHEMA)
            # Raises if a column is missing.
            database.execute("SELECT series, key, stamps, value, checksum FROM results LIMIT 1")
            if database.execute("PRAGMA integrity_check(1)").fetchone()[0] != "ok":
                raise _CorruptionError

    def _recreate_database(self) -> None:
        log.warning("%s: the cache is damaged, and is being rebuilt", self._path)
        self.close()
        for suffix in ("", "-wal"):
            Path(f"{self._path}{suffix}").unlink(missing_ok=True)
        self._open_database()

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Convert SQLite's errors to `_CorruptionError` or `PanocliError`."""
        try:
            yield
        except (sqlite3.DatabaseError, UnicodeError) as error:
            primary_code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
            if primary_code in _CORRUPTION_CODES:
                message = f"{self._path}: is damaged; run again to rebuild it"
                raise _CorruptionError(message) from None
            raise PanocliError(f"{self._path}: cannot be used: {error}") from None


def _compute_checksum(series: bytes, key: str, fingerprints: bytes, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(series + key.encode() + fingerprints))
