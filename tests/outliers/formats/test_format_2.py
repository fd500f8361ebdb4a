"""Test that files of release 0.2.0 still open. Never regenerate these fixtures.

The fusion has the key `long_series`. The config and summary have null `restore` and `fitted.sure`.
All were made from the sample.
"""

import shutil
from pathlib import Path

from panocli import load_config, run_all, write_report
from tests.helpers import SAMPLE_DIRECTORY, SAMPLE_OUTLIERS

FIXTURE_DIRECTORY = Path(__file__).with_name("format_2")


def test_null_settings_load_as_the_defaults():
    config = load_config(FIXTURE_DIRECTORY / "my.yaml")
    assert config.restore is True
    assert config.fitted.sure == load_config().fitted.sure
    assert config.all_cues == ("colour",)


def test_fusion_with_a_matrix_gives_true_labels():
    run = run_all(
        SAMPLE_DIRECTORY,
        config=FIXTURE_DIRECTORY / "my.yaml",
        matrix=FIXTURE_DIRECTORY / "gps.npy",
        jobs=1,
    )
    assert {row.image for row in run.verdicts if row.extra} == SAMPLE_OUTLIERS


def test_report_reads_the_settings_of_the_summary(tmp_path):
    shutil.copy(FIXTURE_DIRECTORY / "summary.json", tmp_path)
    answers_path = FIXTURE_DIRECTORY / "answers.csv"
    write_report(SAMPLE_DIRECTORY, answers_path, tmp_path / "report.html", work=tmp_path, jobs=1)
    assert ">default<" in (tmp_path / "report.html").read_text()
