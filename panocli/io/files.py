"""Read files and streams, and write them atomically."""

import fcntl
import os
import re
import shutil
import stat
import sys
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

lazy import psutil

from panocli.errors import InputError, PanocliError

STREAM = "-"  # the path of standard input or output
StrPath = str | os.PathLike[str]
_MAX_STEM_LENGTH = 50  # characters of up to four bytes, so that a partial file's name is valid
_DESCRIPTOR_DIRECTORY = "/proc/self/fd"
_DESCRIPTOR_LINK = re.compile(r"/proc/(?P<pid>\d+)(?:/task/\d+)?/fd/(?P<descriptor>\d+)")
_MAX_SYMLINK_DEPTH = 40  # Linux's limit
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")  # as the `surrogateescape` error handler decodes it


def is_stream(path: StrPath) -> bool:
    """Test whether `path` is `-`, which means standard input or output."""
    return os.fspath(path) == STREAM


def is_special_file(path: Path) -> bool:
    """Test whether `path` is a device, a pipe or a file descriptor such as `/dev/stdout`.

    These are appended to and never replaced, even if the descriptor refers to a regular file.
    """
    return (path.exists() and not path.is_file()) or _match_descriptor_link(path) is not None


def is_append_only(path: StrPath) -> bool:
    """Test whether the output `path` can be neither replaced nor read back."""
    return is_stream(path) or is_special_file(Path(path))


def _match_descriptor_link(path: StrPath) -> re.Match[str] | None:
    """Match the `/proc/PID/fd/N` link that `path` resolves through, as `/dev/stdout` does."""
    link = Path(path)
    for _ in range(_MAX_SYMLINK_DEPTH):
        link = link.parent.resolve() / link.name
        if (match := _DESCRIPTOR_LINK.fullmatch(f"{link}")) or not link.is_symlink():
            return match
        link = link.parent / link.readlink()
    return None


def _get_descriptor(path: StrPath) -> int | None:
    """Return the file descriptor of this process that `path` refers to, if any."""
    match = _match_descriptor_link(path)
    if match and match["pid"] == Path("/proc/self").resolve().name:
        return int(match["descriptor"])
    return None


def check_descriptor(path: StrPath) -> None:
    """Raise `InputError` if `path` refers to a file descriptor that is not open for writing."""
    if (descriptor := _get_descriptor(path)) is None:
        return
    with suppress(OSError, OverflowError):
        if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY:
            return
    raise InputError(f"{path}: cannot be written: descriptor {descriptor} is not open for writing")


def get_file_id(path: StrPath) -> Hashable:
    """Return a key that is equal for all names of one file, or None if it is not a regular file.

    The key of a missing file is its real path.
    """
    try:
        # Standard input may be redirected from the file that is written.
        metadata = os.stat(sys.stdin.fileno() if is_stream(path) else path)  # noqa: PTH116
    except OSError, ValueError, AttributeError:
        return None if is_stream(path) else os.path.realpath(path)
    return (metadata.st_dev, metadata.st_ino) if stat.S_ISREG(metadata.st_mode) else None


