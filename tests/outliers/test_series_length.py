"""Test that no entry point labels a series that is shorter than `least_panorama`."""

import shutil

import numpy as np
import pytest

from panocli import (
    InputError,
    calibrate,
    cluster,
    explain,
    find_extras,
    load_config,
    measure,
    run_all,
)
from tests.helpers import SAMPLE_DIRECTORY, load_sample_series

CONFIG = load_config(None, ["cues=colour", "refine=", "least_panorama=6"])
MESSAGE = "least_panorama = 6 exceeds its 5 images"


def test_run_all_and_cluster_skip_only_series_below_min_panorama_size(data, tmp_path):
    shutil.copy(SAMPLE_DIRECTORY / "7_1.jpg", data / "3_6.jpg")
    result = run_all(data, config=CONFIG, work=tmp_path / "work", jobs=1)
    assert [row.extra is None for row in result.verdicts] == [True] * 10 + [False] * 6
    assert [MESSAGE in problem for problem in result.problems] == [True, True]
    measure("colour", data, tmp_path / "hist.npy", config=CONFIG, jobs=1)
    for path in (tmp_path / "hist.npy", tmp_path / "work/hist.npy"):
        cluster_result = cluster(path, config=CONFIG)
        assert cluster_result.verdicts == result.verdicts
        assert cluster_result.problems == result.problems


def test_cluster_skips_short_series_of_plain_distances(tmp_path):
    np.save(tmp_path / "distances.npy", np.ones((1, 5, 5)))
    [problem] = cluster(tmp_path / "distances.npy", config=CONFIG).problems
    assert MESSAGE in problem


def test_find_extras_and_explain_reject_short_series():
    with pytest.raises(InputError, match=MESSAGE):
        find_extras(load_sample_series(1), config=CONFIG)
    with pytest.raises(InputError, match=MESSAGE):
        explain(SAMPLE_DIRECTORY, 1, config=CONFIG)


def test_calibrate_skips_short_series(tmp_path, caplog):
    with pytest.raises(InputError, match="there are 0"):
        calibrate(
            SAMPLE_DIRECTORY,
            SAMPLE_DIRECTORY / "truth.txt",
            tmp_path / "my.yaml",
            config=CONFIG,
            series="1",
            jobs=1,
        )
    assert MESSAGE in caplog.text
