"""Test user-supplied distances and embeddings, and the export of panocli's features."""

import re

import numpy as np
import pytest
from PIL import Image

from panocli import (
    InputError,
    calibrate,
    cluster,
    evaluate,
    explain,
    export,
    list_pictures,
    measure,
    run_all,
    write_report,
)
from panocli.commands import report
from panocli.cues.registry import CUES, load_cue
from tests.helpers import ROOT, SAMPLE_DIRECTORY, read_rows, run_panocli

FAST_OPTIONS = {"config": "fast", "jobs": 1}


@pytest.fixture(scope="module")
def noise_data(tmp_path_factory):
    """A directory of noise, in which no cue can find the outliers, and their (100, 5) mask."""
    directory = tmp_path_factory.mktemp("noise") / "data"
    directory.mkdir()
    rng = np.random.default_rng(0)
    is_outlier = np.array([rng.permutation(5) < rng.integers(3) for _ in range(100)])
    outlier_names = []
    for series_index, image_index in np.ndindex(is_outlier.shape):
        name = f"{series_index + 1}_{image_index + 1}.png"
        Image.fromarray(rng.integers(100, 150, (20, 20, 3), np.uint8)).save(directory / name)
        if is_outlier[series_index, image_index]:
            outlier_names.append(name)
    (directory / "truth.txt").write_text("\n".join(outlier_names))
    return directory, is_outlier


def create_oracle_distances(is_outlier):
    return (is_outlier[:, :, None] | is_outlier[:, None]).astype(float)


def create_position_embeddings(is_outlier):
    rng = np.random.default_rng(1)
    centres = rng.normal(size=(len(is_outlier), 1, 2))
    positions = centres + is_outlier[..., None] * rng.normal(size=(*is_outlier.shape, 2))
    return 1e5 + 1000 * positions + rng.normal(size=positions.shape)


def create_incomplete_similarities(is_outlier):
    similarities = 70 - 50 * create_oracle_distances(is_outlier)
    similarities[:, *np.tril_indices(5)] = np.nan
    similarities[~is_outlier[:, :2].any(1), 0, 1] = np.nan
    return similarities


def calibrate_with_matrices(data, directory, **matrices):
    """Save `matrices` by name and calibrate on series 1-60; return their paths and the config's."""
    matrix_paths = [directory / f"{name}.npy" for name in matrices]
    for path, array in zip(matrix_paths, matrices.values(), strict=True):
        np.save(path, array)
    config_path = directory / "my.yaml"
    calibrate(
        data, data / "truth.txt", config_path, matrix=matrix_paths, series="1-60", **FAST_OPTIONS
    )
    return matrix_paths, config_path


@pytest.mark.parametrize(
    "create_matrix",
    [create_oracle_distances, create_position_embeddings, create_incomplete_similarities],
)
def test_informative_matrix_labels_held_out_series(noise_data, tmp_path, create_matrix):
    data, is_outlier = noise_data
    noise = np.random.default_rng(2).random((100, 5, 5))
    paths, config = calibrate_with_matrices(
        data, tmp_path, mine=create_matrix(is_outlier), noise=noise
    )
    result = run_all(data, tmp_path / "a.csv", matrix=paths, config=config, series="61-", jobs=1)
    assert evaluate(tmp_path / "a.csv", data / "truth.txt").accuracy > 0.98

    measure("scene", data, tmp_path / "scene.npy", work=tmp_path / "a.work", **FAST_OPTIONS)
    cluster_result = cluster([tmp_path / "scene.npy", *paths], config=config)
    assert cluster_result.verdicts[300:] == result.verdicts

    explanations = explain(data, 61, config=config, matrix=paths).values()
    expected_labels = [row.extra for row in result.verdicts[:5]]
    assert [text.startswith("Extra") for text in explanations] == expected_labels


def test_run_all_recomputes_for_changed_matrix_and_rejects_invalid_one(noise_data, tmp_path):
    data, is_outlier = noise_data
    distances = create_oracle_distances(is_outlier)
    [path], config = calibrate_with_matrices(data, tmp_path, mine=distances)
    for labels in (is_outlier, is_outlier[::-1]):
        np.save(path, create_oracle_distances(labels))
        result = run_all(data, tmp_path / "a.csv", matrix=path, config=config, jobs=1)
        assert np.mean([row.extra for row in result.verdicts] == labels.ravel()) > 0.98
    for array, options, message in [
        (np.zeros((99, 5, 5)), {}, r"\(99, 5, 5\), but distances need \(100, 5, 5\)"),
        (np.zeros((100, 5, 3)), {}, "not calibrated with embeddings named mine"),
        (np.zeros((100, 5, 5)), {"config": "fast"}, "panocli calibrate DATA TRUTH --matrix"),
        (np.zeros((100, 5, 5)), {"matrix": []}, "give mine.npy"),
        (distances / 1000, {}, r"mine\.npy: is on another scale.*\[0, 0\.001\]"),
        (np.array([{}]), {}, "not a whole .npy file of numbers"),
    ]:
        np.save(path, array)
        with pytest.raises(InputError, match=message):
            run_all(data, **{"matrix": path, "config": config} | options)


