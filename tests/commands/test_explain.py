import shutil

import numpy as np
import pytest
from PIL import Image

from panocli import InputError, explain, run_all
from tests.helpers import SAMPLE_DIRECTORY, read_rows, run_panocli


def test_explain_prints_the_labels_of_run_all(sample_answers):
    lines = run_panocli("explain", SAMPLE_DIRECTORY, "02").stdout.splitlines()
    for line, row in zip(lines, read_rows(sample_answers)[5:10], strict=True):
        label = "Extra" if row["extra"] == "1" else "Member"
        assert line.startswith(f"{row['image']}: {label}: ")


@pytest.mark.parametrize("empty_file_count", [1, 3])
def test_explain_draws_special_names_and_unreadable_files(tmp_path, empty_file_count):
    (directory := tmp_path / "t").mkdir()
    for number, name in enumerate(["$x^$.jpg", "\udcff.jpg", "街.jpg"], 1):
        shutil.copy(SAMPLE_DIRECTORY / f"7_{number}.jpg", directory / name)
    for path in list(directory.iterdir())[:empty_file_count]:
        path.write_bytes(b"")
    explanations = explain(tmp_path, "t", directory / "why.png").values()
    assert sum("unreadable: empty file" in text for text in explanations) == empty_file_count
    assert np.asarray(Image.open(directory / "why.png")).std() > 5
    assert len(run_all(tmp_path, jobs=1).verdicts) == 3, "the drawing must not become an input"


def test_explain_does_not_overwrite_a_user_image(data):
    Image.open(data / "1_1.jpg").save(data.parent / "user.png")
    with pytest.raises(InputError, match="did not draw"):
        explain(data, 1, data.parent / "user.png")


def test_explain_rejects_an_unknown_series(data):
    with pytest.raises(InputError, match="no unique series named 77"):
        explain(data, 77)


def test_explain_reports_no_match_between_the_ends_of_a_panorama():
    explanations = explain(SAMPLE_DIRECTORY, 9)  # 9_3, 9_5, 9_1 and 9_4 span about 180 degrees
    assert explanations["9_3.jpg"].startswith("Member: its right edge meets 9_5.jpg.")
    assert explanations["9_4.jpg"].startswith("Member: its left edge meets 9_1.jpg.")
