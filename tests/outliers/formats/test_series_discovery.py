import io
import shutil

import numpy as np
import pytest

from panocli.errors import InputError
from panocli.images.writing import encode_image
from panocli.outliers.formats.series_discovery import find_series
from tests.helpers import SAMPLE_DIRECTORY, create_files


def find_image_names(data, **options):
    """Map the name of each series in `data` to its image names."""
    return {series.name: list(series.images) for series in find_series(data, **options)}


def test_find_series_sorts_contest_names_in_natural_order(tmp_path):
    create_files(tmp_path, "10_1.jpg", "2_10.JPG", "002_2.png", "a/2_1.jpeg", "notes.txt")
    assert list(find_image_names(tmp_path).items()) == [
        ("2", ["002_2.png", "2_10.JPG"]),
        ("10", ["10_1.jpg"]),
        ("a/2", ["a/2_1.jpeg"]),
    ]


def test_find_series_separates_equal_names_by_directory(tmp_path):
    create_files(tmp_path, "a/IMG_1.JPG", "b/IMG_1.JPG", "b/20240101_120000.heic")
    assert find_image_names(tmp_path) == {
        "a": ["a/IMG_1.JPG"],
        "b": ["b/20240101_120000.heic", "b/IMG_1.JPG"],
    }


def test_find_series_requires_a_layout_for_mixed_names(tmp_path):
    create_files(tmp_path, "1_1.jpg", "trip/a.jpg")
    with pytest.raises(InputError, match=r"1_1\.jpg.*trip/a\.jpg.*--layout"):
        find_series(tmp_path)
    assert find_image_names(tmp_path, layout="contest") == {"1": ["1_1.jpg"]}
    assert find_image_names(tmp_path, layout="folders") == {
        ".": ["1_1.jpg"],
        "trip": ["trip/a.jpg"],
    }


def test_find_series_skips_system_files_symlink_cycles_and_drawings(tmp_path):
    create_files(tmp_path, "z/1_1.jpg", "z/._1_1.jpg", "__MACOSX/1_2.jpg", "Thumbs.db", ".DS_Store")
    (tmp_path / "z" / "loop").symlink_to(tmp_path)
    (tmp_path / "alias").symlink_to("z")
    (tmp_path / "self").symlink_to("self")
    (tmp_path / "why.png").write_bytes(encode_image(np.zeros((4, 4, 3), np.uint8)))
    assert find_image_names(tmp_path) == {"z/1": ["z/1_1.jpg"]}


def test_find_series_lists_linked_directories_and_dangling_symlinks(tmp_path):
    create_files(tmp_path, "elsewhere/1_1.jpg", "data/notes.txt")
    (tmp_path / "data" / "more").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "data" / "2_1.jpg").symlink_to("gone")
    assert find_image_names(tmp_path / "data") == {"2": ["2_1.jpg"], "more/1": ["more/1_1.jpg"]}


def test_find_series_reports_missing_image_numbers(tmp_path):
    names = [f"{series}_{image}.jpg" for series in range(1, 11) for image in range(1, 6)]
    create_files(tmp_path, *(name for name in names if name not in ("1_5.jpg", "2_3.jpg")))
    assert [series.missing_numbers for series in find_series(tmp_path)][:3] == [(5,), (3,), ()]


def test_find_series_skips_the_sample_only_if_there_are_other_images(tmp_path):
    shutil.copytree(SAMPLE_DIRECTORY, tmp_path / "renamed")
    assert len(find_image_names(tmp_path)) == 12
    create_files(tmp_path, "1_1.jpg", "renamed/2_1.jpg")
    assert find_image_names(tmp_path) == {"1": ["1_1.jpg"], "renamed/2": ["renamed/2_1.jpg"]}


