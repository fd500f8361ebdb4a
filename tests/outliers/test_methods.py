"""Test that a fusion model is applied only to the features that it was fitted on."""

import shutil

import pytest

from panocli import InputError, cluster, find_extras, load_config, measure, run_all
from panocli.cues import palette
from panocli.cues.settings import MODEL_DIRECTORY
from tests.helpers import load_sample_series


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["cues=colour", "colour.chroma_bins=16"], "colour.chroma_bins = 256, not 16"),
        (["refine=keypoints", "keypoints.points=50"], "keypoints.points = 3000, not 50"),
    ],
)
def test_run_all_rejects_other_cue_settings_and_names_remedy(data, overrides, message):
    with pytest.raises(InputError, match=f"(?s){message}.*panocli calibrate"):
        run_all(data, config=load_config(None, overrides))


def test_load_method_identifies_network_by_file_content(tmp_path):
    config = load_config(
        None, {"scene.weights": shutil.copy(MODEL_DIRECTORY / "scene.onnx", tmp_path)}
    )
    assert not find_extras(load_sample_series(7), config=config).extra.any()
    with (tmp_path / "scene.onnx").open("ab") as file:
        file.write(b"\x32\x01x")  # ONNX's doc string
    with pytest.raises(InputError, match=r"fitted with scene\.weights"):
        find_extras(load_sample_series(7), config=config)


def test_load_method_rejects_other_cue_version(monkeypatch):
    monkeypatch.setattr(palette.CUE, "version", 7)
    with pytest.raises(InputError, match="version 1 of the cue palette, not 7"):
        find_extras(load_sample_series(7))


def test_cluster_checks_settings_stored_with_matrix(data, tmp_path):
    config = load_config("contest-2011", ["colour.bands=1"])
    measure("colour", data, tmp_path / "h.npy", config=config)
    with pytest.raises(InputError, match=r"colour\.bands = 4, not 1"):
        cluster([tmp_path / "h.npy"])
    assert len(cluster([tmp_path / "h.npy"], config="contest-2011").verdicts) == 15
