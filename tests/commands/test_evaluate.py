import shutil

import pytest

from panocli import InputError, evaluate
from tests.helpers import SAMPLE_DIRECTORY, SAMPLE_OUTLIERS

TRUTH_PATH = SAMPLE_DIRECTORY / "truth.txt"
IMAGE_NAMES = [path.name for path in SAMPLE_DIRECTORY.glob("*.jpg")]


@pytest.fixture
def submission_path(tmp_path):
    """Return an outlier list for the sample, with one false positive and one false negative."""
    member_name = min(set(IMAGE_NAMES) - SAMPLE_OUTLIERS)
    path = tmp_path / "submission.txt"
    path.write_text("\n".join([member_name, *sorted(SAMPLE_OUTLIERS)[1:]]))
    return path


def test_evaluate_takes_a_lists_members_from_any_source(submission_path, tmp_path):
    lines = [f"{name},{int(name in SAMPLE_OUTLIERS)}" for name in IMAGE_NAMES]
    (tmp_path / "truth.csv").write_text("\n".join(["image,extra", *lines]))
    for scores in (
        evaluate(submission_path, TRUTH_PATH),
        evaluate(submission_path, shutil.copy(TRUTH_PATH, tmp_path), data=SAMPLE_DIRECTORY),
        evaluate(submission_path, tmp_path / "truth.csv"),
    ):
        assert scores.pictures == 60
        assert scores.accuracy == 58 / 60


def test_evaluate_rejects_two_lists_without_their_images(submission_path, tmp_path):
    with pytest.raises(InputError, match=r"members are unknown.*--data"):
        evaluate(submission_path, shutil.copy(TRUTH_PATH, tmp_path))


def test_evaluate_rejects_a_list_of_unknown_images(submission_path):
    submission_path.write_text("99_1.jpg")
    with pytest.raises(InputError, match=r"99_1\.jpg is not among the known images"):
        evaluate(submission_path, TRUTH_PATH)
