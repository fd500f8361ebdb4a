"""Build the review page for answers: select the series to review, and lay out each one."""

import copy
from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from panocli.confidence import compute_series_certainty
from panocli.io.files import StrPath
from panocli.io.image_names import ImageId
from panocli.outliers.config.loading import describe_config
from panocli.outliers.config.schema import Config
from panocli.outliers.feature_extractor import FeatureExtractor, create_file_loader
from panocli.outliers.formats.answers import ANSWER_COLUMNS, get_base_name, to_answer_cells
from panocli.outliers.formats.series_discovery import get_image_paths
from panocli.outliers.image_predictions import count_predictions
from panocli.outliers.image_selection import expand_distance_matrix
from panocli.outliers.methods import load_method
from panocli.outliers.metrics import score_predictions
from panocli.outliers.model.linkage import compute_cophenetic_distances
from panocli.outliers.pipeline import predict_series
from panocli.outliers.series import ImagePrediction, Series
from panocli.parallel.chunks import TaskFailure
from panocli.parallel.local_pool import run_local
from panocli.report.explanations import Neighbour, SeriesExplainer, replace_invalid_utf8
from panocli.report.page import (
    Assignment,
    Card,
    CsvRow,
    Review,
    RunInfo,
    Section,
    compute_error_probability,
    encode_data_url,
    format_csv_head,
    format_csv_tail,
    get_file_size,
    get_original_urls,
    write_review,
)
from panocli.report.thumbnails import ThumbnailBudget
from panocli.status import OK, SeriesComposition, Status
lazy from panocli.report.plots import plot_reliability_diagram

DEFAULT_SERIES_LIMIT = 200  # series per page, besides the reviewed ones
_MAX_REVIEWED_SERIES = 600  # previously reviewed series that are displayed beyond `limit`
_NO_PANORAMA = 0
_MAIN_PANORAMA = 1  # the panorama id of a series' members; further panoramas count from 2

type _SeriesTask = tuple[Series, list[ImagePrediction]]  # in the order of `Series.images`


class _ImagePreview(NamedTuple):
    image_index: int
    panorama_id: int
    thumbnail: bytes | None
    explanation: str
    neighbours: list[Neighbour]


def write_series_page(
    all_series: Sequence[Series],
    predictions: Sequence[ImagePrediction],
    output_path: StrPath,
    config: Config,
    run: RunInfo,
    jobs: int | None,
    truth: Mapping[ImageId, bool] | None = None,
    limit: int = DEFAULT_SERIES_LIMIT,
) -> None:
    """Write the review page for `predictions` to `output_path`, using `jobs` processes.

    The page displays the first `limit` series in review order, and those reviewed before.
    `truth` maps images to whether they are outliers.
    """
    truth = truth or {}
    row_indices = {prediction.id: index for index, prediction in enumerate(predictions)}
    selected_series = _select_series(all_series, predictions, truth, limit)
    # The placeholders remain for the images of a series that `predictions` does not list.
    placeholders = [
        ImagePrediction(*image_id, None, None, OK)
        for series in selected_series
        for image_id in series.ids
    ]
    predictions_by_id = {prediction.id: prediction for prediction in (*placeholders, *predictions)}
    tasks = [
        (
            config.apply_majority_assumption(series),
            [predictions_by_id[image_id] for image_id in series.ids],
        )
        for series in selected_series
    ]
    worker = partial(_create_previews, config, ThumbnailBudget.from_image_count(len(placeholders)))
    sections = {}
    panorama_ids = {prediction.id: _get_panorama_id(prediction) for prediction in predictions}
    for (series, series_predictions), previews in run_local(
        worker,
        tasks,
        jobs=jobs,
        unit="series",
        get_timeout=lambda task: config.timeout * len(task[1]),
    ):
        if isinstance(previews, TaskFailure):
            message = f"Not shown: {previews.error_message}."
            previews = [
                _ImagePreview(index, _get_panorama_id(prediction), None, message, [])
                for index, prediction in enumerate(series_predictions)
            ]
        for preview in previews:
            panorama_ids[series_predictions[preview.image_index].id] = preview.panorama_id
        sections[series.name] = _create_section(
            series, series_predictions, previews, row_indices, truth, output_path
        )
    image_paths = get_image_paths(all_series)
    review = Review(
        section_noun="series",
        csv_header=format_csv_tail(*ANSWER_COLUMNS),
        rows=[
            _create_row(prediction, image_paths.get(prediction.id), panorama_ids[prediction.id])
            for prediction in predictions
        ],
        outlier_assignment=_create_assignment(_NO_PANORAMA),
        main_panorama_name=_create_assignment(_MAIN_PANORAMA)["name"],
        sections=[sections[series.name] for series in selected_series],
        can_save_list=_can_save_list(predictions),
    )
    problems = [
        (prediction.image, prediction.status)
        for prediction in predictions
        if copy.replace(prediction.status, is_unrefined=False).is_problem
    ]
    counts = count_predictions(predictions)
    write_review(
        output_path,
        review,
        run,
        [("Config", describe_config(config)), *_format_metadata(counts, predictions, truth)],
        problems,
        f"{len(selected_series)} of {counts['series']} series: "
        f"{'mistakes first, then ' if truth else ''}from the least sure to those already reviewed",
        _plot_calibration(predictions, truth),
    )


