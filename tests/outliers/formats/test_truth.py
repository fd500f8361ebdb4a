import pytest

from panocli import InputError
from panocli.io import image_names
from panocli.io.image_names import ImageId
from panocli.outliers.formats.truth import read_corrections, read_truth

IMAGES = dict.fromkeys(
    [ImageId("1", "a/1_1.jpg"), ImageId("1", "a/1_2.jpg"), ImageId("2", "b/1_2.jpg")]
)


@pytest.fixture
def truth_path(tmp_path):
    return tmp_path / "truth"


@pytest.mark.parametrize(
    "text",
    [
        "a/1_2.jpg",
        "\ufeff\r\nC:\\data\\a\\1_2.jpg \r\n\r\n",
        "Image;Extra\r\n1_1.jpg;0\r\na\\1_2.jpg;TRUE\r\nb/1_2.jpg;0\r\n",
        "series,image,extra,confidence\n1,a/1_1.jpg,0,\n1,a/1_2.jpg,1.0,1\n2,b/1_2.jpg,0,\n",
    ],
)
def test_read_truth_accepts_list_and_csv_dialects(truth_path, text):
    truth_path.write_text(text, newline="")
    assert read_truth(truth_path, IMAGES) == dict(zip(IMAGES, [False, True, False], strict=True))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1_2.jpg", "could be a/1_2.jpg .* or b/1_2.jpg"),
        ("9_9.jpg", "none of its"),
        ("file,label\n1_1.jpg,1", "line 1"),
        ("image,extra\n1_1.jpg,maybe", "line 2"),
        ('image,extra,note\n1_1.jpg,1,"odd\na/1_2.jpg,1,', "line 2: a quote is not closed"),
        ('image,extra,note\n1_1.jpg,1,"odd\na/1_2.jpg,1,"also\n', "line 2: a quote is not"),
        ('image,extra,note\n1_1.jpg,1,\na/1_2.jpg,1,"odd', "line 3: a quote is not closed"),
        ("june/a/1_1.jpg\njuly/a/1_2.jpg", "another directory.*--data"),
        ("image,extra\n1_1.jpg,1\n1_1.jpg,0", "both labels"),
    ],
)
def test_read_truth_rejects_invalid_files(truth_path, text, message):
    truth_path.write_text(text)
    with pytest.raises(InputError, match=message):
        read_truth(truth_path, IMAGES)


def test_read_truth_uses_only_reviewed_rows_if_there_are_any(truth_path):
    truth_path.write_text("image,extra,status\n1_1.jpg,1,Reviewed\na/1_2.jpg,1,ok\n")
    assert read_truth(truth_path, IMAGES) == {("1", "a/1_1.jpg"): True}


def test_read_truth_takes_linear_time_when_base_names_repeat(truth_path, monkeypatch):
    image_count = 500
    images = dict.fromkeys(
        ImageId(f"d/{index}", f"d/{index}/a.jpg") for index in range(image_count)
    )
    truth_path.write_text("".join(f"{index}/a.jpg\n" for index in range(image_count)))
    split_path = image_names.split_path
    calls = []

    def record_split_path(name):
        calls.append(name)
        return split_path(name)

    monkeypatch.setattr(image_names, "split_path", record_split_path)
    assert all(read_truth(truth_path, images).values())
    assert len(calls) <= 4 * image_count


@pytest.mark.parametrize(
    ("name", "is_match"),
    [
        ("1_1.jpg", True),
        ("july/1_1.jpg", True),
        ("D:\\copy\\july\\1_1.jpg", True),
        ("june/1_1.jpg", False),
        ("2025/july/1_1.jpg", False),
        ("/photos/2026/june/1_1.jpg", False),
    ],
)
def test_read_corrections_ignores_images_of_other_directories(tmp_path, name, is_match):
    (tmp_path / "r.csv").write_text(f"image,extra,status\n{name},1,reviewed\n")
    images = {ImageId("1", "1_1.jpg"): "/photos/2026/july/1_1.jpg"}
    assert bool(read_corrections(tmp_path / "r.csv", images)) == is_match
