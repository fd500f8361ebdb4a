import numpy as np
import pytest
from PIL import Image

from panocli import InputError, calibrate, evaluate, load_config, run_all
from tests.helpers import SAMPLE_DIRECTORY, run_panocli

COLOUR_ONLY = ["cues=colour", "refine="]


def write_tinted_series(directory, seed, series_count):
    """Write series of independent noise images, in which the members share a hue.

    The hues are so pale that the bundled parameters classify outliers as members.
    """
    rng = np.random.default_rng(seed)
    outlier_names = []
    for series_number in range(1, series_count + 1):
        member_hue = rng.uniform(0, 2 * np.pi)
        outlier_count = rng.integers(3)
        for image_number, is_outlier in enumerate(rng.permutation(5) < outlier_count, 1):
            phases = member_hue + is_outlier * rng.uniform(2, 4.3) + np.array([0, 2.1, 4.2])
            pixels = 128 + 2.5 * np.cos(phases) + rng.normal(0, 6, (75, 75, 3))
            name = f"{series_number}_{image_number}.png"
            Image.fromarray(pixels.astype(np.uint8)).save(directory / name)
            if is_outlier:
                outlier_names.append(name)
    (directory / "truth.txt").write_text("\n".join(outlier_names))
    return directory


@pytest.fixture(scope="module")
def training_set(tmp_path_factory):
    return write_tinted_series(tmp_path_factory.mktemp("training"), 0, 90)


@pytest.fixture(scope="module")
def held_out_set(tmp_path_factory):
    return write_tinted_series(tmp_path_factory.mktemp("held_out"), 1, 40)


def measure_accuracy(directory, config, tmp_path):
    run_all(directory, tmp_path / "answers.csv", config=config, jobs=1)
    return evaluate(tmp_path / "answers.csv", directory / "truth.txt").accuracy


@pytest.mark.parametrize(
    ("config", "from_scratch"),
    [
        (load_config("contest-2011", COLOUR_ONLY), False),
        (load_config(None, COLOUR_ONLY), False),
        (load_config(None, COLOUR_ONLY), True),
    ],
    ids=["knots", "fine-tuned", "from scratch"],
)
def test_calibrate_improves_held_out_accuracy(
    training_set, held_out_set, tmp_path, config, from_scratch
):
    out = tmp_path / "original" / "my.yaml"
    result = calibrate(
        training_set, training_set / "truth.txt", out, config=config, from_scratch=from_scratch
    )
    assert result.adopted
    moved_config = out.parent.rename(tmp_path / "moved") / "my.yaml"
    baseline = measure_accuracy(held_out_set, config, tmp_path)
    assert measure_accuracy(held_out_set, moved_config, tmp_path) > baseline + 0.03


def test_calibrate_fits_the_fusion_to_changed_cue_settings(training_set, held_out_set, tmp_path):
    config = load_config(None, [*COLOUR_ONLY, "colour.bands=1"])
    calibrate(training_set, training_set / "truth.txt", tmp_path / "my.yaml", config=config)
    assert measure_accuracy(held_out_set, tmp_path / "my.yaml", tmp_path) > 0.9
    with pytest.raises(InputError, match=r"my\.fusion\.json was fitted with colour\.bands = 1"):
        run_all(held_out_set, config=load_config(tmp_path / "my.yaml", ["colour.bands=4"]))


@pytest.mark.parametrize("is_biased", [False, True])
def test_calibrate_uses_partial_labels_only_if_unbiased(training_set, tmp_path, is_biased, caplog):
    config = load_config("contest-2011", COLOUR_ONLY)
    outlier_names = (training_set / "truth.txt").read_text().split()
    first_four_names = [path.name for path in training_set.glob("*_[1-4].png")]
    labelled_names = outlier_names if is_biased else first_four_names
    lines = ["image,extra", *(f"{name},{int(name in outlier_names)}" for name in labelled_names)]
    (tmp_path / "truth.csv").write_text("\n".join(lines))
    result = calibrate(training_set, tmp_path / "truth.csv", tmp_path / "my.yaml", config=config)
    assert result.adopted != is_biased
    assert ("biased sample" in caplog.text) == is_biased


def test_calibrate_keeps_parameters_that_it_cannot_improve(tmp_path):
    out = tmp_path / "my.yaml"
    result = run_panocli(
        "calibrate", SAMPLE_DIRECTORY, SAMPLE_DIRECTORY / "truth.txt", "--out", out
    )
    assert "not clearly better" in result.stdout
    assert load_config(out) == load_config()


def test_calibrate_rejects_too_few_series(tmp_path):
    truth = SAMPLE_DIRECTORY / "truth.txt"
    with pytest.raises(InputError, match="needs 10 labelled series"):
        calibrate(SAMPLE_DIRECTORY, truth, tmp_path / "my.yaml", series="1-3")
