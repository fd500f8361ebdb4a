from itertools import groupby

import numpy as np
import pytest
from PIL import Image

from panocli import run_all
from panocli.commands.make_series import make_series
from panocli.training.synthesis.series import SeriesOptions
from tests.helpers import SAMPLE_DIRECTORY, run_panocli

SERIES_TYPES = [
    "sweep",
    "abutting",
    "rows",
    "column",
    "tiles",
    "brackets",
    "haze",
    "dark",
    "sideways",
]


@pytest.fixture(scope="module")
def primary_colour_panoramas(tmp_path_factory):
    """A red, a green and a blue panorama: a view's brightest channel identifies its location."""
    directory = tmp_path_factory.mktemp("primary_colours")
    for colour in ("red", "green", "blue"):
        Image.new("RGB", (256, 128), colour).save(directory / f"{colour}.png")
    return directory


def read_outlier_names(directory):
    return set((directory / "truth.txt").read_text().split())


def get_series_number(path):
    return int(path.name.partition("_")[0])


def find_brightest_channel(path):
    with Image.open(path) as image:
        return int(np.asarray(image).mean((0, 1)).argmax())


def get_predicted_outlier_names(result):
    return {prediction.image for prediction in result.verdicts if prediction.extra}


@pytest.mark.parametrize("series_type", SERIES_TYPES)
@pytest.mark.parametrize(("view_count", "outlier_count"), [(5, 1), (9, 4)])
def test_make_series_labels_exactly_the_images_from_other_locations(
    primary_colour_panoramas, tmp_path, series_type, view_count, outlier_count
):
    options = SeriesOptions(
        series_lengths=(view_count,),
        outlier_fraction=outlier_count / view_count,
        short_side=32,
        series_types=(series_type,),
    )
    make_series(primary_colour_panoramas, tmp_path, 8, options, 1)

    expected_names = set()
    paths = sorted(tmp_path.glob("*.jpg"), key=get_series_number)
    for _, series_paths in groupby(paths, get_series_number):
        locations = {path.name: find_brightest_channel(path) for path in series_paths}
        member_location = np.bincount(list(locations.values())).argmax()
        names = {name for name, location in locations.items() if location != member_location}
        assert len(names) == outlier_count
        expected_names |= names
    assert len(expected_names) == 8 * outlier_count
    assert read_outlier_names(tmp_path) == expected_names


@pytest.mark.parametrize("series_type", SERIES_TYPES)
def test_run_all_labels_every_generated_image_correctly(panoramas, tmp_path, series_type):
    options = SeriesOptions(outlier_fraction=0.2, series_types=(series_type,))
    make_series(panoramas, tmp_path, 8, options, 1)
    result = run_all(tmp_path, tmp_path / "answers.csv", jobs=1)
    assert len(result.verdicts) == 8 * (13 if series_type == "brackets" else 5)
    assert get_predicted_outlier_names(result) == read_outlier_names(tmp_path)


def test_make_series_command_applies_its_options_reproducibly(panoramas, tmp_path):
    options = ["--pictures", 8, "--extra-share", 0.25, "--aspect", 0.75, "--cameras"]
    full = tmp_path / "full"
    prefix = tmp_path / "prefix"
    run_panocli("make-series", panoramas, "--out", full, "--count", 6, *options)
    run_panocli("make-series", panoramas, "--out", prefix, "--count", 2, *options)
    assert (full / "2_8.jpg").read_bytes() == (prefix / "2_8.jpg").read_bytes()
    assert Image.open(full / "1_1.jpg").size == (300, 400)
    assert len(read_outlier_names(full)) == 12
    result = run_all(full, tmp_path / "answers.csv")
    assert get_predicted_outlier_names(result) == read_outlier_names(full)


def test_make_series_command_rejects_a_nonempty_output_directory(panoramas, tmp_path):
    (tmp_path / "1_1.jpg").touch()
    result = run_panocli("make-series", panoramas, "--out", tmp_path, exit_code=2)
    assert "not empty" in result.stderr


def test_make_series_command_rejects_images_that_are_not_panoramas(tmp_path):
    result = run_panocli("make-series", SAMPLE_DIRECTORY, "--out", tmp_path / "series", exit_code=2)
    assert "not a 360-degree panorama" in result.stderr
