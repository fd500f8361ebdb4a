"""Test the `panocli hog` command and its output files."""

import json
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_array_equal
from PIL import Image

from panocli.cli.hog import command
from panocli.errors import ImageError, InputError
from panocli.hog.dense import dense_hog
from panocli.hog.descriptor_files import claim_outputs, list_descriptor_files, write_array_chunks
from panocli.hog.multiscale import multiscale_hog
from panocli.hog.options import Options
from panocli.hog.pipeline import iter_descriptor_strips
from panocli.hog.window_plan import WindowPlan
from panocli.images.reading import read_rgb


def write_noise_image(path, seed, size=(60, 90)):
    """Write random pixels to `path`, and return the image as it is decoded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(seed).integers(256, size=(*size, 3), dtype="u1")
    Image.fromarray(pixels).save(path)
    return read_rgb(path)


def run_hog(directory, arguments):
    command_line = [sys.executable, "-m", "panocli", "hog", *arguments.split()]
    return subprocess.run(command_line, cwd=directory, capture_output=True, text=True)


def test_hog_separates_equal_file_names_and_skips_invalid_images(tmp_path):
    names = ["a/x.png", "a/x.jpg", "b/x.png"]
    images = [write_noise_image(tmp_path / name, seed) for seed, name in enumerate(names)]
    write_noise_image(tmp_path / "a/tiny.png", 9, (20, 20))
    (tmp_path / "a/text.png").write_text("words")
    result = run_hog(
        tmp_path, "a b/x.png a/x.png --descriptors out --kind ghog --multiscale --draw -j 2"
    )
    assert result.returncode == 3
    assert "a/tiny.png: the image is 20x20 px, and one window needs at least 40x40" in result.stderr
    assert "a/text.png: not a picture" in result.stderr
    assert "3 of 5 images" in result.stderr
    for name, image in zip(names, images, strict=True):
        descriptors, boxes = multiscale_hog(image, "ghog")
        assert_array_equal(np.load(tmp_path / f"out/{name}.descriptors.npy"), descriptors)
        assert_array_equal(np.load(tmp_path / f"out/{name}.boxes.npy"), boxes)
        assert read_rgb(tmp_path / f"out/{name}.hog.png").any()
    assert "holds no images" in run_hog(tmp_path, "out --descriptors again").stderr


def test_hog_overwrites_only_outputs_of_the_same_image(tmp_path):
    first_image = write_noise_image(tmp_path / "a/x.png", 0)
    write_noise_image(tmp_path / "b/x.png", 1)
    assert run_hog(tmp_path, "a --descriptors out").returncode == 0
    options = "--unit 5,6 --window 6 --step 2,1 --cell 2 --bins 9 --unsigned --norm l1"
    assert (
        run_hog(tmp_path, f"a/x.png --descriptors out {options} --gradient forward").returncode == 0
    )
    conflicting_run = run_hog(tmp_path, "b --descriptors out")
    assert conflicting_run.returncode == 3
    assert f"belongs to {tmp_path.resolve() / 'a/x.png'}" in conflicting_run.stderr
    sizes = {"unit": (5, 6), "window": 6, "step": (2, 1), "cell": 2}
    expected = dense_hog(first_image, **sizes, bins=9, signed=False, norm="l1", gradient="forward")
    assert_array_equal(np.load(tmp_path / "out/x.png.descriptors.npy"), np.concatenate(expected))
    assert json.loads((tmp_path / "out/x.png.hog.json").read_text())["unit"] == [5, 6]


def test_hog_out_writes_symmetric_matrix_per_series(tmp_path):
    for image_index in range(1, 6):
        write_noise_image(tmp_path / f"data/1_{image_index}.png", max(image_index, 2))
    result = run_hog(tmp_path, "data --out hog.npy")
    assert result.returncode == 0, result.stderr
    (distances,) = np.load(tmp_path / "hog.npy")
    assert_array_equal(distances, distances.T)
    assert distances[0, 1] < 0.01 < distances[0, 2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a", "either --out"),
        ("a --out x.npy --descriptors d", "either --out"),
        ("a b --out x.npy", "one DATA"),
        ("a --out x.npy --unsigned", "--unsigned applies only with --descriptors"),
        ("a --descriptors d --dry-run", "--dry-run applies only with --out"),
        ("a --descriptors d --unit big", "not an integer"),
    ],
)
def test_hog_reports_usage_errors(arguments, message):
    result = CliRunner().invoke(command, arguments)
    assert result.exit_code == 2
    assert message in result.output


def test_list_descriptor_files_rejects_missing_and_empty_sources(tmp_path):
    with pytest.raises(InputError, match="absent: no such file"):
        list_descriptor_files([tmp_path / "absent"], tmp_path)
    with pytest.raises(InputError, match="holds no images"):
        list_descriptor_files([tmp_path], tmp_path)


def test_claim_outputs_rejects_output_larger_than_free_disk_space(tmp_path):
    write_noise_image(tmp_path / "x.png", 0)
    with pytest.raises(ImageError, match=r"would take 900000\.0 TB"):
        claim_outputs(list_descriptor_files([tmp_path], tmp_path)[0], 9 * 10**17)


def test_streamed_descriptors_use_less_memory_than_the_output(tmp_path):
    rgb = write_noise_image(tmp_path / "x.png", 0, (300, 300))
    expected = np.concatenate(dense_hog(rgb, unit=1))
    plan = WindowPlan((300, 300), Options(unit=1))
    tracemalloc.start()
    write_array_chunks(
        tmp_path / "x.npy", plan.shape, np.float32, iter_descriptor_strips(rgb, plan)
    )
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < expected.nbytes / 3
    assert_array_equal(np.load(tmp_path / "x.npy", mmap_mode="r"), expected)
