"""Compute the pair features of labelled series, as examples for fitting."""

from collections.abc import Sequence

import numpy as np

from panocli.cues.pairs import select_pairs_among
from panocli.io.files import StrPath
from panocli.io.work_directory import get_work_directory, open_work_directory
from panocli.outliers.config.schema import Config
from panocli.outliers.formats.series_discovery import get_image_paths
from panocli.outliers.formats.truth import read_truth
from panocli.outliers.formats.user_matrices import UserMatrix
from panocli.outliers.image_selection import select_model_images
from panocli.outliers.problems import list_run_problems
from panocli.outliers.runner import SeriesRunner
from panocli.outliers.series import Series
from panocli.outliers.series_length import get_length_error
from panocli.outliers.worker import RunSpec
from panocli.progress import log
from panocli.training.examples import Example


def extract_examples(
    all_series: Sequence[Series],
    truth_path: StrPath,
    config: Config,
    work_path: StrPath | None,
    jobs: int | None,
    matrices: Sequence[UserMatrix] = (),
) -> list[Example]:
    """Compute every cue of `config` for every pair of the series that `truth_path` labels."""
    truth = read_truth(truth_path, get_image_paths(all_series))
    labelled_names = {image_id.series for image_id in truth}
    labelled_series = [series for series in all_series if series.name in labelled_names]
    examples = []
    with open_work_directory(get_work_directory(work_path, None)) as work_directory:
        spec = RunSpec(config, config.all_cues)
        runner = SeriesRunner(labelled_series, spec, work_directory.store)
        runner.run(jobs)
        list_run_problems(runner, log_problems=True)
        for index, series in enumerate(runner.all_series):
            if series.has_valid_length and (error_message := get_length_error(series, config)):
                log.warning("series %s: skipped: %s", series.name, error_message)
                continue
            decode_result, features = runner.load_features(index)
            constraints, image_mask, _ = select_model_images(series, decode_result, config)
            labels = np.array([truth.get(image_id, np.nan) for image_id in series.ids], float)
            labels = labels[image_mask]
            if len(labels) < 2 or np.isnan(labels).all():
                continue
            pair_mask = select_pairs_among(image_mask)
            pair_features = {cue_name: values[pair_mask] for cue_name, values in features.items()}
            matrix_values = {
                matrix.name: matrix.compute_pair_distances(series)[pair_mask] for matrix in matrices
            }
            examples.append(Example(constraints, pair_features, labels, matrix_values))
    return examples
