"""Read and write the matrix files of a cue.

`X.npy` holds the (series_count, max_length, max_length) distances. `X.evidence` holds the other
features of each pair, if the cue has any. The sidecar `X.json` names the images and holds the
checksums of both arrays.
"""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from pydantic import BaseModel

from panocli.cues.pairs import get_pair_indices
from panocli.cues.registry import CUES, load_cue
from panocli.errors import InputError
from panocli.io.files import StrPath, open_atomic, write_text
from panocli.io.path_conflicts import ImplicitOutput, Output
from panocli.io.versioned_json import read_versioned_json
from panocli.outliers.formats.user_matrices import get_max_series_length, read_array
from panocli.outliers.series import DecodeResult, Series
from panocli.status import parse_status

_FORMAT_VERSION = 1
_SIDECAR_SIGNATURE = rb'"format":\s*\d+,\s*"cue":'  # identifies a sidecar that panocli wrote
_DTYPE = "<f4"


def _get_sidecar_path(matrix_path: StrPath) -> Path:
    return Path(matrix_path).with_suffix(".json")


def _get_features_path(matrix_path: StrPath) -> Path:
    return Path(matrix_path).with_suffix(".evidence")


def get_work_matrix_path(work_directory: Path, cue_name: str) -> Path:
    return work_directory / f"{CUES[cue_name].matrix_stem}.npy"


def is_user_matrix(path: StrPath) -> bool:
    """Return whether `path` has neither a sidecar of panocli's nor a features file."""
    if not Path(path).name:  # such as `.`, which cannot take a suffix
        return False
    sidecar = ImplicitOutput(_get_sidecar_path(path), _SIDECAR_SIGNATURE)
    has_sidecar = _get_sidecar_path(path).is_file() and not sidecar.is_user_file()
    return not (has_sidecar or _get_features_path(path).exists())


def list_matrix_inputs(path: StrPath) -> list[StrPath]:
    """Return the files that opening the matrix `path` may read."""
    if not Path(path).name:
        return [path]
    return [path, _get_sidecar_path(path), _get_features_path(path)]


def list_matrix_outputs(path: StrPath, cue_name: str, *, is_explicit: bool = True) -> list[Output]:
    """Return the files that writing the matrix `path` creates.

    `is_explicit` states whether the user chose `path`, which may then replace any file.
    """
    if Path(path).suffix != ".npy":
        raise InputError(f"{path}: the name of a matrix file must end in .npy")
    sidecar_path = _get_sidecar_path(path)
    features_output = ImplicitOutput(_get_features_path(path), _SIDECAR_SIGNATURE, sidecar_path)
    return [
        path if is_explicit else ImplicitOutput(Path(path), _SIDECAR_SIGNATURE, sidecar_path),
        ImplicitOutput(sidecar_path, _SIDECAR_SIGNATURE),
        features_output if len(load_cue(cue_name).feature_names) > 1 else None,
    ]


def list_work_matrix_outputs(work_directory: Path | None, cue_names: Sequence[str]) -> list[Output]:
    """Return the matrix files that `run-all` writes in `work_directory`."""
    if work_directory is None:
        return []
    return [
        output
        for name in cue_names
        for output in list_matrix_outputs(
            get_work_matrix_path(work_directory, name), name, is_explicit=False
        )
    ]


def serialize_series_index(
    all_series: Sequence[Series], decode_results: Sequence[DecodeResult]
) -> str:
    """Return the JSON items of a sidecar's `series` array, which all cues of a run share."""
    return ",\n".join(map(_serialize_series, all_series, decode_results, strict=True))


def _serialize_series(series: Series, decode_result: DecodeResult) -> str:
    fields: dict[str, object] = {
        "name": series.name,
        "images": series.images,
        "status": decode_result.statuses,
        "pixels": decode_result.checksums,
        "missing": series.missing_numbers,
    }
    if not series.assume_majority:
        fields["majority"] = False
    if len(set(decode_result.view_indices)) < len(series.images):
        fields["views"] = decode_result.view_indices
    return json.dumps(fields)


@contextmanager
def open_matrix_writer(
    path: StrPath,
    cue_name: str,
    settings: dict[str, object],
    restore: bool,
    all_series: Sequence[Series],
    series_index_json: str,
) -> Iterator[Callable[[Series, np.ndarray | None], None]]:
    """Yield a function that appends one series to the matrix files at `path`.

    Call it for each of `all_series` in order, with the (pair_count, feature_count) pair features,
    or None if there are none. `series_index_json` comes from `serialize_series_index`.
    """
    cue = load_cue(cue_name)
    max_length = get_max_series_length(all_series)
    feature_count = len(cue.feature_names)
    empty_matrix = np.where(np.eye(max_length), 0, np.nan).astype(_DTYPE)
    with ExitStack() as stack:
        distances_file = stack.enter_context(open_atomic(path))
        _write_npy_header(distances_file, (len(all_series), max_length, max_length))
        features_file = None
        if feature_count > 1:
            features_file = stack.enter_context(open_atomic(_get_features_path(path)))
            pair_count = sum(series.pair_count for series in all_series)
            _write_npy_header(features_file, (pair_count, feature_count - 1))

        def write_series(series: Series, pair_features: np.ndarray | None) -> None:
            matrix = empty_matrix.copy()
            if pair_features is None:
                pair_features = np.full((series.pair_count, feature_count), np.nan, _DTYPE)
            else:
                first, second = get_pair_indices(len(series.images))
                matrix[first, second] = matrix[second, first] = pair_features[:, 0]
            distances_file.write(matrix.tobytes())
            if features_file is not None:
                features_file.write(pair_features[:, 1:].tobytes())

        yield write_series
        header = {
            "format": _FORMAT_VERSION,
            "cue": cue_name,
            "cue_version": cue.version,
            "settings": settings,
            "restore": restore,
            "evidence": cue.feature_names,
            "sha256": _compute_checksum(distances_file),
        }
        if features_file is not None:
            header["evidence_sha256"] = _compute_checksum(features_file)
        # The sidecar marks the arrays as panocli's, so it is written before they are renamed.
        sidecar_text = f'{json.dumps(header)[:-1]}, "series": [\n{series_index_json}\n]}}\n'
        write_text(_get_sidecar_path(path), sidecar_text)


