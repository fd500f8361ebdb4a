"""Write the array of `export --embeddings`: each image's scene and content descriptors."""

from collections.abc import Sequence
from functools import partial
from types import SimpleNamespace

import numpy as np

from panocli.cues.content import LAYER_CHANNEL_COUNTS
from panocli.cues.registry import load_cue
from panocli.cues.scene.layout import LOCATION_DIM
from panocli.io.files import StrPath, open_atomic
from panocli.outliers.config.schema import Config
from panocli.outliers.feature_extractor import FeatureExtractor, create_file_loader
from panocli.outliers.formats.user_matrices import get_max_series_length
from panocli.outliers.problems import list_series_problems
from panocli.outliers.series import Series
from panocli.outliers.series_length import get_length_error
from panocli.parallel.chunks import TaskFailure
from panocli.parallel.local_pool import run_local

_EMBEDDING_DIM = LOCATION_DIM + sum(LAYER_CHANNEL_COUNTS)


def write_embeddings(
    output_path: StrPath, all_series: Sequence[Series], config: Config, jobs: int | None
) -> list[str]:
    """Write a float32 (series_count, max_length, embedding_dim) array; return the problems.

    The rows of padding, and of the images that the problems name, are NaN.
    """
    shape = len(all_series), get_max_series_length(all_series), _EMBEDDING_DIM
    embeddings = np.full(shape, np.nan, np.float32)
    problems = []
    tasks = []
    for index, series in enumerate(all_series):
        if error_message := get_length_error(series, None):
            problems.append(f"series {series.name}: not embedded: {error_message}")
        else:
            tasks.append((index, series))
    embed = partial(_embed_series, config)
    for (index, series), result in run_local(embed, tasks, jobs=jobs, unit="series"):
        if isinstance(result, TaskFailure):
            problems.append(f"series {series.name}: {result.error_message}")
        else:
            series_embeddings, series_problems = result
            embeddings[index, : len(series.images)] = series_embeddings
            problems += series_problems
    with open_atomic(output_path) as file:
        # Given a real file, NumPy calls `tofile`, which fails on a pipe.
        np.save(SimpleNamespace(write=file.write), embeddings)
    return problems


def _embed_series(config: Config, task: tuple[int, Series]) -> tuple[np.ndarray, list[str]]:
    """Return the (image_count, embedding_dim) embeddings of a series, and its problems."""
    _, series = task
    image_count = len(series.images)
    extractor = FeatureExtractor.create_uncached(create_file_loader(series), image_count, config)
    decode_result = extractor.decode_images()
    scene = load_cue("scene").load_algorithm()
    content = load_cue("content").load_algorithm()
    embeddings = np.full((image_count, _EMBEDDING_DIM), np.nan, np.float32)
    for index, status in enumerate(decode_result.statuses):
        if status.is_readable:
            image = extractor.get_image(index, config.restore)
            location = scene.describe_image(image, config.get_cue_settings("scene")).location[0]
            embeddings[index] = np.hstack(
                [location / np.linalg.norm(location), *content.describe_image(image, None)]
            )
    return embeddings, list_series_problems(series, decode_result)
