"""Test the cache, the dry run and the deadline of `run_all`."""

import os
import shutil
import sqlite3
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path

import pytest

from panocli import load_config, measure, run_all
from panocli.cues import palette
from panocli.cues.settings import MODEL_DIRECTORY
from panocli.outliers import cache_keys, runner
from tests.helpers import SAMPLE_DIRECTORY


@pytest.fixture
def run_cached(data, tmp_path):
    """A function that calls `run_all` with config overrides, always in one work directory."""

    def run_with_overrides(*overrides, config=None, **options):
        config = load_config(config, overrides)
        return run_all(data, tmp_path / "a.csv", config=config, jobs=1, **options)

    return run_with_overrides


def get_measured_pair_counts(result):
    return result.summary["pairs_measured"]


def test_rerun_computes_nothing_and_writes_same_files(run_cached, tmp_path):
    first_result = run_cached()
    contents = {path: path.read_bytes() for path in (tmp_path / "a.work").glob("scene.*")}
    second_result = run_cached()
    assert second_result.summary["series_from_cache"] == 3
    assert second_result.verdicts == first_result.verdicts
    assert len(contents) == 3
    assert {path: path.read_bytes() for path in contents} == contents


def test_rerun_measures_only_pairs_of_new_images(run_cached, data):
    overrides = ["cues=scene,palette", "refine="]
    run_cached(*overrides)
    shutil.copy(SAMPLE_DIRECTORY / "7_1.jpg", data / "2_3.jpg")
    shutil.copy(SAMPLE_DIRECTORY / "7_2.jpg", data / "3_0.jpg")
    result = run_cached(*overrides)
    assert get_measured_pair_counts(result) == {"scene": 9, "palette": 9}
    assert result.verdicts == run_all(data, config=load_config(None, overrides), jobs=1).verdicts


def test_rerun_detects_change_that_keeps_size_and_mtime(run_cached, data):
    path = data / "1_1.jpg"
    run_cached()
    original_stat = path.stat()
    path.write_bytes(bytes(original_stat.st_size))
    os.utime(path, ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns))
    assert run_cached().verdicts[0].status.startswith("unreadable")


def test_rerun_with_other_confidence_threshold_measures_no_pair_twice(run_cached):
    pair_counts = [
        get_measured_pair_counts(run_cached(f"fitted.sure={threshold}"))
        for threshold in (0.999, 1, 0.9)
    ]
    assert sum(counts.get("overlap", 0) for counts in pair_counts) == 30
    assert "scene" not in pair_counts[1]
    assert not pair_counts[2]


def test_cue_key_changes_only_with_settings_weights_or_version_of_that_cue(
    data, tmp_path, monkeypatch
):
    def count_measured_pairs(cue_name, *overrides):
        config = load_config(None, overrides)
        result = measure(cue_name, data, tmp_path / "m.npy", config=config, jobs=1)
        return get_measured_pair_counts(result)

    weights_path = Path(shutil.copy(MODEL_DIRECTORY / "scene.onnx", tmp_path))
    assert count_measured_pairs("scene")
    assert count_measured_pairs("palette")
    assert not count_measured_pairs("scene", f"scene.weights={weights_path}")
    assert count_measured_pairs("scene", "scene.mirror=true") == {"scene": 30}
    assert not count_measured_pairs("palette", "scene.mirror=true")
    with weights_path.open("ab") as file:
        file.write(b"\x32\x01x")  # ONNX's doc string
    assert count_measured_pairs("scene", f"scene.weights={weights_path}") == {"scene": 30}
    original_key = cache_keys.compute_cue_key("palette", load_config())
    monkeypatch.setattr(palette.CUE, "version", 0)
    assert cache_keys.compute_cue_key("palette", load_config()) != original_key


def test_run_all_rejects_worker_with_other_code(run_cached, monkeypatch):
    monkeypatch.setattr(cache_keys, "compute_code_key", lambda: "other")
    with pytest.raises(ValueError, match="another version"):
        run_cached()


