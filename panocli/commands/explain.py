"""Explain the predictions for one series."""

from pathlib import Path

from panocli.errors import InputError
from panocli.images.writing import encode_image
from panocli.io.files import Paths, StrPath, to_path_list, write_bytes
from panocli.io.path_conflicts import check_path_conflicts
from panocli.outliers.config.loading import ConfigSource, load_config
from panocli.outliers.feature_extractor import FeatureExtractor, create_file_loader
from panocli.outliers.formats.series_discovery import find_series, list_data_files
from panocli.outliers.formats.series_selection import select_series_by_name
from panocli.outliers.formats.user_matrices import open_user_matrices
from panocli.outliers.image_predictions import create_image_predictions
from panocli.outliers.image_selection import expand_distance_matrix
from panocli.outliers.matrix_offsets import add_logit_offsets
from panocli.outliers.methods import load_method
from panocli.outliers.pipeline import predict_series
from panocli.outliers.series_length import get_length_error
from panocli.report.explanations import SeriesExplainer
lazy from panocli.report.drawing import draw_explanation
lazy from panocli.report.drawing_data import collect_drawing_data


def explain(
    data: StrPath,
    series: str | int,
    out: StrPath | None = None,
    *,
    config: ConfigSource = None,
    layout: str | None = None,
    matrix: Paths = (),
) -> dict[str, str]:
    """Return the explanation of each image's prediction in `series`, by image name.

    If `out` is given, also write a PNG that shows every step of the prediction.
    """
    config = load_config(config)
    method = load_method(config)
    if out is not None and Path(out).suffix != ".png":
        raise InputError(f"{out}: the name of the drawing must end in .png")
    all_series = find_series(data, layout=layout)
    check_path_conflicts(
        [*list_data_files(data, all_series), *config.input_paths, *to_path_list(matrix)], [out]
    )
    selected_series = config.apply_majority_assumption(
        select_series_by_name(all_series, f"{series}", data)
    )
    if error_message := get_length_error(selected_series, config):
        raise InputError(f"series {series}: not judged: {error_message}")
    matrices = open_user_matrices(matrix, all_series)
    [selected_series] = add_logit_offsets([selected_series], matrices, config)

    image_names = selected_series.images
    extractor = FeatureExtractor.create_uncached(
        create_file_loader(selected_series), len(image_names), config
    )
    decode_result = extractor.features.decode_result
    prediction = predict_series(selected_series, extractor, config, method)
    rows = list(create_image_predictions(selected_series, decode_result, prediction))
    distances = expand_distance_matrix(prediction.distances, decode_result)
    explainer = SeriesExplainer(extractor, rows, distances, method.link_threshold)
    explanations = {
        name: explainer.explain_prediction(index, by_cue=True)
        for index, name in enumerate(image_names)
    }
    if out is not None:
        drawing_data = collect_drawing_data(
            extractor, explainer, rows, distances, method.link_threshold, config
        )
        write_bytes(out, encode_image(draw_explanation(drawing_data)))
    return explanations