@pytest.mark.parametrize(
    "text",
    [
        "series,path\nt,x/b.jpg\nt,x/a.jpg\n",
        "\ufeffPath;Series\r\n\r\nx\\b.jpg;t\r\nx\\a.jpg;t\r\n;\r\n",
        'My trip\n\nseries\tpath\tnote\nt\t"x/b.jpg"\t\n t \t x/a.jpg\tblurred',
    ],
)
def test_find_series_accepts_manifest_dialects(tmp_path, text):
    (tmp_path / "list.csv").write_text(text, newline="")
    (series,) = find_series(tmp_path / "list.csv")
    assert series.name == "t"
    assert series.paths == (f"{tmp_path}/x/a.jpg", f"{tmp_path}/x/b.jpg")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"name,file\n", "columns series,path"),
        (b"series,path\n", "no images"),
        (b"series,path\nt,\n", "line 2"),
        (b"series,path\nt,a,b.jpg\n", "line 2: more cells"),
        (b"series,path\nt,a.jpg\nt,./a.jpg\n", "twice"),
        ("series,path\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_find_series_rejects_invalid_manifests(tmp_path, content, message):
    (tmp_path / "list.csv").write_bytes(content)
    with pytest.raises(InputError, match=rf"list\.csv.*{message}"):
        find_series(tmp_path / "list.csv")


def test_find_series_normalizes_whitespace_in_series_names(tmp_path):
    (tmp_path / "list.csv").write_text("series,path\nmy\u00a0trip,a.jpg\nmy trip,b.jpg\n")
    assert find_image_names(tmp_path / "list.csv") == {"my trip": ["a.jpg", "b.jpg"]}


def test_find_series_reads_lines_from_stdin(monkeypatch):
    stdin_bytes = b"./d\n./d/1_2.jpg\r\n\n./d/1_1.jpg\n./d/._1_1.jpg\n./d/truth.txt\n"
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin_bytes)))
    assert find_image_names("-") == {"d/1": ["./d/1_1.jpg", "./d/1_2.jpg"]}


def test_find_series_selects_ranges_by_number_or_else_by_position(tmp_path):
    create_files(
        tmp_path, *(f"n/{number}_1.jpg" for number in (3, 7, 20, 21)), "f/x/a.jpg", "f/y/a.jpg"
    )
    assert list(find_image_names(tmp_path / "n", series="1-3,20-")) == ["3", "20", "21"]
    assert list(find_image_names(tmp_path / "f", series="2")) == ["y"]
    for ranges in ("30-40", "one"):
        with pytest.raises(InputError, match=f"--series {ranges}"):
            find_series(tmp_path / "n", series=ranges)


def test_find_series_rejects_an_empty_directory(tmp_path):
    with pytest.raises(InputError, match="no images found"):
        find_series(tmp_path)


def test_find_series_reads_null_terminated_paths_from_stdin(monkeypatch):
    stdin_bytes = b"d\0d/a\nb.jpg\0d/ c.jpg\0d/ c.NEF\0"
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin_bytes)))
    assert find_image_names("-") == {"d": ["d/ c.jpg", "d/a\nb.jpg"]}


def test_find_series_skips_raw_duplicates_and_recycle_bins(tmp_path):
    names = ["t/a.JPG", "t/a.CR2", "t/b.dng", "t/b.dng.jpg", "t/alone.nef", "u/a.cr2"]
    create_files(tmp_path, *names, "#recycle/t/x.jpg", "t/@Recycle/x.jpg", "t/@eaDir/a.JPG/x.jpg")
    expected = {"t": ["t/a.JPG", "t/alone.nef", "t/b.dng.jpg"], "u": ["u/a.cr2"]}
    lines = [f"{name[0]},{name}" for name in names]
    (tmp_path / "m.csv").write_text("\n".join(["series,path", *lines]))
    assert find_image_names(tmp_path) == expected
    assert find_image_names(tmp_path / "m.csv") == expected


def test_find_series_lists_pixel_raw_and_jpeg_pair_once(tmp_path):
    expected = ["1.RAW-01.COVER.jpg", "2.RAW-01.MP.COVER.jpg", "3.RAW-02.ORIGINAL.dng"]
    create_files(tmp_path, *expected, "1.RAW-02.ORIGINAL.dng", "2.RAW-02.ORIGINAL.dng")
    assert find_image_names(tmp_path) == {".": expected}


def test_find_series_lists_alternative_suffixes(tmp_path):
    names = ["a.j2k", "a.jpf", "a.jpx", "a.MPO"]
    create_files(tmp_path, *names)
    assert find_image_names(tmp_path) == {".": names}