def _select_series(
    all_series: Sequence[Series],
    predictions: Sequence[ImagePrediction],
    truth: Mapping[ImageId, bool],
    limit: int,
) -> list[Series]:
    """Return the first `limit` series in review order, then the later ones with reviewed rows."""
    series_by_name = {series.name: series for series in all_series if series.has_valid_length}
    ranked_series = [
        series_by_name[name]
        for name in rank_series_for_review(predictions, truth)
        if name in series_by_name
    ]
    reviewed_names = {
        prediction.series for prediction in predictions if prediction.status.is_reviewed
    }
    reviewed_series = [series for series in ranked_series[limit:] if series.name in reviewed_names]
    return ranked_series[:limit] + reviewed_series[:_MAX_REVIEWED_SERIES]


def rank_series_for_review(
    predictions: Sequence[ImagePrediction], truth: Mapping[ImageId, bool]
) -> dict[str, list[int]]:
    """Map each series name to its indices in `predictions`, in the order for reviewing.

    Series that contradict `truth` come first. Ties are sorted by descending expected error count.
    """
    row_indices: dict[str, list[int]] = {}
    for index, prediction in enumerate(predictions):
        row_indices.setdefault(prediction.series, []).append(index)

    def get_sort_key(series_name: str) -> tuple[bool, float]:
        rows = [predictions[index] for index in row_indices[series_name]]
        is_correct = all(truth.get(row.id, row.extra) == row.extra for row in rows)
        return is_correct, compute_series_certainty(
            row.confidence for row in rows if row.confidence is not None
        )

    return {name: row_indices[name] for name in sorted(row_indices, key=get_sort_key)}


def _can_save_list(predictions: Sequence[ImagePrediction]) -> bool:
    """Return whether the base names are unique and free of line breaks, as a list requires."""
    names = {get_base_name(prediction.image) for prediction in predictions}
    has_line_break = any("\n" in name or "\r" in name for name in names)
    return len(names) == len(predictions) and not has_line_break


def _get_panorama_id(prediction: ImagePrediction) -> int:
    return prediction.status.panorama_number if prediction.extra is not False else _MAIN_PANORAMA


@cache
def _create_assignment(panorama_id: int) -> Assignment:
    is_outlier = panorama_id != _MAIN_PANORAMA
    reviewed_row = ImagePrediction("", "", None, None, OK).to_reviewed(is_outlier, panorama_id)
    labels = {_NO_PANORAMA: "Extra", _MAIN_PANORAMA: "Member"}
    return Assignment(
        name=f"{panorama_id or ''}",
        label=labels.get(panorama_id, f"Panorama {panorama_id}"),
        tail=format_csv_tail(*to_answer_cells(reviewed_row)[2:]),
    )


def _create_row(prediction: ImagePrediction, image_path: str | None, panorama_id: int) -> CsvRow:
    cells = to_answer_cells(prediction)
    is_judged = prediction.extra is not None
    return CsvRow(
        head=format_csv_head(*cells[:2]),
        tail=format_csv_tail(*cells[2:]),
        file_size=get_file_size(image_path),
        scope=prediction.series,
        assignment_name=_create_assignment(panorama_id)["name"] if is_judged else None,
        error_probability=compute_error_probability(prediction.confidence),
        is_reviewed=prediction.status.is_reviewed,
        list_line=f"{get_base_name(prediction.image)}\n",
    )


def _create_section(
    series: Series,
    predictions: list[ImagePrediction],
    previews: list[_ImagePreview],
    row_indices: Mapping[ImageId, int],
    truth: Mapping[ImageId, bool],
    page_path: StrPath,
) -> Section:
    """Create the section of `series`, with a card for each image that is in `row_indices`."""
    series_row_indices = [row_indices.get(prediction.id) for prediction in predictions]
    cards = []
    for preview in previews:
        if (row_index := series_row_indices[preview.image_index]) is None:
            continue
        prediction = predictions[preview.image_index]
        true_label = truth.get(prediction.id, prediction.extra)
        error_text = f"Mistake: truly {'extra' if true_label else 'a member'}"
        cards.append(
            Card(
                row_index=row_index,
                image=replace_invalid_utf8(prediction.image),
                confidence=prediction.confidence,
                error_text=error_text if true_label != prediction.extra else "",
                explanation=replace_invalid_utf8(preview.explanation),
                thumbnail_url=encode_data_url(preview.thumbnail),
                original_urls=get_original_urls(series.paths[preview.image_index], page_path),
                neighbours=[
                    (neighbour_row_index, side)
                    for image_index, side in preview.neighbours
                    if (neighbour_row_index := series_row_indices[image_index]) is not None
                ],
            )
        )
    compositions = {prediction.status.composition for prediction in predictions} - {
        SeriesComposition.ONE_PANORAMA
    }
    panorama_ids = {_MAIN_PANORAMA, *(preview.panorama_id for preview in previews)} - {_NO_PANORAMA}
    is_reviewed = any(prediction.status.is_reviewed for prediction in predictions)
    can_regroup = (
        compositions or len(panorama_ids) > 1 or (is_reviewed and not series.assume_majority)
    )
    spare_ids = range(1, len(predictions) + 2) if can_regroup else ()
    return Section(
        title="Series",
        name=replace_invalid_utf8(series.name),
        note=", ".join(Status(composition=value) for value in compositions),
        assignments=[*map(_create_assignment, sorted(panorama_ids))],
        spare_assignments=[*map(_create_assignment, spare_ids)],
        cards=cards,
    )


