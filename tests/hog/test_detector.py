"""Test the HOG detector, its file format, and the commands `train-detector` and `detect`."""

import json
from itertools import combinations

import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

from panocli import (
    HogDetector,
    HogTransformer,
    InputError,
    dense_hog,
    load_detector,
    multiscale_hog,
    save_detector,
    skimage_hog,
)
from panocli.hog.kinds import Ghog, Ohog, Phog, Shog
from panocli.hog.options import DescriptorSpec, Options
from tests.helpers import read_rows, run_panocli

NESTED_KIND = Ghog([Shog(cell=2, spacing=1, norm="l1-sqrt"), Ghog([Phog(), Ohog(block=(1, 3))])])
FACES = data.lfw_subset()
IS_FACE = np.arange(200) < 100


def create_random_detector(seed, **options):
    weights = np.random.default_rng(seed).normal(size=DescriptorSpec(Options(**options)).length)
    return HogDetector(weights, bias=0.3, **options)


@pytest.mark.parametrize(
    "kind_options",
    [
        *(
            {"kind": kind, "norm": norm}
            for kind in ("shog", "phog", "ohog", "ghog")
            for norm in ("l2", "l1", "l1-sqrt", "l2-hys")
        ),
        {"kind": NESTED_KIND},
        {"kind": Ohog(cell=2), "bins": 9, "signed": False},
    ],
    ids=str,
)
@pytest.mark.parametrize("seed", range(2))
def test_score_equals_dot_product_of_descriptors_and_weights(kind_options, seed):
    rng = np.random.default_rng(seed)
    image = (data.logo()[..., :3] if seed else data.camera() / 255)[: rng.integers(150, 300), :230]
    options = {"unit": (6, 5), "window": (8, 4), "step": (1 + seed, 1 + 2 * seed), **kind_options}
    detector = create_random_detector(seed, **options)
    descriptors, boxes = multiscale_hog(image, **options)
    windows = detector.score(image)
    np.testing.assert_array_equal(windows.boxes, boxes)
    expected = descriptors.astype(float) @ detector.weights + 0.3
    np.testing.assert_allclose(windows.scores, expected, atol=1e-4, rtol=0)


def test_detector_takes_options_and_scaler_from_pipeline():
    steps = HogTransformer("phog", unit=6), StandardScaler(), LogisticRegression()
    model = make_pipeline(*steps).fit(FACES, IS_FACE)
    scores = [HogDetector(model).score(face).scores[0] for face in FACES[95:105]]
    np.testing.assert_allclose(scores, model.decision_function(FACES[95:105]), atol=1e-3)


def test_detector_accepts_model_fitted_on_skimage_hog_features():
    features = [skimage_hog(face, 9, (5, 5), (2, 2)) for face in FACES]
    model = LinearSVC().fit(features, IS_FACE)
    detector = HogDetector(model, unit=5, window=5, bins=9, signed=False, norm="l2-hys")
    scores = [detector.score(face).scores[0] for face in FACES[:9]]
    np.testing.assert_allclose(scores, model.decision_function(features[:9]), atol=1e-3)


def test_detector_rejects_incompatible_models():
    features = [dense_hog(face, unit=6).ravel() for face in FACES]
    for model, message in [
        (SVC().fit(features, IS_FACE), "linear"),
        (LinearSVC().fit(features, np.arange(200) % 3), "two classes"),
        (LinearSVC().fit(np.array(features)[:, :50], IS_FACE), "takes 50 values.* give 288"),
        (np.ones(7), "takes 7 values"),
        (np.full(288, np.nan), "finite"),
    ]:
        with pytest.raises(InputError, match=message):
            HogDetector(model)


def test_detect_returns_top_matches_sorted_and_without_overlap():
    detector = create_random_detector(0)
    image = data.camera()[:200, :260]
    matches = detector.detect(image, top=8)
    assert len(matches) == 8
    assert matches[0].score == round(float(detector.score(image).scores.max()), 4)
    assert detector.detect(image, threshold=matches[-1].score - 1e-4) == matches
    for better, worse in combinations(matches, 2):
        overlap_width = min(better.x + better.w, worse.x + worse.w) - max(better.x, worse.x)
        overlap_height = min(better.y + better.h, worse.y + worse.h) - max(better.y, worse.y)
        smaller_area = min(better.w * better.h, worse.w * worse.h)
        assert better.score >= worse.score
        assert max(overlap_width, 0) * max(overlap_height, 0) <= smaller_area / 2


def test_detect_returns_nothing_for_image_smaller_than_window():
    assert create_random_detector(0).detect(data.camera()[:30, :260], top=1) == []


def test_load_detector_restores_saved_scores_and_names_invalid_file(tmp_path):
    detector = create_random_detector(1, kind=NESTED_KIND, unit=np.int64(7))
    path = tmp_path / "d.json"
    save_detector(path, detector)
    image = data.camera()[:99, :99]
    np.testing.assert_array_equal(load_detector(path).score(image)[0], detector.score(image)[0])
    document = json.loads(path.read_text())
    for change in ({"weights": [1]}, {"options": {"size": 3}}, {"bias": "x"}, {"format": 2}):
        path.write_text(json.dumps(document | change))
        with pytest.raises(InputError, match=r"d\.json: "):
            load_detector(path)


@pytest.mark.parametrize("depth", [100, 900, 200_000])
@pytest.mark.parametrize("option", ["kind", "unit", "signed"])
def test_load_detector_rejects_deeply_nested_options(tmp_path, option, depth):
    value = "[" * depth + '"ohog"' + "]" * depth
    path = tmp_path / "d.json"
    path.write_text(
        f'{{"format": 1, "options": {{"{option}": {value}}}, "bias": 0, "weights": []}}'
    )
    with pytest.raises(InputError, match=r"d\.json: is not a detector"):
        load_detector(path)


def test_detector_trained_by_command_finds_held_out_faces(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scene = data.rocket().copy()
    face_boxes = [(60, 50, 30), (400, 100, 50), (180, 250, 80)]  # x, y, side
    for (x, y, side), face in zip(face_boxes, FACES[90:], strict=False):
        scene[y : y + side, x : x + side] = cv2.resize(255 * face, (side, side))[..., None]
    images = {f"faces/{index}": (255 * face).astype("u1") for index, face in enumerate(FACES[:80])}
    for name in ("coffee", "coins", "brick", "page", "chelsea", "immunohistochemistry"):
        images[f"others/{name}"] = getattr(data, name)()
    for name, pixels in (images | {"in/scene": scene}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(pixels).save(f"{name}.png")
    (tmp_path / "in/truncated.png").write_bytes(b"\x89PNG")

    run_panocli("train-detector", "faces", "others", "--mirror", "--out", "d.json")
    result = run_panocli(
        "detect", "in", "--detector", "d.json", "-o", "-", "--draw", "drawn", exit_code=3
    )

    rows = read_rows(result.stdout)
    centres = sorted((float(row["centre_x"]), float(row["centre_y"])) for row in rows)
    expected_centres = sorted((x + side / 2, y + side / 2) for x, y, side in face_boxes)
    np.testing.assert_allclose(centres, expected_centres, atol=8)
    assert "truncated.png" in result.stderr
    assert len(list(tmp_path.glob("drawn/*.png"))) == 2
