"""Define the options that several commands share."""

import logging
from collections.abc import Callable, Iterable
from typing import Any

import click
from click.core import ParameterSource

from panocli.errors import EXIT_INCOMPLETE
from panocli.progress import log

Decorator = Callable[[Any], Any]
# Every path parameter has one of these types, by which tests/cli/test_path_conflicts.py finds it.
# They validate little, since the commands report invalid paths.
INPUT = click.Path(allow_dash=True, readable=False)
OUTPUT = click.Path(allow_dash=True, readable=False)
OUTPUT_DIRECTORY = click.Path(file_okay=False)


def combine_options(*decorators: Decorator) -> Decorator:
    """Return one decorator that is equivalent to stacking `decorators` in this order."""

    def apply_decorators(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply_decorators


def _set_log_level(context: click.Context, parameter: click.Parameter, is_quiet: bool) -> None:
    if is_quiet:
        log.setLevel(logging.WARNING)


def create_out_option(help_text: str, *, required: bool = True) -> Decorator:
    return click.option("--out", "-o", type=OUTPUT, required=required, help=help_text)


quiet = click.option(
    "--quiet",
    "-q",
    is_flag=True,
    expose_value=False,
    callback=_set_log_level,
    help="Print only problems.",
)
jobs = click.option(
    "--jobs", "-j", type=click.IntRange(1), help="Worker processes.  [default: all cores]"
)
layout = click.option(
    "--layout",
    type=click.Choice(["contest", "folders"]),
    help="Files named <series>_<n>, or one folder a series.  [default: by the names]",
)
series = click.option("--series", metavar="RANGES", help="Only these series, such as 1-3000.")
answer_format = click.option(
    "--format",
    type=click.Choice(["csv", "list"]),
    help="A row a picture, or only the extra files' names.  [default: list for .txt, else csv]",
)
# Passes `config` and `overrides`, the two arguments of `load_config`.
config_options = combine_options(
    click.option(
        "--config",
        type=INPUT,
        metavar="FILE_OR_PRESET",
        multiple=True,
        help="See `panocli config --help`. A later one overrides an earlier.",
    ),
    click.option(
        "--set", "overrides", metavar="KEY=VALUE", multiple=True, help="Change a setting."
    ),
)
corrections = click.option("--corrections", type=INPUT, help="Keep the reviewed rows of this CSV.")
matrix = click.option(
    "--matrix", type=INPUT, multiple=True, help="Your own distances or embeddings. Repeatable."
)
existing_work = click.option("--work", type=OUTPUT_DIRECTORY, help="A work folder to reuse.")
resume_options = combine_options(
    click.option(
        "--work",
        type=OUTPUT_DIRECTORY,
        help="Where finished results are kept.  [default: beside --out, ending in .work]",
    ),
    click.option("--scheduler", metavar="tcp://HOST:8786", help="Work on this Dask cluster."),
    click.option("--summary", type=OUTPUT, help="The run's JSON.  [default: in the work folder]"),
    click.option("--dry-run", is_flag=True, help="Say what would be done, and write nothing."),
    quiet,
)
# Passes keyword arguments for `run_all` and `measure`.
batch_options = combine_options(jobs, series, layout, resume_options)


def exit_if_incomplete(problems: object) -> None:
    """Exit with `EXIT_INCOMPLETE` if `problems` is not empty."""
    if problems:
        raise SystemExit(EXIT_INCOMPLETE)


def reject_inapplicable_options(names: Iterable[str], required_option: str) -> None:
    """Raise `UsageError` if any of the options `names`, which need `required_option`, is set."""
    context = click.get_current_context()
    inapplicable_names = set(names)
    for option in context.command.params:
        source = context.get_parameter_source(str(option.name))
        if option.name in inapplicable_names and source is ParameterSource.COMMANDLINE:
            flags = "/".join(option.opts + option.secondary_opts)
            raise click.UsageError(f"{flags} applies only with {required_option}")
