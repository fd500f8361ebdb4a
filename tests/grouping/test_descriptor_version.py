"""Test that the cache key of `group` changes whenever its descriptors or pair features do."""

import shutil

import numpy as np
import pytest

from panocli.grouping import runner
from panocli.grouping.worker import compare_descriptors, describe_image
from panocli.images.exif import CaptureMetadata
from tests.grouping.scenes import change_exposure, cut_grid_views

# By `DESCRIPTOR_VERSION`. Add an entry for a new version; never edit an existing one.
EXPECTED_FINGERPRINTS = {
    1: [
        159887.0, -0.995, 159887.0, -0.222, 220.0, 0.928, 0.398, 0.603, 0.985, 0.0, 0.6, -0.0,
        -0.001, 229.0, 212.0, 0.654, 0.14, 15.461, 11.973, 5.984, 7.288, 3.062, 0.001, 12.946,
        13.033, 20.192, 11.608, 10.24, 0.234, 0.546, 476.0, 0.954, 0.395, 0.742, 0.985, 0.0, 0.599,
        0.001, 0.002, 502.0, 458.0, 0.654, 0.14, 15.461, 11.973, 5.984, 7.288, 3.062, 0.001, 12.946,
        13.033, 20.192, 11.608, 10.24, 0.234, 0.546,
    ],
}  # fmt: skip


def compute_fingerprint():
    """Summarize two overlapping images, one of them dark enough to be tone-mapped."""
    left_image, right_image = cut_grid_views("coffee")[:2]
    images = left_image, change_exposure(right_image, -5)
    records, descriptors = zip(
        *(describe_image(image, CaptureMetadata()) for image in images), strict=True
    )
    fingerprint = []
    for record, descriptor in zip(records, descriptors, strict=True):
        retrieval_vector = np.frombuffer(record.retrieval_vector, "<f2").astype(float)
        projection = np.cos(np.arange(len(retrieval_vector)) ** 2)
        fingerprint += [len(descriptor), retrieval_vector @ projection]
    for use_all_keypoints in (False, True):
        [features] = compare_descriptors(descriptors[0], descriptors[1:], use_all_keypoints)
        fingerprint += features.tolist()
    return np.round(fingerprint, 3).tolist()


def test_descriptor_version_changes_with_the_descriptors():
    fingerprint = compute_fingerprint()
    expected_fingerprint = EXPECTED_FINGERPRINTS.get(runner.DESCRIPTOR_VERSION)
    # The tolerance allows for rounding differences between CPUs.
    assert fingerprint == pytest.approx(expected_fingerprint, rel=0.02, abs=0.01), (
        f"increment DESCRIPTOR_VERSION, and add {fingerprint} to EXPECTED_FINGERPRINTS"
    )


def test_descriptor_key_depends_on_version_and_models(tmp_path, monkeypatch):
    compute_key = runner.compute_descriptor_key.__wrapped__
    keys = [compute_key()]
    monkeypatch.setattr(runner, "DESCRIPTOR_VERSION", 0)
    keys.append(compute_key())
    model_directory = shutil.copytree(runner.MODEL_DIRECTORY, tmp_path / "models")
    monkeypatch.setattr(runner, "MODEL_DIRECTORY", model_directory)
    for name in ("scene.onnx", "gap.zip", "content.onnx"):
        (model_directory / name).write_bytes(b"retrained")
        keys.append(compute_key())
    assert len(set(keys)) == 5
