"""Test that adding a cue takes only one new module and one registry entry."""

import shutil
import subprocess
import sys

import numpy as np
from PIL import Image

from tests.helpers import ROOT, read_rows

TOY_CUE_SOURCE = '''
from panocli.cues.protocol import Cue
from panocli.cues.settings import Settings


class ToySettings(Settings):
    row: int = 0
    """The row that holds the mark."""


class ToyCue(Cue):
    version = 1
    feature_names = ("distance",)
    settings_class = ToySettings

    def load_algorithm(self):
        return self

    def describe_image(self, image, settings):
        return image.grey[settings.row].mean() / 255

    def compare_pair(self, first, second, settings):
        return (abs(first - second),)

    def explain_pair(self, features):
        return f"the toy marks differ by {features['distance']:.1f}"


CUE = ToyCue()
'''
TOY_CUE_ENTRY = 'CueEntry("toy", "toydist", "toy", "a mark"), '


def copy_package_with_toy_cue(directory):
    for name in ("panocli", "configs"):
        shutil.copytree(ROOT / name, directory / name, ignore=shutil.ignore_patterns("__pycache__"))
    (directory / "panocli/cues/toy.py").write_text(TOY_CUE_SOURCE)
    registry_path = directory / "panocli/cues/registry.py"
    anchor = 'CueEntry("colour"'
    registry_path.write_text(registry_path.read_text().replace(anchor, TOY_CUE_ENTRY + anchor))


def write_marked_series(directory):
    """Write 24 series of noise, whose outliers have a bright last row; return their names."""
    directory.mkdir()
    rng = np.random.default_rng(0)
    outlier_names = [f"{series_id}_{series_id % 4 + 1}.png" for series_id in range(1, 25)]
    for series_id in range(1, 25):
        for index in range(1, 5):
            name = f"{series_id}_{index}.png"
            pixels = rng.integers(256, size=(30, 30), dtype=np.uint8)
            pixels[-1] = 230 if name in outlier_names else 26
            image = Image.fromarray(pixels).resize((300, 300), Image.Resampling.NEAREST)
            image.save(directory / name)
    (directory / "truth.txt").write_text("\n".join(outlier_names))
    return outlier_names


def test_new_cue_is_measured_calibrated_and_explained(tmp_path):
    copy_package_with_toy_cue(tmp_path)
    outlier_names = write_marked_series(tmp_path / "data")

    def run_command(arguments):
        command = [sys.executable, "-m", "panocli", *arguments.split()]
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    overrides = "--set cues=toy --set refine= --set toy.row=299"
    run_command(f"toydist data --out toy.npy {overrides}")
    assert np.allclose(np.load(tmp_path / "toy.npy")[0, 0], [0, 0.8, 0, 0])

    run_command(
        f"calibrate data data/truth.txt --series 1-18 --from-scratch --out my.yaml {overrides}"
    )
    assert "# The row that holds the mark.\n  row: 299" in (tmp_path / "my.yaml").read_text()

    rows = read_rows(run_command("cluster toy.npy --config my.yaml --out -"))
    assert [row["image"] for row in rows if row["extra"] == "1"] == outlier_names

    explanation = run_command("explain data 24 --config my.yaml").splitlines()[0]
    assert explanation.startswith("24_1.png: Extra")
    assert "the toy marks differ by 0.8" in explanation
