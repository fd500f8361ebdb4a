import pytest

from panocli import InputError, merge
from panocli.outliers.formats.answers import read_answers, write_answers
from panocli.outliers.formats.truth import read_corrections
from panocli.outliers.series import ImagePrediction
from panocli.status import OK, REVIEWED
from tests.outliers.formats.prediction_helpers import create_prediction


def merge_tables(directory, *tables):
    """Write `tables` to 0.csv, 1.csv and so on in `directory`, and merge them into all.csv."""
    paths = [directory / f"{index}.csv" for index in range(len(tables))]
    for path, table in zip(paths, tables, strict=True):
        write_answers(path, table)
    return merge(paths, directory / "all.csv")


def test_merge_sorts_rows_and_reports_gaps(tmp_path):
    expected_rows = [create_prediction(2), create_prediction(10)]
    partial_rows = [create_prediction(10), create_prediction(2, is_outlier=None)]
    run = merge_tables(tmp_path, partial_rows, expected_rows)
    assert read_answers(tmp_path / "all.csv") == expected_rows
    assert run.problems == ["gap: no answers for series 1", "gap: no answers for series 3-9"]


def test_merge_rejects_conflicting_labels(tmp_path):
    with pytest.raises(InputError, match=r"1_1\.jpg: extra is 0 in .*0\.csv and 1 in .*1\.csv"):
        merge_tables(tmp_path, [create_prediction(1)], [create_prediction(1, is_outlier=True)])
    assert not (tmp_path / "all.csv").exists()


def test_merge_prefers_a_reviewed_label(tmp_path):
    row = create_prediction(1)
    assert merge_tables(tmp_path, [row], [row.to_reviewed(True)]).verdicts[0].extra


@pytest.mark.parametrize(
    ("series_name", "converted_name"), [("007", "7"), ("1.10", "1,1"), ("3-4", "04.Mar")]
)
@pytest.mark.parametrize("step", [1, -1])
def test_merge_restores_a_series_name_that_a_spreadsheet_converted(
    tmp_path, series_name, converted_name, step
):
    row = ImagePrediction(series_name, f"{series_name}/a.jpg", False, 0.9, OK)
    tables = [[row], [row.to_reviewed(True)._replace(series=converted_name)]][::step]
    assert merge_tables(tmp_path, *tables).verdicts == [(*row.id, True, 1, "reviewed")]


def test_merge_distinguishes_series_with_a_common_image(tmp_path):
    tables = [
        [ImagePrediction(series, image, False, 0.9, OK) for image in ("x.jpg", f"{series}.jpg")]
        for series in "ab"
    ]
    assert len(merge_tables(tmp_path, *tables).verdicts) == 4


@pytest.mark.parametrize("series_name", ["cafe\u0301", ""])
def test_merge_and_corrections_match_nfd_names_to_nfc_names(tmp_path, series_name):
    row = ImagePrediction("caf\xe9", "caf\xe9/a.jpg", False, 0.9, OK)
    reviewed_row = ImagePrediction(series_name, "cafe\u0301/a.jpg", True, 1, REVIEWED)
    run = merge_tables(tmp_path, [row], [reviewed_row])
    assert run.verdicts == [(*row.id, True, 1, "reviewed")]
    assert read_corrections(tmp_path / "1.csv", {row.id: None}) == {row.id: reviewed_row}