def overwrite_bytes(path, offset):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"garbage" * 600)


def zero_stored_values(path):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE results SET value = zeroblob(length(value))")


@pytest.mark.parametrize(
    "corrupt_file",
    [
        partial(overwrite_bytes, offset=0),
        partial(overwrite_bytes, offset=8192),
        lambda path: os.truncate(path, 5000),
        zero_stored_values,
    ],
    ids=["header", "page", "truncated", "values"],
)
def test_rerun_rebuilds_corrupt_cache(run_cached, tmp_path, caplog, corrupt_file):
    first_result = run_cached(config="fast")
    corrupt_file(tmp_path / "a.work" / "cache.sqlite")
    assert run_cached(config="fast").verdicts == first_result.verdicts
    assert "damaged" in caplog.text
    assert "rebuilt" in caplog.text


def test_dry_run_finds_unreadable_files_and_writes_nothing(run_cached, data, tmp_path):
    (data / "2_2.jpg").write_bytes(b"")
    result = run_cached(dry_run=True)
    assert result.problems == ["2_2.jpg: unreadable: empty file"]
    assert result.summary["expected_seconds"] > 0
    assert list(tmp_path.iterdir()) == [data]
    run_cached()
    assert run_cached(dry_run=True).summary["series_from_cache"] == 2


def test_deadline_that_is_met_changes_no_row(run_cached, data):
    result = run_cached(config="accurate", deadline="1h")
    assert result.verdicts == run_all(data, config="accurate").verdicts


def test_deadline_that_has_passed_still_gives_every_row(run_cached):
    result = run_cached(deadline="0s")
    assert len(result.problems) == 3
    assert [(row.extra, row.status) for row in result.verdicts] == [
        (None, "not judged: the deadline came first")
    ] * 15


def test_deadline_refines_least_certain_series_first_and_marks_others(run_cached, monkeypatch):
    unrefined_rows = run_cached("refine=").verdicts
    least_certain_name = min(
        "123", key=lambda name: sum(row.confidence for row in unrefined_rows if row.series == name)
    )
    run_chunks = runner.run_chunks

    def refine_only_first_series(process_series, tasks, *arguments):
        [spec] = process_series.args
        task_count = 3 if spec.max_depth == 0 else 1
        return run_chunks(process_series, islice(tasks, task_count), *arguments)

    monkeypatch.setattr(runner, "run_chunks", refine_only_first_series)
    result = run_cached("fitted.sure=1", "refine=palette", deadline="1h")
    assert result.problems == ["2 series were not refined"]
    for row in result.verdicts:
        assert row.status == ("ok" if row.series == least_certain_name else "unrefined")
    monkeypatch.undo()
    result = run_cached("fitted.sure=1", "refine=palette")
    assert get_measured_pair_counts(result) == {"palette": 20}


def test_rerun_applies_corrections(run_cached, tmp_path):
    first_row, *other_rows = run_cached().verdicts
    corrected_label = not first_row.extra
    (tmp_path / "corrections.csv").write_text(
        f"image,extra,status\n1_1.jpg,{int(corrected_label)},reviewed\n1_2.jpg,0,ok\n"
    )
    rows = run_cached(corrections=tmp_path / "corrections.csv").verdicts
    assert rows == [("1", "1_1.jpg", corrected_label, 1, "reviewed"), *other_rows]


def test_rerun_with_other_decoder_keeps_features_of_equal_pixels(run_cached, monkeypatch):
    first_result = run_cached()
    monkeypatch.setattr(cache_keys, "compute_preprocessing_key", lambda: "newer")
    second_result = run_cached()
    assert second_result.summary["series_from_cache"] == 0
    assert not get_measured_pair_counts(second_result)
    assert second_result.verdicts == first_result.verdicts
    assert run_cached().summary["series_from_cache"] == 3
