"""Test that files of the first release still open. Never regenerate these fixtures."""

import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from panocli import cluster, load_config, run_all
from panocli.io.key_value_store import KeyValueStore
from panocli.outliers.formats.answers import read_answers
from panocli.outliers.methods import load_method
from panocli.outliers.model.protocol import fuse_cues
from tests.helpers import SAMPLE_OUTLIERS, load_sample_series

FIXTURE_DIRECTORY = Path(__file__).with_name("format_1")
TRUE_OUTLIERS = {name for name in SAMPLE_OUTLIERS if name.startswith(("1_", "2_", "3_"))}


def test_cluster_reproduces_the_stored_answers():
    matrix_paths = [FIXTURE_DIRECTORY / "hist.npy", FIXTURE_DIRECTORY / "feat.npy"]
    run = cluster(matrix_paths, config=FIXTURE_DIRECTORY / "config.yaml")
    assert run.verdicts == read_answers(FIXTURE_DIRECTORY / "answers.csv")


def test_stored_fusion_gives_the_expected_distances():
    overrides = {"cues": "colour", "fitted.model": FIXTURE_DIRECTORY / "fusion.json"}
    config = load_config("fast", overrides)
    distances = fuse_cues(load_method(config), {"colour": np.array([[0.6], [0.7]])})
    assert distances == pytest.approx([0.5, 1 / (1 + np.exp(-2))])


def test_stored_cache_opens_with_its_entries(tmp_path, caplog):
    cache_path = Path(shutil.copy(FIXTURE_DIRECTORY / "cache.sqlite", tmp_path))
    with closing(KeyValueStore(cache_path)) as store:
        entry_types = {key.split()[0] for key in store.get("1")}
    assert {"pictures", "colour", "keypoints"} <= entry_types
    assert not caplog.text


def assert_true_labels(rows):
    assert len(rows) == 15
    assert {row.image.replace(".png", ".jpg") for row in rows if row.extra} == TRUE_OUTLIERS
    assert {row.status for row in rows} == {"ok"}


@pytest.fixture
def data(tmp_path):
    """Return the input of `fitted/`: series 1 to 3 of the sample, with haze added to the last."""
    (tmp_path / "data").mkdir()
    for series_number in (1, 2, 3):
        for image_number, rgb in enumerate(load_sample_series(series_number), 1):
            image = rgb // 4 + 150 if series_number == 3 else rgb
            Image.fromarray(image).save(tmp_path / "data" / f"{series_number}_{image_number}.png")
    return tmp_path / "data"


@pytest.mark.parametrize(
    ("preset", "cues"), [("default", "scene palette overlap"), ("fast", "palette")]
)
def test_cluster_reproduces_the_stored_labels_of_the_fitted_method(preset, cues):
    matrix_paths = [FIXTURE_DIRECTORY / "fitted" / f"{cue}.npy" for cue in cues.split()]
    rows = cluster(matrix_paths, config=preset).verdicts
    expected_rows = read_answers(FIXTURE_DIRECTORY / "fitted" / f"{preset}.csv")
    assert [row._replace(confidence=None) for row in rows] == [
        row._replace(confidence=None) for row in expected_rows
    ]


def test_run_all_accepts_the_stored_config(data):
    assert_true_labels(run_all(data, config=FIXTURE_DIRECTORY / "fitted" / "default.yaml").verdicts)


def test_run_all_accepts_the_stored_custom_fusion(data):
    override_config = load_config(
        None, {"fitted.model": FIXTURE_DIRECTORY / "fitted" / "my.fusion.json"}
    )
    for config in (FIXTURE_DIRECTORY / "fitted" / "my.yaml", override_config):
        assert_true_labels(run_all(data, config=config).verdicts)
