import errno
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from panocli import InputError, PanocliError, evaluate, merge
from panocli.io.files import open_atomic
from panocli.outliers.formats.answers import read_answers, write_answers
from panocli.outliers.formats.series_discovery import find_series
from panocli.outliers.formats.truth import read_corrections
from panocli.outliers.series import ImagePrediction
from panocli.status import OK
from tests.helpers import read_rows
from tests.outliers.formats.prediction_helpers import create_prediction

IMAGE_NAMES = st.text("ab=+-@',;\" \r\né\udcff", max_size=8).map(lambda stem: f"{stem}.jpg".strip())


@given(names=st.lists(IMAGE_NAMES, min_size=1, unique=True))
def test_answers_csv_round_trips_any_name_and_escapes_formulas(tmp_path_factory, names):
    path = tmp_path_factory.mktemp("csv") / "a.csv"
    predictions = [ImagePrediction(name, name, True, 0.5, OK) for name in names]
    write_answers(path, predictions)
    assert read_answers(path) == predictions
    text = path.read_bytes().decode(errors="surrogateescape")
    assert not any(cell[0] in "=+-@" for row in read_rows(text) for cell in row.values())


def test_outlier_list_holds_base_names_and_rejects_duplicates(tmp_path):
    predictions = [
        ImagePrediction("1", "a/1_1.jpg", True, 1, OK),
        create_prediction(2),
        create_prediction(3, is_outlier=None),
    ]
    write_answers(tmp_path / "a.txt", predictions)
    with pytest.raises(InputError, match=r"named 1_1\.jpg"):
        write_answers(tmp_path / "a.txt", [*predictions, create_prediction(1)])
    assert (tmp_path / "a.txt").read_text() == "1_1.jpg\n"


def test_open_atomic_preserves_the_existing_file_on_error(tmp_path):
    (tmp_path / "a.csv").write_text("earlier")
    with pytest.raises(PanocliError, match="No space"), open_atomic(tmp_path / "a.csv") as file:
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_write_answers_writes_through_symlinks_and_devices(tmp_path):
    (tmp_path / "link.txt").symlink_to("real.txt")
    for output_path in (tmp_path / "link.txt", os.devnull):
        write_answers(output_path, [create_prediction(1, is_outlier=True)])
    assert (tmp_path / "real.txt").read_text() == "1_1.jpg\n"
    assert Path(os.devnull).is_char_device()


def test_table_readers_report_a_name_that_is_not_utf8(tmp_path):
    text = (
        "series,image,path,extra,status\n1,a.jpg,a.jpg,1,reviewed\n1,Дом.jpg,Дом.jpg,1,reviewed\n"
    )
    (utf8_path := tmp_path / "utf8.csv").write_bytes(text.encode())
    (cp1251_path := tmp_path / "cp1251.csv").write_bytes(text.encode("cp1251"))
    images = dict.fromkeys(row.id for row in read_answers(utf8_path))
    for read_table in (
        lambda: read_corrections(cp1251_path, images),
        lambda: merge([utf8_path, cp1251_path]),
        lambda: evaluate(utf8_path, cp1251_path),
        lambda: evaluate(cp1251_path, utf8_path),
        lambda: find_series(cp1251_path),
    ):
        with pytest.raises(InputError, match=r"\?\?\?\.jpg is not UTF-8"):
            read_table()
