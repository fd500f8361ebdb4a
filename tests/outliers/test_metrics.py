import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import accuracy_score, precision_score, recall_score

from panocli.outliers.metrics import score_predictions
from panocli.outliers.series import ImagePrediction
from panocli.status import OK


def score_labels(predicted_labels, true_labels, series_length=5):
    predictions = [
        ImagePrediction(f"{index // series_length}", f"{index}.jpg", is_outlier, 0.9, OK)
        for index, is_outlier in enumerate(predicted_labels)
    ]
    truth = {row.id: label for row, label in zip(predictions, true_labels, strict=True)}
    return score_predictions(predictions, truth)


def test_score_predictions_matches_scikit_learn():
    predicted_labels, true_labels = np.random.default_rng(0).random((2, 200)) < 0.2
    scores = score_labels(predicted_labels.tolist(), true_labels.tolist())
    assert scores.accuracy == pytest.approx(accuracy_score(true_labels, predicted_labels))
    assert scores.precision == pytest.approx(precision_score(true_labels, predicted_labels))
    assert scores.recall == pytest.approx(recall_score(true_labels, predicted_labels))
    has_error = (predicted_labels != true_labels).reshape(-1, 5).any(1)
    assert scores.wrong_series == [f"{index}" for index in np.flatnonzero(has_error)]
    assert scores.series_accuracy == pytest.approx(1 - has_error.mean())


@pytest.mark.parametrize(
    ("series_length", "success_count", "trial_count"), [(1, 90, 100), (5, 18, 20)]
)
def test_interval_counts_correlated_errors_once(series_length, success_count, trial_count):
    expected = binomtest(success_count, trial_count).proportion_ci(method="wilson")
    scores = score_labels([True] * 10 + [False] * 90, [False] * 100, series_length)
    assert scores.interval == pytest.approx(expected, abs=1e-4)


def test_score_predictions_counts_a_missing_label_as_an_error():
    scores = score_labels([None, False], [False, False])
    assert scores.accuracy == 0.5
    assert scores.not_judged == 1
    assert scores.precision is None
