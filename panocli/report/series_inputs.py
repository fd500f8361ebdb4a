"""Recover the config, matrices and image names of the run that wrote an answers file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from panocli.errors import InputError
from panocli.io.files import StrPath
from panocli.io.image_names import ImageIndex
from panocli.io.work_directory import SUMMARY_FILE_NAME
from panocli.outliers.config.loading import ConfigSource, load_config, migrate_settings
from panocli.outliers.config.schema import Config
from panocli.outliers.formats.series_discovery import get_image_paths
from panocli.outliers.matrix_offsets import get_matrix_calibrations
from panocli.outliers.series import ImagePrediction, Series


def load_run_config(summary: Mapping[str, Any], source: ConfigSource) -> Config:
    """Load the config `source`, or the settings in the run's `summary` if it is None."""
    if source is not None:
        return load_config(source)
    return load_config(None, migrate_settings(summary.get("settings", {}), SUMMARY_FILE_NAME))


def get_run_matrix_paths(summary: Mapping[str, Any], config: Config) -> list[StrPath]:
    """Return the run's `--matrix` paths, except those that `config` is not calibrated with."""
    calibrations = get_matrix_calibrations(config)
    return [path for path in summary.get("matrices", ()) if Path(path).stem in calibrations]


def resolve_image_names(
    predictions: Sequence[ImagePrediction],
    all_series: Sequence[Series],
    answers_path: StrPath,
    data: StrPath,
    *,
    is_subset: bool,
) -> list[ImagePrediction]:
    """Return `predictions`, with their names spelled as in `all_series`.

    An unreviewed row that matches no image raises `InputError`. If `all_series` is a subset of
    `data`, the rows of other series are exempt.
    """
    index = ImageIndex(get_image_paths(all_series), answers_path)
    series_names = {series.name for series in all_series}
    resolved_rows = []
    for row in predictions:
        if image_id := index.find_image(row.image, row.series):
            resolved_rows.append(row._replace(series=image_id.series, image=image_id.image))
        elif row.status.is_reviewed or (is_subset and row.series not in series_names):
            resolved_rows.append(row)
        else:
            raise InputError(f"{answers_path}: {row.image} (series {row.series}) is not in {data}")
    return resolved_rows
