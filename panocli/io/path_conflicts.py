"""Check, before any work, that a command's outputs are writable and overwrite no user data."""

import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Hashable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from panocli.errors import InputError
from panocli.io.file_types import DRAWING_SIGNATURE, is_generated_drawing, is_image_name
from panocli.io.files import (
    StrPath,
    check_descriptor,
    get_file_id,
    is_special_file,
    is_stream,
    remove_partial_files,
)

_SIGNATURE_SEARCH_BYTES = 4096


class ImplicitOutput(NamedTuple):
    """An output that the user did not name, so it may replace only a file that panocli wrote."""

    path: Path
    signature: bytes  # a regular expression that matches near the start of such a file
    signature_path: Path | None = None  # the file that holds the signature; defaults to `path`

    def is_user_file(self) -> bool:
        """Test whether `path` is a non-empty file that lacks the signature."""
        if not self.path.is_file() or not self.path.stat().st_size:
            return False
        with suppress(OSError), (self.signature_path or self.path).open("rb") as file:
            return not re.search(self.signature, file.read(_SIGNATURE_SEARCH_BYTES))
        return True


Output = StrPath | ImplicitOutput | None


def create_drawing_output(path: Path) -> ImplicitOutput:
    """Return an output that may replace only a PNG that panocli wrote."""
    return ImplicitOutput(path, DRAWING_SIGNATURE)


def check_path_conflicts(
    inputs: Iterable[StrPath | None], outputs: Iterable[Output], *, dry_run: bool = False
) -> None:
    """Raise `InputError` if an output is an input, another output or a user file, by any name.

    Unless `dry_run`, also create the directories of `outputs` and check that they are writable.
    """
    outputs = list(outputs)
    replaced_files, appended_files = _index_outputs(outputs)
    output_files = replaced_files | appended_files
    for input_path in filter(None, inputs):
        if path := output_files.get(get_file_id(input_path)):
            alias = _format_alias(input_path, path)
            raise InputError(f"{path}: is also an input{alias}; write to another file")
    for output in outputs:
        _check_not_user_file(output)
    if not dry_run:
        ensure_writable(replaced_files.values())


def ensure_writable(paths: Iterable[Path]) -> None:
    """Create the directories of `paths`, and raise `InputError` if a file cannot be written."""
    paths_by_directory = defaultdict[Path, list[Path]](list)
    for path in paths:
        paths_by_directory[Path(os.path.realpath(path)).parent].append(path)
    for directory, file_paths in paths_by_directory.items():
        try:
            directory.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=directory).close()
        except OSError as error:
            raise InputError(f"{file_paths[0]}: cannot be written: {error.strerror}") from None
        remove_partial_files(directory, (path.name for path in file_paths))
    # One output may have just been created as the directory of another.
    for file_paths in paths_by_directory.values():
        for path in file_paths:
            _check_not_directory(path)


def _get_output_path(output: Output) -> Path | None:
    """Return the path of `output`, or None if it is unset or standard output."""
    path = output.path if isinstance(output, ImplicitOutput) else output
    return None if path is None or is_stream(path) else Path(path)


def _index_outputs(outputs: Iterable[Output]) -> tuple[dict[Hashable, Path], dict[Hashable, Path]]:
    """Return the files that `outputs` replace and those that they append to, by file ID.

    Raise `InputError` if two outputs are one file, unless both append, as after `2>&1`.
    """
    replaced_files: dict[Hashable, Path] = {}
    appended_files: dict[Hashable, Path] = {}
    for path in filter(None, map(_get_output_path, outputs)):
        _check_not_directory(path)
        if is_special_file(path):
            check_descriptor(path)
            if path.is_file():
                appended_files[get_file_id(path)] = path
        elif (other_path := replaced_files.setdefault(get_file_id(path), path)) is not path:
            raise InputError(f"{path}: is also another output{_format_alias(other_path, path)}")
    for file_id, path in appended_files.items():
        if replaced_path := replaced_files.get(file_id):
            raise InputError(f"{path}: is also another output{_format_alias(replaced_path, path)}")
    return replaced_files, appended_files


def _check_not_directory(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path}: cannot be written: it is a directory")


def _check_not_user_file(output: Output) -> None:
    """Raise `InputError` if `output` would replace a user's image, or implicitly any user file."""
    path = _get_output_path(output)
    if path is None or not path.is_file() or is_special_file(path):
        return
    if isinstance(output, ImplicitOutput) and output.is_user_file():
        raise InputError(
            f"{path}: would be replaced, but panocli did not write it; write to another file"
        )
    names = f"{path}", os.path.realpath(path)
    if any(map(is_image_name, names)) and not any(map(is_generated_drawing, names)):
        raise InputError(f"{path}: is an image that panocli did not draw; write to another file")


def _format_alias(other_path: StrPath, path: Path) -> str:
    """Return the clause that names `other_path` in a message, if it differs from `path`."""
    if Path(other_path) == path:
        return ""
    return f", {'standard input' if is_stream(other_path) else other_path}"
