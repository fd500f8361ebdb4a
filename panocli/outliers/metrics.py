"""Score outlier predictions and group assignments against the ground truth."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from panocli.io.image_names import ImageId
from panocli.outliers.series import ImagePrediction

_Z_SCORE = 1.96  # of a two-sided 95% confidence interval


class Scores(NamedTuple):
    """The metrics of outlier predictions. The field names are the keys of `evaluate --json`."""

    pictures: int  # the number of labelled images
    accuracy: float
    interval: tuple[float, float]  # the 95% confidence interval of `accuracy`
    series: int
    series_accuracy: float  # the fraction of series without an error
    precision: float | None  # with outliers as the positive class; None if undefined
    recall: float | None
    not_judged: int
    wrong_series: list[str]


class GroupScores(NamedTuple):
    """The metrics of group assignments. The field names are the keys of `evaluate --json`."""

    pictures: int  # the number of labelled images
    accuracy: float  # the fraction of images whose predicted cluster equals their true cluster
    panoramas: int
    exact_panoramas: int
    wrong_panoramas: list[str]  # by their names in the ground truth
    wrongly_placed: list[str]  # images that belong to no panorama, but are assigned to one


def score_predictions(
    predictions: Sequence[ImagePrediction], truth: Mapping[ImageId, bool]
) -> Scores:
    """Score the `predictions` whose images are in `truth`, which is true for outliers.

    An image that was not judged counts as an error.
    """
    labelled_rows = [row for row in predictions if row.id in truth]
    correctness_by_series: dict[str, list[bool]] = {}
    for row in labelled_rows:
        correctness_by_series.setdefault(row.series, []).append(row.extra == truth[row.id])
    correct_counts, image_counts = np.array(
        [(sum(is_correct), len(is_correct)) for is_correct in correctness_by_series.values()]
    ).T
    true_positive_count = sum(bool(row.extra and truth[row.id]) for row in labelled_rows)
    predicted_outlier_count = sum(bool(row.extra) for row in labelled_rows)
    outlier_count = sum(truth[row.id] for row in labelled_rows)
    return Scores(
        pictures=len(labelled_rows),
        accuracy=float(correct_counts.sum() / len(labelled_rows)),
        interval=_compute_wilson_interval(correct_counts, image_counts),
        series=len(correctness_by_series),
        series_accuracy=float((correct_counts == image_counts).mean()),
        precision=(
            true_positive_count / predicted_outlier_count if predicted_outlier_count else None
        ),
        recall=true_positive_count / outlier_count if outlier_count else None,
        not_judged=sum(row.extra is None for row in labelled_rows),
        wrong_series=[
            name for name, is_correct in correctness_by_series.items() if not all(is_correct)
        ],
    )


def _compute_wilson_interval(
    correct_counts: np.ndarray, image_counts: np.ndarray
) -> tuple[float, float]:
    """Return the Wilson score interval of the accuracy, from (series_count,) counts.

    Errors within a series are correlated, so the image count is replaced by the effective sample
    size that the cluster-robust variance implies.
    """
    image_count = image_counts.sum()
    accuracy = correct_counts.sum() / image_count
    variance = ((correct_counts - accuracy * image_counts) ** 2).sum() / image_count**2
    bernoulli_variance = accuracy * (1 - accuracy)
    sample_size = min(bernoulli_variance / variance, image_count) if variance else image_count
    centre = accuracy + _Z_SCORE**2 / (2 * sample_size)
    half_width = _Z_SCORE * np.sqrt(
        bernoulli_variance / sample_size + _Z_SCORE**2 / (4 * sample_size**2)
    )
    bounds = [centre - half_width, centre + half_width] / (1 + _Z_SCORE**2 / sample_size)
    low, high = np.clip(bounds, 0, 1).tolist()
    return low, high


def score_groups(predicted: Mapping[str, str], truth: Mapping[str, str]) -> GroupScores:
    """Score the images in `truth`. Both mappings give an image's panorama name, or "" for none."""
    # An image in no panorama forms a singleton cluster.
    predicted_clusters, true_clusters = (
        {image: (names[image], "" if names[image] else image) for image in truth}
        for names in (predicted, truth)
    )
    predicted_sizes = Counter(predicted_clusters.values())
    true_sizes = Counter(true_clusters.values())
    intersection_sizes = Counter(
        (predicted_clusters[image], true_clusters[image]) for image in truth
    )

    def is_correct(image: str) -> bool:
        predicted_cluster = predicted_clusters[image]
        true_cluster = true_clusters[image]
        intersection_size = intersection_sizes[predicted_cluster, true_cluster]
        return intersection_size == predicted_sizes[predicted_cluster] == true_sizes[true_cluster]

    wrong_images = [image for image in truth if not is_correct(image)]
    wrong_panoramas = list(dict.fromkeys(truth[image] for image in wrong_images if truth[image]))
    panorama_count = len(set(truth.values()) - {""})
    return GroupScores(
        pictures=len(truth),
        accuracy=1 - len(wrong_images) / len(truth),
        panoramas=panorama_count,
        exact_panoramas=panorama_count - len(wrong_panoramas),
        wrong_panoramas=wrong_panoramas,
        wrongly_placed=[image for image in wrong_images if not truth[image]],
    )
