"""Export the pair features and the image embeddings, for a user's own model."""

from panocli.errors import InputError
from panocli.io.files import Paths, StrPath
from panocli.io.path_conflicts import check_path_conflicts
from panocli.io.work_directory import get_work_directory, list_work_outputs, open_work_directory
from panocli.outliers.config.loading import ConfigSource, load_config
from panocli.outliers.embeddings import write_embeddings
from panocli.outliers.methods import load_method
from panocli.outliers.pair_table import write_pair_table
from panocli.outliers.problems import list_run_problems
from panocli.outliers.run_inputs import RunInputs
from panocli.outliers.runner import SeriesRunner
from panocli.outliers.worker import RunSpec
from panocli.progress import log


def export(
    data: StrPath,
    *,
    pairs: StrPath | None = None,
    embeddings: StrPath | None = None,
    config: ConfigSource = None,
    matrix: Paths = (),
    series: str | None = None,
    layout: str | None = None,
    jobs: int | None = None,
    work: StrPath | None = None,
) -> list[str]:
    """Write the `pairs` CSV, the `embeddings` .npy file or both, as `panocli export` does.

    Return a message for each image or series that is left out.
    """
    if pairs is None and embeddings is None:
        raise InputError("give --pairs, --embeddings or both")
    config = load_config(config)
    method = load_method(config)
    work_path = get_work_directory(work, None)
    inputs = RunInputs(data, series, layout, matrix)
    output_files = [pairs, embeddings, *list_work_outputs(work_path)]
    check_path_conflicts(inputs.list_files(config), output_files)

    problems = []
    if pairs is not None:
        all_series = inputs.apply_user_matrices(config)
        with open_work_directory(work_path) as work_directory:
            spec = RunSpec(config, cues_to_measure=config.all_cues)
            runner = SeriesRunner(all_series, spec, work_directory.store)
            runner.run(jobs)
            write_pair_table(pairs, runner, method)
        problems += list_run_problems(runner)
        log.info("wrote %s", pairs)
    if embeddings is not None:
        problems += write_embeddings(embeddings, inputs.selected_series, config, jobs)
        log.info("wrote %s", embeddings)

    unique_problems = list(dict.fromkeys(problems))
    for problem in unique_problems:
        log.warning("%s", problem)
    return unique_problems
