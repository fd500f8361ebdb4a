"""Test `run-all`, the cue commands and `cluster` from end to end."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from panocli import InputError, cluster, load_config, measure, run_all
from panocli.cli.main import cli
from panocli.cues.registry import CUES
from tests.helpers import (
    SAMPLE_DIRECTORY,
    SAMPLE_OUTLIERS,
    copy_sample_series,
    read_rows,
    run_panocli,
)


def list_outliers(rows):
    return [row["image"] for row in rows if row["extra"] == "1"]


def test_run_all_labels_sample_correctly(sample_answers):
    rows = read_rows(sample_answers)
    assert sample_answers.read_text().startswith("series,image,extra,confidence,status\n1,1_1.jpg,")
    assert [row["series"] for row in rows[::5]] == [f"{number}" for number in range(1, 13)]
    assert len(set(list_outliers(rows)) ^ SAMPLE_OUTLIERS) <= 1
    evaluation = run_panocli("evaluate", sample_answers, SAMPLE_DIRECTORY / "truth.txt")
    assert "accuracy by picture" in evaluation.stdout
    summary = json.loads((sample_answers.with_suffix(".work") / "summary.json").read_text())
    assert summary["finished"]
    assert summary["counts"]["pictures"] == 60
    assert not summary["warnings"]


@pytest.mark.parametrize("preset", ["default", "contest-2011", "all-cues"])
def test_cue_commands_and_cluster_give_same_bytes_as_run_all(tmp_path, preset):
    data = copy_sample_series(tmp_path / "data", 4)
    (data / "2_2.jpg").write_bytes(b"")
    (data / "3_3.jpg").unlink()
    shutil.copy(data / "1_1.jpg", data / "9_1.jpg")
    shutil.copy(data / "1_1.jpg", data / "4_6.jpg")
    options = {"cwd": tmp_path, "exit_code": 3}
    run_panocli("run-all", data, "--out", "a.csv", "--config", preset, "--jobs", 2, **options)
    cues = [CUES[cue_name] for cue_name in load_config(preset).all_cues]
    for cue in cues:
        run_panocli(cue.command, data, "--out", f"{cue.matrix_stem}.npy", "--jobs", 1, **options)
    for directory in ("", "a.work/"):
        matrix_paths = [f"{directory}{cue.matrix_stem}.npy" for cue in reversed(cues)]
        process = run_panocli("cluster", *matrix_paths, "--out", "-", "--config", preset, **options)
        assert process.stdout == (tmp_path / "a.csv").read_text()


def test_measure_writes_plain_matrix_and_json_index(data, tmp_path):
    (data / "1_2.jpg").write_bytes(b"")
    (data / "2_5.jpg").unlink()
    measure("colour", data, tmp_path / "hist.npy", jobs=1)
    matrix = np.load(tmp_path / "hist.npy")
    index = json.loads((tmp_path / "hist.json").read_text())
    assert matrix.dtype == np.float32
    assert matrix.shape == (3, 5, 5)
    assert np.array_equal(matrix, matrix.transpose(0, 2, 1), equal_nan=True)
    assert not matrix.diagonal(0, 1, 2).any()
    assert np.isnan(matrix).sum((1, 2)).tolist() == [8, 8, 0]
    assert np.isnan(matrix[0, 0, 1])
    assert index["series"][0]["status"][:2] == ["ok", "unreadable: empty file"]


def test_cluster_rejects_incompatible_matrices(data, tmp_path):
    colour_path = tmp_path / "hist.npy"
    palette_path = tmp_path / "other.npy"
    measure("colour", data, colour_path, jobs=1)
    measure("palette", data, palette_path, series="1-2", jobs=1)
    with pytest.raises(InputError, match="only one has series 3"):
        cluster([colour_path, palette_path])
    shutil.copy(SAMPLE_DIRECTORY / "7_1.jpg", data / "1_1.jpg")
    measure("palette", data, palette_path, jobs=1)
    with pytest.raises(InputError, match=r"1_1\.jpg has different pixels"):
        cluster([colour_path, palette_path])
    with pytest.raises(InputError, match="both hold the cue"):
        cluster([colour_path, colour_path])
    np.save(colour_path, np.load(colour_path) / 2)
    with pytest.raises(InputError, match="checksum"):
        cluster([colour_path])


def test_cluster_names_command_that_measures_skipped_pair(data, tmp_path):
    run_all(data, work=tmp_path, config=load_config(None, ["fitted.sure=0"]), jobs=1)
    with pytest.raises(InputError, match="panocli palettedist"):
        cluster(sorted(tmp_path.glob("*.npy")), config=load_config(None, ["fitted.sure=1"]))


def test_merge_of_series_ranges_equals_full_run(sample_answers, tmp_path):
    for output_name, series_range in (("a.csv", "7-12"), ("b.csv", "1-6")):
        arguments = "--series", series_range, "--out", output_name, "--jobs", 1
        run_panocli("run-all", SAMPLE_DIRECTORY, *arguments, cwd=tmp_path)
    process = run_panocli("merge", "a.csv", "b.csv", "--out", "-", cwd=tmp_path)
    assert process.stdout == sample_answers.read_text()
    assert (
        "series 1-6"
        in run_panocli("merge", "a.csv", "--out", "-", exit_code=3, cwd=tmp_path).stderr
    )


def test_run_all_reads_paths_from_stdin_and_prints_list(sample_answers, tmp_path):
    paths = "".join(f"{path}\n" for path in SAMPLE_DIRECTORY.iterdir())
    process = run_panocli(
        "run-all", "-", "--out", "-", "--format", "list", "-q", input=paths, cwd=tmp_path
    )
    assert process.stdout.split() == list_outliers(read_rows(sample_answers))
    assert not process.stderr
    assert not list(tmp_path.iterdir())


def test_run_all_handles_special_characters_in_c_locale(sample_answers, tmp_path):
    names = ["=cmd(), é.JPG", "a b;c.jpeg", "x.png", "Улица.jpg", os.fsdecode(b"\xff\xfe.jpg")]
    directory = tmp_path / "data" / os.fsdecode(b"-caf\xe9")
    directory.mkdir(parents=True)
    for number, name in enumerate(names, 1):
        shutil.copy(SAMPLE_DIRECTORY / f"1_{number}.jpg", directory / name)
    output_path = directory / "a.csv"
    options = {"env": {"LC_ALL": "C"}, "stdin": subprocess.DEVNULL}
    run_panocli("run-all", directory.parent, "--out", output_path, **options)
    assert [(row["image"], row["extra"], row["confidence"]) for row in read_rows(output_path)] == [
        (f"'{directory.name}/{name}", expected["extra"], expected["confidence"])
        for name, expected in zip(names, read_rows(sample_answers), strict=False)
    ]
    metrics = json.loads(run_panocli("evaluate", output_path, output_path, "--json").stdout)
    assert metrics["pictures"] == 5


def test_run_all_marks_unreadable_files_and_short_series_and_labels_others(data):
    (data / "1_2.jpg").write_bytes((data / "1_2.jpg").read_bytes()[:4000])
    (data / "2_3.jpg").unlink()
    shutil.copy(data / "1_1.jpg", data / "4_1.jpg")
    process = run_panocli("run-all", data, "--out", "-", "--quiet", exit_code=3)
    rows = {row["image"]: row for row in read_rows(process.stdout)}
    assert [image for image, row in rows.items() if not row["extra"]] == ["1_2.jpg", "4_1.jpg"]
    assert "truncated" in rows["1_2.jpg"]["status"]
    assert "3 to 100" in rows["4_1.jpg"]["status"]
    assert rows["2_1.jpg"]["status"] == "gap: no picture 3"
    problem_subjects = [line.split(":")[0] for line in process.stderr.splitlines()]
    assert problem_subjects == ["1_2.jpg", "series 2", "series 4"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "a.csv", "--set", "timeot=1"], "nearest is timeout"),
        (["--out", "data/1_1.jpg"], "is also an input"),
        (["--out", "."], "it is a directory"),
        (["--out", "data/1_1.jpg/a.csv"], "cannot be written"),
        (["--out", "a.csv", "--summary", "a.csv"], "also"),
    ],
)
def test_run_all_rejects_invalid_options_before_writing(data, tmp_path, arguments, message):
    assert message in run_panocli("run-all", data, *arguments, exit_code=2, cwd=tmp_path).stderr
    assert list(tmp_path.iterdir()) == [data]


def test_run_all_logs_low_confidence_warning_last(tmp_path):
    for series_number in range(1, 13):
        for image_number, source_series in enumerate((6, 7, 4, 11, 8), 1):
            shutil.copy(
                SAMPLE_DIRECTORY / f"{source_series}_{series_number % 2 * 4 + 1}.jpg",
                tmp_path / f"{series_number}_{image_number}.jpg",
            )
    assert "calibrate" in run_panocli("run-all", tmp_path, "--out", "-").stderr.splitlines()[-1]


@pytest.mark.parametrize("command_name", sorted(cli.commands))
def test_help_has_example(command_name):
    _, _, examples = run_panocli(command_name, "--help").stdout.partition("Example")
    assert f"  panocli {command_name} " in examples


def test_version_does_not_import_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "panocli", "--version"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "version" in process.stdout
    assert "numpy" not in process.stderr


def test_shell_completion_completes_command_name():
    environment = {
        "_PANOCLI_COMPLETE": "bash_complete",
        "COMP_WORDS": "panocli ru",
        "COMP_CWORD": "1",
    }
    assert run_panocli(env=environment).stdout == "plain,run-all\n"
