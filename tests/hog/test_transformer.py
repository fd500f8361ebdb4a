"""Test `HogTransformer` as a scikit-learn estimator."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from skimage import data
from skimage.feature import hog
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from panocli.errors import InputError
from panocli.hog.multiscale import multiscale_hog
from panocli.hog.transformer import HogTransformer


# The checks pass short rows, which are reshaped to images one pixel high.
@parametrize_with_checks([HogTransformer("shog", unit=1, window=1, image_shape=(1, -1))])
def test_transformer_passes_estimator_checks(estimator, check):
    check(estimator)


def test_transformer_classifies_faces_as_accurately_as_scikit_image():
    faces = data.lfw_subset()
    labels = np.arange(200) < 100
    model = make_pipeline(HogTransformer(unit=5, window=5), LinearSVC())
    scikit_features = [hog(face, pixels_per_cell=(5, 5), cells_per_block=(2, 2)) for face in faces]
    accuracy = cross_val_score(model, faces, labels).mean()
    assert accuracy >= cross_val_score(LinearSVC(), scikit_features, labels).mean() - 0.01


def test_transformer_supports_grid_search_on_flat_rows():
    digits, labels = load_digits(return_X_y=True)
    forest = RandomForestClassifier(20, random_state=0)
    model = make_pipeline(HogTransformer(unit=2, image_shape=(8, 8)), forest)
    search = GridSearchCV(model, {"hogtransformer__kind": ["shog", "ghog"]}, cv=2)
    assert search.fit(digits[:400], labels[:400]).best_score_ > 0.8


def test_transformer_rows_equal_multiscale_hog_descriptors():
    images = np.random.default_rng(0).integers(256, size=(3, 50, 60, 3), dtype=np.uint8)
    transformer = HogTransformer("phog", factor=1.2)
    expected = [multiscale_hog(image, "phog").descriptors.ravel() for image in images]
    assert_array_equal(transformer.fit_transform(images), expected)
    assert len(transformer.get_feature_names_out()) == len(expected[0])


def test_transformer_rejects_unknown_or_changed_image_shape():
    with pytest.raises(InputError, match="pass image_shape"):
        HogTransformer().fit(np.zeros((2, 1600)))
    with pytest.raises(InputError, match=r"images of the fitted shape \(40, 40, 1\)"):
        HogTransformer().fit(np.zeros((2, 40, 40))).transform(np.zeros((2, 40, 50)))