def _write_npy_header(file: BinaryIO, shape: tuple[int, ...]) -> None:
    header = {"descr": _DTYPE, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)


def _compute_checksum(file: Any) -> str:
    file.seek(0)
    return hashlib.file_digest(file, "sha256").hexdigest()


class _StoredSeries(BaseModel):
    name: Any  # pydantic's `str` rejects names that are not UTF-8
    images: list[Any]
    status: list[Any]
    pixels: list[int]  # checksums
    missing: list[int]
    views: list[int] | None = None
    majority: bool = True


class _StoredSidecar(BaseModel):
    """The sidecar's schema. The field names are its JSON keys."""

    cue: str
    cue_version: int
    settings: dict[str, object]
    sha256: str
    evidence_sha256: str | None = None
    series: list[_StoredSeries]


class _MatrixRow(NamedTuple):
    """One series of a matrix file."""

    series: Series
    decode_result: DecodeResult
    series_index: int  # into the distances array
    pair_offset: int  # of its first pair in the features array


def _index_rows_by_name(stored_series: list[_StoredSeries]) -> dict[str, _MatrixRow]:
    rows = {}
    pair_offset = 0
    for index, stored in enumerate(stored_series):
        images = tuple(stored.images)
        series = Series(stored.name, images, (), tuple(stored.missing), stored.majority)
        views = stored.views or list(range(len(images)))
        decode_result = DecodeResult([*map(parse_status, stored.status)], stored.pixels, views)
        rows[series.name] = _MatrixRow(series, decode_result, index, pair_offset)
        pair_offset += series.pair_count
    return rows


class CueMatrix:
    """The matrix files of one cue, validated and memory-mapped. `rows` is keyed by series name."""

    def __init__(self, path: StrPath) -> None:
        self.path = path
        sidecar = self._read_sidecar()
        self.cue_name = sidecar.cue
        self.settings = sidecar.settings
        self.rows = _index_rows_by_name(sidecar.series)
        self._check_cue_version(sidecar.cue_version)
        all_series = [row.series for row in self.rows.values()]
        max_length = get_max_series_length(all_series)
        self._distances = self._open_array(
            Path(path), sidecar.sha256, (len(all_series), max_length, max_length)
        )
        self._other_features = None
        if column_count := len(load_cue(self.cue_name).feature_names) - 1:
            pair_count = sum(series.pair_count for series in all_series)
            self._other_features = self._open_array(
                _get_features_path(path), sidecar.evidence_sha256, (pair_count, column_count)
            )

    def read_pair_features(self, series_name: str) -> np.ndarray:
        """Return the (pair_count, feature_count) features of a series; column 0 is the distance."""
        series, _, series_index, pair_offset = self.rows[series_name]
        distances = self._distances[series_index][get_pair_indices(len(series.images))][:, None]
        if self._other_features is None:
            return distances
        other_features = self._other_features[pair_offset : pair_offset + series.pair_count]
        return np.concatenate([distances, other_features], axis=1)

    def _read_sidecar(self) -> _StoredSidecar:
        if not Path(self.path).is_file():
            raise InputError(f"{self.path}: no such file")
        sidecar_path = _get_sidecar_path(self.path)
        if not sidecar_path.is_file():
            raise InputError(
                f"{self.path}: needs {sidecar_path.name} beside it, which names its images"
            )
        error_message = "is damaged, or was not written by panocli"
        return read_versioned_json(sidecar_path, _StoredSidecar, _FORMAT_VERSION, error_message)

    def _check_cue_version(self, version: int) -> None:
        if self.cue_name not in CUES:
            raise InputError(f"{self.path}: has the unknown cue {self.cue_name}; upgrade panocli")
        if version != (current_version := load_cue(self.cue_name).version):
            command = f"panocli {CUES[self.cue_name].command} DATA --out {self.path}"
            remedy = "upgrade panocli" if version > current_version else f"measure again: {command}"
            raise InputError(
                f"{self.path}: has version {version} of the cue {self.cue_name}, "
                f"but this release uses version {current_version}; {remedy}"
            )

    def _open_array(
        self, path: Path, expected_checksum: str | None, expected_shape: tuple[int, ...]
    ) -> np.ndarray:
        if not path.is_file():
            raise InputError(f"{self.path}: needs {path.name} beside it")
        remedy = f"write it again with `panocli {CUES[self.cue_name].command}`"
        with path.open("rb") as file:
            if _compute_checksum(file) != expected_checksum:
                raise InputError(f"{path}: does not match the checksum in its JSON file; {remedy}")
        if (array := read_array(path)).shape != expected_shape:
            raise InputError(
                f"{path}: has the shape {array.shape}, but the series in its JSON file need "
                f"{expected_shape}; {remedy}"
            )
        return array
