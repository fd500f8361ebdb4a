"""Find the files that a batch command reads."""

from functools import cached_property

from panocli.io.files import Paths, StrPath, to_path_list
from panocli.io.image_names import ImageId
from panocli.outliers.config.schema import Config
from panocli.outliers.formats.series_discovery import (
    find_selected_and_all_series,
    get_image_paths,
    list_data_files,
)
from panocli.outliers.formats.truth import read_corrections
from panocli.outliers.formats.user_matrices import open_user_matrices
from panocli.outliers.matrix_offsets import add_logit_offsets
from panocli.outliers.series import ImagePrediction, Series


class RunInputs:
    """The series of DATA, and the user's matrices and corrections for them."""

    def __init__(
        self,
        data_path: StrPath,
        series_ranges: str | None,
        layout: str | None,
        matrix_paths: Paths = (),
        corrections_path: StrPath | None = None,
    ) -> None:
        """Find the series of `data_path`, and select those in `series_ranges`, such as "1-50"."""
        self.data_path = data_path
        self.matrix_paths = to_path_list(matrix_paths)
        self._series_ranges = series_ranges
        self._corrections_path = corrections_path
        self.selected_series, self._all_series = find_selected_and_all_series(
            data_path, series_ranges, layout
        )

    @cached_property
    def selected_image_paths(self) -> dict[ImageId, str]:
        return get_image_paths(self.selected_series)

    @cached_property
    def all_image_paths(self) -> dict[ImageId, str]:
        if self._series_ranges is None:
            return self.selected_image_paths
        return get_image_paths(self._all_series)

    def list_files(self, config: Config) -> list[StrPath | None]:
        """Return every path that a run under `config` reads, for `check_path_conflicts`."""
        return [
            *list_data_files(self.data_path, self.selected_series),
            *config.input_paths,
            self._corrections_path,
            *self.matrix_paths,
        ]

    def read_corrections(self) -> dict[ImageId, ImagePrediction]:
        """Return the reviewed rows of the corrections file, if there is one."""
        if self._corrections_path is None:
            return {}
        return read_corrections(self._corrections_path, self.all_image_paths)

    def apply_user_matrices(self, config: Config) -> list[Series]:
        """Return the selected series, with the logit offsets of the user's matrices."""
        matrices = open_user_matrices(self.matrix_paths, self.selected_series, self._all_series)
        return add_logit_offsets(self.selected_series, matrices, config)
