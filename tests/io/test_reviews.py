"""Test that the reviewed rows of an existing output survive the commands that rewrite it."""

import shutil
import zipfile
from pathlib import Path

import pytest

from panocli import InputError, cluster, evaluate, measure, merge, run_all, write_report
from panocli.grouping.groups_csv import read_groups
from panocli.grouping.groups_output import GroupsOutput
from panocli.io.image_names import ImageId
from panocli.outliers.formats.answers import read_answers
from panocli.outliers.formats.answers_output import AnswersOutput, update_answers
from panocli.outliers.formats.truth import read_corrections, read_truth
from panocli.outliers.series import ImagePrediction
from panocli.status import OK
from tests.helpers import read_rows

HEADER = "series,image,extra,confidence,status\n"
REVIEWED_ROW = "1,1_1.jpg,1,0.9,reviewed\n"
UNREVIEWED_ROW = "1,1_1.jpg,0,0.9,ok\n"
PREDICTIONS = [ImagePrediction("1", f"1_{index}.jpg", False, 0.9, OK) for index in (1, 2)]
IMAGES = dict.fromkeys(prediction.id for prediction in PREDICTIONS)
OUTPUT_PATH = Path("answers.csv")
CORRECTIONS_PATH = Path("corrections.csv")


@pytest.fixture(autouse=True)
def current_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def rerun(data):
    """Return a function that runs `run_all` on `OUTPUT_PATH` and returns its reviewed labels."""

    def run_with_corrections(correction_rows=None, **options):
        if correction_rows is not None:
            CORRECTIONS_PATH.write_text(HEADER + correction_rows)
            options["corrections"] = CORRECTIONS_PATH
        run_all(data, OUTPUT_PATH, config="fast", jobs=1, **{"series": "1"} | options)
        return read_reviews()

    return run_with_corrections


def read_reviews():
    return {
        row["image"]: row["extra"] for row in read_rows(OUTPUT_PATH) if row["status"] == "reviewed"
    }


def read_backups():
    return [path.read_text() for path in sorted(Path().glob("answers.backup-*.csv"))]


def test_review_survives_other_range_and_missing_image(rerun, data, caplog):
    OUTPUT_PATH.write_text(HEADER + REVIEWED_ROW)
    assert rerun() == {"1_1.jpg": "1"}
    assert rerun(series="2") == {"1_1.jpg": "1"}
    assert [row["series"] for row in read_rows(OUTPUT_PATH)] == ["1"] + ["2"] * 5
    assert "without an input image" not in caplog.text
    (data / "1_1.jpg").unlink()
    assert rerun() == {"1_1.jpg": "1"}
    assert "without an input image, such as 1_1.jpg" in caplog.text
    assert not read_backups()


def test_unreviewed_correction_clears_only_an_imported_review(rerun, caplog):
    OUTPUT_PATH.write_text(HEADER + "1,1_2.jpg,1,,reviewed\n")
    outdated_row = "1,1_2.jpg,0,0.9,ok\n"
    assert rerun(REVIEWED_ROW + outdated_row) == {"1_1.jpg": "1", "1_2.jpg": "1"}
    assert rerun() == {"1_1.jpg": "1", "1_2.jpg": "1"}
    previous_text = OUTPUT_PATH.read_text()
    for _ in range(2):
        assert rerun(UNREVIEWED_ROW + outdated_row) == {"1_2.jpg": "1"}
    assert read_backups() == [previous_text]
    assert "answers.backup-1.csv" in caplog.text
    assert "damaged" not in caplog.text


def test_review_of_unknown_origin_is_not_cleared(rerun):
    rerun(REVIEWED_ROW)
    shutil.rmtree("answers.work")
    assert rerun(UNREVIEWED_ROW) == {"1_1.jpg": "1"}


def test_reviewed_correction_overrides_output_after_backup(rerun):
    OUTPUT_PATH.write_text(HEADER + REVIEWED_ROW)
    assert rerun("1,1_1.jpg,0,,reviewed\n") == {"1_1.jpg": "0"}
    assert read_backups() == [HEADER + REVIEWED_ROW]


def test_review_saved_during_the_run_is_kept():
    output = AnswersOutput(OUTPUT_PATH, IMAGES, {}, None)
    OUTPUT_PATH.write_text(HEADER + REVIEWED_ROW)
    output.write_rows(output.apply_reviews(PREDICTIONS))
    assert read_reviews() == {"1_1.jpg": "1"}


def test_merge_keeps_reviews_unless_an_input_overrides_them():
    OUTPUT_PATH.write_text(HEADER + REVIEWED_ROW + "1,1_2.jpg,1,,reviewed\n")
    CORRECTIONS_PATH.write_text(HEADER + UNREVIEWED_ROW + "1,1_2.jpg,0,,reviewed\n")
    assert [row.extra for row in merge(f"{CORRECTIONS_PATH}", OUTPUT_PATH).verdicts] == [
        True,
        False,
    ]
    assert read_reviews() == {"1_1.jpg": "1", "1_2.jpg": "0"}
    assert len(read_backups()) == 1


def test_spreadsheet_output_is_read_and_its_notes_are_backed_up():
    text = "\ufeffSeries;Image;Extra;Confidence;Status;Note\n01;1_1.jpg;TRUE;n/a;Reviewed;tree\n"
    OUTPUT_PATH.write_text(text + "1;1_2.jpg;#REF!;;ok;\n")
    assert update_answers(OUTPUT_PATH, PREDICTIONS) == [
        PREDICTIONS[0].to_reviewed(True),
        PREDICTIONS[1],
    ]
    assert "tree" in read_backups()[0]