@contextmanager
def open_atomic(path: StrPath) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` on success; append if `path` is `-` or a special file."""
    # A broken pipe is not an error: a reader such as `head` exits once it has enough.
    if is_stream(path):
        with suppress(BrokenPipeError):
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        return
    is_special = is_special_file(Path(path))
    try:
        if is_special:
            with suppress(BrokenPipeError), _open_for_append(path) as file:
                yield file
        else:
            with _open_replacement(Path(path).resolve()) as file:
                yield file
    except OSError as error:
        raise PanocliError(f"{path}: cannot be written: {error.strerror}") from None


def _open_for_append(path: StrPath) -> BinaryIO:
    """Reuse an inherited descriptor, so that all writers of a redirection share one offset."""
    if (descriptor := _get_descriptor(path)) is None:
        return Path(path).open("ab")
    return os.fdopen(descriptor, "ab", closefd=False)


@contextmanager
def _open_replacement(path: Path) -> Iterator[BinaryIO]:
    """Yield a temporary file, then sync it and rename it to `path`, retaining the permissions."""
    partial_path = path.with_name(f".{path.name[:_MAX_STEM_LENGTH]}.{os.getpid()}.partial")
    try:
        unnamed_file = _open_unnamed_file(path.parent)
        with unnamed_file or partial_path.open("w+b") as file:
            yield file
            file.flush()
            descriptor = file.fileno()
            os.fsync(descriptor)
            if unnamed_file:
                partial_path.unlink(missing_ok=True)
                # Any `src_dir_fd` makes Python call linkat, which follows the symlink.
                link = f"{_DESCRIPTOR_DIRECTORY}/{descriptor}"
                os.link(link, partial_path, src_dir_fd=descriptor)
        if path.exists():
            shutil.copymode(path, partial_path)
        partial_path.replace(path)
    finally:
        partial_path.unlink(missing_ok=True)


def _open_unnamed_file(directory: Path) -> BinaryIO | None:
    """Open an `O_TMPFILE`, which the kernel deletes if its writer is killed.

    Return None where that is unsupported: outside Linux, and on network file systems.
    """
    if not hasattr(os, "O_TMPFILE") or not Path(_DESCRIPTOR_DIRECTORY).is_dir():
        return None
    try:
        return os.fdopen(os.open(directory, os.O_TMPFILE | os.O_RDWR, 0o666), "w+b")
    except OSError:
        return None


def remove_partial_files(directory: Path, file_names: Iterable[str]) -> None:
    """Delete the partial files that killed processes left in `directory` for `file_names`."""
    stems = {name[:_MAX_STEM_LENGTH] for name in file_names}
    for partial_path in directory.glob(".*.partial"):
        stem, _, pid = partial_path.stem[1:].rpartition(".")
        if stem in stems and pid.isdecimal() and not psutil.pid_exists(int(pid)):
            partial_path.unlink(missing_ok=True)


def write_bytes(path: StrPath, data: bytes) -> None:
    """Write `data` to `path` with `open_atomic`."""
    with open_atomic(path) as file:
        file.write(data)


def write_text(path: StrPath, text: str) -> None:
    """Write `text` as UTF-8, restoring the original bytes of file names that are not UTF-8."""
    write_bytes(path, text.encode("utf-8", "surrogateescape"))


def read_bytes(path: StrPath) -> bytes:
    """Read the file `path`, or standard input for `-`. Raise `InputError` on failure."""
    try:
        return sys.stdin.buffer.read() if is_stream(path) else Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None


def read_text(path: StrPath) -> str:
    """Read `path` with `read_bytes`, and decode it with `decode_utf8`."""
    return decode_utf8(read_bytes(path), path)


def decode_utf8(data: bytes, path: StrPath) -> str:
    """Decode `data`, which was read from `path`; drop a byte order mark, escape invalid bytes."""
    if b"\0" in data:
        raise InputError(f"{path}: is not UTF-8 text; save it as UTF-8 (not UTF-16 or a workbook)")
    return data.decode("utf-8-sig", "surrogateescape")


def is_undecodable(text: str) -> bool:
    """Test whether `text` contains escaped bytes that are not valid UTF-8."""
    return bool(_ESCAPED_BYTE.search(text))


def check_decodable(text: str, location: object) -> None:
    """Raise `InputError` at `location` if `text` is not UTF-8.

    Call this only for text that names no existing file, since a file name may hold any bytes.
    """
    if is_undecodable(text):
        masked_text = _ESCAPED_BYTE.sub("?", text)
        raise InputError(f"{location}: {masked_text} is not UTF-8; save the file as UTF-8")


Paths = StrPath | Sequence[StrPath]


def to_path_list(paths: Paths) -> list[StrPath]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)
