"""Write the CSV of `export --pairs`: each pair's features and its link probability."""

from collections.abc import Iterator

import numpy as np

from panocli.cues.pairs import get_pair_indices
from panocli.cues.registry import load_cue
from panocli.io.files import StrPath
from panocli.io.tables import write_table
from panocli.outliers.feature_extractor import SeriesFeatures, select_readable_pairs
from panocli.outliers.model.constraints import SeriesConstraints
from panocli.outliers.model.protocol import Method, fuse_cues
from panocli.outliers.runner import SeriesRunner
from panocli.outliers.series import Series
from panocli.status import BLANK


def write_pair_table(output_path: StrPath, runner: SeriesRunner, method: Method) -> None:
    """Write a row for each readable pair that `runner` has measured."""
    feature_columns = [
        f"{cue_name}_{feature_name}"
        for cue_name in runner.spec.cue_names
        for feature_name in load_cue(cue_name).feature_names
    ]
    header = ["series", "first", "second", *feature_columns, "probability"]
    write_table(output_path, header, _iterate_rows(runner, method))


def _iterate_rows(runner: SeriesRunner, method: Method) -> Iterator[list[object]]:
    for index, series in enumerate(runner.all_series):
        features = runner.load_features(index)
        is_readable = select_readable_pairs(features.decode_result)
        if not (features.pair_features and is_readable.any()):
            continue
        columns = [features.pair_features[cue_name] for cue_name in runner.spec.cue_names]
        columns.append(_compute_link_probabilities(series, features, method))
        table = np.column_stack(columns).round(5)[is_readable]
        first, second = get_pair_indices(len(series.images))
        for i, j, values in zip(first[is_readable], second[is_readable], table, strict=True):
            yield [series.name, series.images[i], series.images[j], *values.tolist()]


def _compute_link_probabilities(
    series: Series, features: SeriesFeatures, method: Method
) -> np.ndarray:
    """Return the (pair_count,) probabilities of a link, from all cues of `features`."""
    decode_result, pair_features = features
    constraints = SeriesConstraints(
        is_blank=np.array([status == BLANK for status in decode_result.statuses]),
        checksums=np.array(decode_result.checksums),
        min_panorama_size=2,
        logit_offsets=np.array(series.logit_offsets) if series.logit_offsets else None,
    )
    distances = constraints.to_distance_matrix(fuse_cues(method, pair_features))
    return 1 - distances[get_pair_indices(len(distances))]