def test_write_report_uses_matrices_of_run(tmp_path, monkeypatch):
    fixture_directory = ROOT / "tests/outliers/formats/format_2"
    config = fixture_directory / "my.yaml"
    matrix_path = fixture_directory / "gps.npy"
    answers_path = tmp_path / "a.csv"
    page_path = tmp_path / "a.html"
    np.save(tmp_path / "gps.npy", np.load(matrix_path)[2:5])
    monkeypatch.chdir(tmp_path)
    run_all(SAMPLE_DIRECTORY, answers_path, config=config, matrix="gps.npy", series="3-5", jobs=1)
    monkeypatch.chdir(ROOT)
    page_series = []
    monkeypatch.setattr(report, "write_series_page", lambda series, *_: page_series.append(series))

    write_report(SAMPLE_DIRECTORY, answers_path, page_path)
    write_report(SAMPLE_DIRECTORY, answers_path, page_path, config="fast")
    (tmp_path / "a.work/summary.json").unlink()
    write_report(SAMPLE_DIRECTORY, answers_path, page_path, config=config, matrix=matrix_path)

    from_summary, without_matrix, from_argument = page_series
    assert [len(series.logit_offsets) for series in from_summary] == [10] * 3
    assert [len(series.logit_offsets) for series in without_matrix] == [0] * 3
    assert from_argument == from_summary
    with pytest.raises(InputError, match=r"give gps\.npy .*--matrix"):
        write_report(SAMPLE_DIRECTORY, answers_path, page_path, config=config)


def test_cluster_reads_single_user_matrix_as_distances(noise_data, tmp_path):
    data, is_outlier = noise_data
    distances = 40 * create_oracle_distances(is_outlier) + 3
    np.save(tmp_path / "mine.npy", distances)
    (tmp_path / "mine.json").write_text("{}")
    process = run_panocli(
        "cluster", "mine.npy", "--data", data, "--threshold", 5, "-o", "-", cwd=tmp_path
    )
    rows = read_rows(process.stdout)
    assert [row["extra"] == "1" for row in rows] == is_outlier.ravel().tolist()
    assert rows[6]["image"] == "2_2.png"
    assert "up to 5" in process.stderr

    distances[0, 4] = distances[0, :, 4] = np.nan  # padding
    distances[1, 0] = distances[1, :, 0] = np.nan  # an image without distances
    np.save(tmp_path / "mine.npy", distances)
    result = cluster([tmp_path / "mine.npy"])
    assert result.verdicts[4].image == "2_1.jpg"
    assert result.verdicts[4].extra is None
    assert len(result.problems) == 1


def test_export_follows_listed_order_and_embeddings_match_pair_features(data, tmp_path):
    (data / "2_5.jpg").write_bytes(b"")
    problems = export(data, pairs=tmp_path / "p.csv", embeddings=tmp_path / "e.npy", jobs=1)
    assert problems == ["2_5.jpg: unreadable: empty file"]
    indices = {row.image: row[:2] for row in list_pictures(data)}
    assert read_rows(run_panocli("list", data).stdout)[6]["picture_index"] == "1"
    pair_rows = read_rows(tmp_path / "p.csv")
    embeddings = np.load(tmp_path / "e.npy")
    assert len(pair_rows) == 26
    assert np.isnan(embeddings[indices["2_5.jpg"]]).all()

    linked_images = set()
    for row in pair_rows:
        images = row["first"], row["second"]
        first, second = (embeddings[indices[image]][-256:] for image in images)
        assert float(row["content_distance"]) == pytest.approx((1 - first @ second) / 2, abs=1e-4)
        if float(row["probability"]) > 0.9:
            linked_images.update(images)
    assert len(linked_images) >= 8
    assert linked_images.isdisjoint((SAMPLE_DIRECTORY / "truth.txt").read_text().split())


def test_manual_defines_every_feature_column():
    manual = (ROOT / "docs/own-model.md").read_text()
    for feature_name in (name for cue_name in CUES for name in load_cue(cue_name).feature_names):
        documented_name = re.sub(r"band_\d", "band_1", feature_name)
        documented_name = re.sub(r"^(wide|thin|stacked)_", "*_", documented_name)
        assert f"`{documented_name}`" in manual
