"""Test the form of a series' prediction that a batch keeps in memory."""

import pickle

import numpy as np

from panocli.outliers.model.prediction import SeriesPrediction


def test_to_compact_keeps_labels_and_releases_other_memory():
    prediction = SeriesPrediction(np.arange(5) > 2, np.full(5, 0.75), np.ones((5, 5)), False)
    compact = pickle.loads(pickle.dumps(prediction)).to_compact()
    assert np.array_equal(compact.is_outlier, prediction.is_outlier)
    assert np.array_equal(compact.confidence, prediction.confidence)
    assert not compact.is_final
    assert compact.distances.size == 0
    assert compact.is_outlier.base is None
    assert compact.confidence.base is None
