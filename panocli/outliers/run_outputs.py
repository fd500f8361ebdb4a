"""Locate, check and write the files that a batch command produces."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from panocli.errors import InputError
from panocli.io.files import StrPath, is_append_only
from panocli.io.image_names import ImageId
from panocli.io.path_conflicts import ImplicitOutput, Output
from panocli.io.run_summary import get_summary_output
from panocli.io.work_directory import WorkDirectory, get_work_directory, list_work_outputs
from panocli.outliers.formats.answers import (
    check_list_names,
    check_path_lines,
    is_list_format,
    write_paths,
)
from panocli.outliers.formats.answers_output import AnswersOutput
from panocli.outliers.formats.cue_matrices import (
    get_work_matrix_path,
    list_work_matrix_outputs,
    open_matrix_writer,
    serialize_series_index,
)
from panocli.outliers.run_inputs import RunInputs
from panocli.outliers.runner import SeriesRunner
from panocli.outliers.series import ImagePrediction

_REVIEW_PAGE_SIGNATURE = b"<title>panocli review</title>"


class RunOutputs:
    """The locations of the outputs of `run-all`."""

    def __init__(
        self,
        answers_path: StrPath | None,
        work_path: StrPath | None,
        summary_path: StrPath | None,
        report: StrPath | bool | None,
    ) -> None:
        """Fill in the default locations; a `report` of True lies beside `answers_path`."""
        self._answers_path = answers_path
        self._page = _create_page_output(answers_path) if report is True else report or None
        self.work_path = get_work_directory(work_path, answers_path)
        self.summary = get_summary_output(self.work_path, summary_path)

    @property
    def page_path(self) -> StrPath | None:
        return self._page.path if isinstance(self._page, ImplicitOutput) else self._page

    def list_files(self, cue_names: Sequence[str]) -> list[Output]:
        """Return every output of a run with `cue_names`, for `check_path_conflicts`."""
        return [
            self._answers_path,
            self._page,
            self.summary,
            *list_work_matrix_outputs(self.work_path, cue_names),
            *list_work_outputs(self.work_path),
        ]


class AnswersWriter:
    """The answers of `run-all`, in any format. Call `read_reviews` before `write_rows`."""

    _output: AnswersOutput  # set by `read_reviews`

    def __init__(
        self, path: StrPath | None, format: str | None, null_separated: bool, inputs: RunInputs
    ) -> None:
        """Check that `format` can represent the images of `inputs`, and read its corrections."""
        self._path = path
        self._format = format
        self._null_separated = null_separated
        self._inputs = inputs
        self._check_format(inputs.selected_image_paths)
        self._corrections = inputs.read_corrections()

    def read_reviews(self) -> None:
        """Read the reviewed rows of the existing answers file, which outlast the run."""
        self._output = AnswersOutput(
            self._path, self._inputs.all_image_paths, self._corrections, self._format
        )

    def write_rows(
        self, predictions: Iterable[ImagePrediction], work_directory: WorkDirectory
    ) -> list[ImagePrediction]:
        """Write `predictions`, overridden by the reviewed rows; return the resulting rows."""
        rows = self._output.apply_reviews(predictions, work_directory.store)
        if self._path is not None and self._format == "paths":
            image_paths = self._inputs.selected_image_paths
            outlier_paths = [image_paths[row.id] for row in rows if row.extra]
            write_paths(self._path, outlier_paths, self._null_separated)
        else:
            self._output.write_rows(rows, work_directory.store)
        return rows

    def _check_format(self, image_paths: Mapping[ImageId, str]) -> None:
        if self._format == "paths":
            if not self._null_separated:
                check_path_lines(image_paths.values(), self._path)
        elif self._null_separated:
            raise InputError("-0 applies only with --format paths")
        elif self._path is not None and is_list_format(self._path, self._format):
            check_list_names((image_id.image for image_id in image_paths), self._path)


def write_matrices(runner: SeriesRunner, paths_by_cue: Mapping[str, StrPath]) -> None:
    """Write each cue's features of all series of `runner` to its matrix file."""
    config = runner.spec.config
    series_index = serialize_series_index(runner.all_series, runner.decode_results)
    with ExitStack() as stack:
        writers = {}
        for cue_name, path in paths_by_cue.items():
            settings = config.get_cue_settings(cue_name).compute_identity()
            writers[cue_name] = stack.enter_context(
                open_matrix_writer(
                    path, cue_name, settings, config.restore, runner.all_series, series_index
                )
            )
        for index, series in enumerate(runner.all_series):
            pair_features = runner.load_features(index).pair_features
            for cue_name, write_series in writers.items():
                write_series(series, pair_features.get(cue_name))


def write_work_matrices(runner: SeriesRunner, work_directory: WorkDirectory) -> None:
    """Write the matrix of every cue into `work_directory`, unless that is temporary."""
    if work_directory.is_persistent:
        paths_by_cue = {
            cue_name: get_work_matrix_path(work_directory.path, cue_name)
            for cue_name in runner.spec.cue_names
        }
        write_matrices(runner, paths_by_cue)


def _create_page_output(answers_path: StrPath | None) -> ImplicitOutput:
    base_path = "report" if answers_path is None or is_append_only(answers_path) else answers_path
    return ImplicitOutput(Path(base_path).with_suffix(".html"), _REVIEW_PAGE_SIGNATURE)