@pytest.mark.parametrize(
    ("content", "answer_format", "expected_message"),
    [
        (f"{HEADER}1,1_1.jpg,1,,reviewd\n".encode(), None, "line 2: unknown status 'reviewd'"),
        (f"{HEADER}1,1_1.jpg,1,,checked\n".encode(), None, "line 2: unknown status 'checked'"),
        (f"{HEADER}1,1_1.jpg,,,reviewed\n".encode(), None, "line 2: needs .* 0 or 1"),
        (f'{HEADER}1,"1_1.jpg,1,,reviewed\n'.encode(), None, "line 2: a quote"),
        (f"{HEADER}{REVIEWED_ROW}1,1_1.jpg,0,,reviewed\n".encode(), None, "two labels"),
        (REVIEWED_ROW.encode(), None, "no header"),
        ((HEADER + REVIEWED_ROW).encode("utf-16"), None, "not UTF-8"),
        ((HEADER + REVIEWED_ROW).encode(), "list", "line 2: .* only the csv format"),
    ],
)
def test_update_answers_does_not_replace_output_with_invalid_reviews(
    content, answer_format, expected_message
):
    OUTPUT_PATH.write_bytes(content)
    with pytest.raises(InputError, match=rf"answers\.csv.*{expected_message}"):
        update_answers(OUTPUT_PATH, PREDICTIONS, answer_format)
    assert OUTPUT_PATH.read_bytes() == content


def test_update_answers_does_not_replace_workbook():
    with zipfile.ZipFile(OUTPUT_PATH, "w", zipfile.ZIP_DEFLATED) as workbook:
        workbook.writestr("xl/sharedStrings.xml", REVIEWED_ROW * 10)
    with pytest.raises(InputError, match="workbook"):
        update_answers(OUTPUT_PATH, PREDICTIONS)


@pytest.mark.parametrize(
    "content", [b"", b"a,reviewed.jpg\n", b"/a.jpg\0", HEADER.encode() + b"1,"]
)
def test_update_answers_replaces_output_without_reviews(content):
    OUTPUT_PATH.write_bytes(content)
    update_answers(OUTPUT_PATH, PREDICTIONS)
    assert read_answers(OUTPUT_PATH) == PREDICTIONS


def test_review_of_deleted_image_is_not_applied_to_same_file_name():
    OUTPUT_PATH.write_text("image,panorama,status\n1.jpg,x,reviewed\nb/1.jpg,y,ok\n")
    output = GroupsOutput(OUTPUT_PATH, {ImageId("", "b/1.jpg"): "/card/b/1.jpg"}, {})
    assert not output.load_assignments()["b/1.jpg"].status.is_reviewed


@pytest.mark.parametrize("status", ["reviewd", "Reveiwed", "reviewed/panorama 2"])
def test_every_reader_rejects_misspelt_status(status):
    CORRECTIONS_PATH.write_text(
        f"image,extra,panorama,status\n1_1.jpg,1,a,ok\n1_2.jpg,1,a,{status}\n"
    )
    for read_file in (
        lambda path: read_corrections(path, IMAGES),
        lambda path: read_truth(path, IMAGES),
        read_groups,
        merge,
    ):
        with pytest.raises(InputError, match=f"corrections.csv, line 3: unknown status '{status}'"):
            read_file(CORRECTIONS_PATH)


def test_custom_status_is_accepted_in_truth_but_not_in_corrections():
    CORRECTIONS_PATH.write_text("image,extra,status\n1_1.jpg,1,done\n")
    assert read_truth(CORRECTIONS_PATH, IMAGES) == {("1", "1_1.jpg"): True}
    with pytest.raises(InputError, match="line 2: unknown status 'done'"):
        read_corrections(CORRECTIONS_PATH, IMAGES)


@pytest.mark.parametrize("confidence", ["n/a", "99%", "nan", "-1"])
def test_readers_ignore_invalid_confidence(confidence):
    CORRECTIONS_PATH.write_text(
        f"image,extra,panorama,position,confidence,status\n1_1.jpg,1,a,?,{confidence},reviewed\n"
    )
    assert read_corrections(CORRECTIONS_PATH, IMAGES)["1", "1_1.jpg"].extra
    assert read_groups(CORRECTIONS_PATH)[0].confidence is None
    assert evaluate(CORRECTIONS_PATH, CORRECTIONS_PATH).accuracy == 1


def test_read_corrections_finds_review_despite_duplicate_row_and_compound_status():
    CORRECTIONS_PATH.write_text("image,extra,status\n1_1.jpg,1,ok\n1_1.jpg,1,reviewed / blank\n")
    assert read_corrections(CORRECTIONS_PATH, IMAGES)["1", "1_1.jpg"].status.is_reviewed


def test_cluster_keeps_reviews(data):
    measure("scene", data, "scene.npy", jobs=1)
    OUTPUT_PATH.write_text(HEADER + REVIEWED_ROW)
    cluster("scene.npy", OUTPUT_PATH)
    assert read_reviews() == {"1_1.jpg": "1"}


def test_report_accepts_the_review_of_a_deleted_image(rerun, data):
    OUTPUT_PATH.write_text(HEADER + REVIEWED_ROW)
    (data / "1_1.jpg").unlink()
    rerun()
    write_report(data, OUTPUT_PATH, "report.html", jobs=1)
    assert "1_2.jpg" in Path("report.html").read_text()
