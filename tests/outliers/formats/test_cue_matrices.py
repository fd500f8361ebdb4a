import hashlib
import json
import shutil

import numpy as np
import pytest

from panocli import InputError, cluster
from tests.helpers import ROOT


@pytest.fixture
def matrix_path(tmp_path):
    for name in ("hist.npy", "hist.json"):
        shutil.copy(ROOT / "tests/outliers/formats/format_1" / name, tmp_path)
    return tmp_path / "hist.npy"


def update_sidecar(matrix_path, **changes):
    sidecar_path = matrix_path.with_suffix(".json")
    checksum = hashlib.sha256(matrix_path.read_bytes()).hexdigest()
    tree = json.loads(sidecar_path.read_text()) | {"sha256": checksum} | changes
    sidecar_path.write_text(json.dumps(tree))


def test_cluster_accepts_a_single_path(matrix_path):
    expected_rows = cluster([matrix_path]).verdicts
    assert cluster(matrix_path).verdicts == expected_rows
    assert cluster(str(matrix_path)).verdicts == expected_rows


@pytest.mark.parametrize("has_sidecar", [True, False])
@pytest.mark.parametrize(
    "header",
    [
        "{'descr': '<f4', 'fortran_order': False, 'shape': (1, 5, 5",
        "{'descr': '<f4', 'fortran_order': False, b'shape': (1, 5, 5)}",
        "{'descr': ',f4', 'fortran_order': False, 'shape': (1, 5, 5)}",
        "{'descr': '<f4', 'fortran_order': False, 'shape': (1, -5, 500)}",
        "{'descr': '<f4', 'fortran_order': False, 'shape': (100000000000000000000,)}",
        "{[]: 0}",
    ],
)
def test_cluster_rejects_a_damaged_npy_header(matrix_path, header, has_sidecar):
    matrix_path.write_bytes(b"\x93NUMPY\x01\x00\x76\x00" + header.encode().ljust(218))
    if has_sidecar:
        update_sidecar(matrix_path)
    else:
        matrix_path.with_suffix(".json").unlink()
    with pytest.raises(InputError, match=r"hist\.npy: is not a whole \.npy file"):
        cluster(matrix_path)


def test_cue_matrix_rejects_a_shape_that_contradicts_the_sidecar(matrix_path):
    np.save(matrix_path, np.load(matrix_path)[:, :2])
    update_sidecar(matrix_path)
    with pytest.raises(InputError, match=r"hist\.npy: has the shape .*panocli histdist"):
        cluster(matrix_path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"cue_version": 0}, "version 0 of the cue colour.*measure again: panocli histdist DATA"),
        ({"cue_version": 99}, "version 99 of the cue colour.*upgrade panocli"),
        ({"cue": "depth"}, "unknown cue depth; upgrade panocli"),
    ],
)
def test_cue_matrix_names_the_remedy_for_a_version_mismatch(matrix_path, changes, message):
    update_sidecar(matrix_path, **changes)
    with pytest.raises(InputError, match=message):
        cluster(matrix_path)