def _format_metadata(
    counts: Mapping[str, int], predictions: Sequence[ImagePrediction], truth: Mapping[ImageId, bool]
) -> list[tuple[str, str]]:
    """Return the (term, text) pairs of the page's overview."""
    metadata = [
        ("Series", "{series}, of which {doubtful_series} doubtful".format(**counts)),
        (
            "Pictures",
            "{pictures}, of which {extra} extra and {not_judged} not judged".format(**counts),
        ),
    ]
    if counts["unrefined_series"]:
        metadata.append(("Unrefined", f"{counts['unrefined_series']} series"))
    if truth:
        metrics = score_predictions(predictions, truth)
        accuracy_text = f"{metrics.accuracy:.2%} of {metrics.pictures} pictures"
        metadata.append(("Accuracy", f"{accuracy_text}; {len(metrics.wrong_series)} series wrong"))
    return metadata


def _plot_calibration(
    predictions: Sequence[ImagePrediction], truth: Mapping[ImageId, bool]
) -> bytes | None:
    """Return an SVG reliability diagram, or None if `truth` covers no judged image."""
    labelled_rows = [row for row in predictions if row.confidence is not None and row.id in truth]
    if not labelled_rows:
        return None
    is_correct = np.array([row.extra == truth[row.id] for row in labelled_rows])
    return plot_reliability_diagram(np.array([row.confidence for row in labelled_rows]), is_correct)


def _create_previews(
    config: Config, budget: ThumbnailBudget, task: _SeriesTask
) -> list[_ImagePreview]:
    """Return a preview of each image: every panorama from left to right, then the outliers."""
    series, predictions = task
    load_image = create_file_loader(series)
    small_images = {}

    def load_and_downscale(index: int) -> np.ndarray:
        image = load_image(index)
        small_images[index] = budget.downscale_image(image)
        return image

    extractor = FeatureExtractor.create_uncached(load_and_downscale, len(series.images), config)
    method = load_method(config)
    decode_result = extractor.features.decode_result
    series_prediction = predict_series(series, extractor, config, method)
    thumbnails = dict(
        zip(small_images, budget.encode_images([*small_images.values()]), strict=True)
    )
    distances = expand_distance_matrix(series_prediction.distances, decode_result)
    explainer = SeriesExplainer(extractor, predictions, distances, method.link_threshold)
    panorama_ids = _assign_panorama_ids(predictions, distances, method.link_threshold)
    order = [
        index
        for panorama_id in np.unique(panorama_ids[panorama_ids != _NO_PANORAMA])
        for chain in explainer.find_chains(panorama_ids == panorama_id)
        for index in chain
    ]
    return [
        _ImagePreview(
            index,
            int(panorama_ids[index]),
            thumbnails.get(index),
            explainer.explain_prediction(index),
            explainer.find_neighbours(index),
        )
        for index in (*order, *np.flatnonzero(panorama_ids == _NO_PANORAMA).tolist())
    ]


def _assign_panorama_ids(
    predictions: list[ImagePrediction], distances: np.ndarray, threshold: float
) -> np.ndarray:
    """Return the (image_count,) panorama ids, given the (image_count, image_count) `distances`.

    In a mixed series, each single-linkage cluster of two or more outliers gets a new id.
    """
    panorama_ids = np.array([_get_panorama_id(prediction) for prediction in predictions])
    outlier_indices = np.flatnonzero(
        [
            bool(row.extra) and row.status.composition == SeriesComposition.MIXED
            for row in predictions
        ]
    )
    if len(outlier_indices) > 1:
        outlier_block = np.ix_(outlier_indices, outlier_indices)
        is_linked = (
            compute_cophenetic_distances(np.nan_to_num(distances[outlier_block], nan=1))
            <= threshold
        )
        for cluster_mask in np.unique(is_linked[is_linked.sum(1) > 1], axis=0)[::-1]:
            new_id = max(panorama_ids.max(), _MAIN_PANORAMA) + 1
            panorama_ids[outlier_indices[cluster_mask]] = new_id
    return panorama_ids
