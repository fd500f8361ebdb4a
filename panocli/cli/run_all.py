"""Parse `panocli run-all`."""

import time
from typing import Any

import click

from panocli.cli import options
lazy from panocli.commands.run_all import run_all
lazy from panocli.outliers.config.loading import load_config
lazy from panocli.outliers.deadline import parse_deadline


@click.command(
    short_help="Label every picture: the whole job.",
    epilog="""\b
Examples:
  panocli run-all data/ --out answers.csv
  panocli run-all data/ --out submission.txt --config accurate --deadline 07:30""",
)
@click.argument("data", type=options.INPUT, required=False, metavar="DATA")
@options.create_out_option("The answers; - for standard output.")
@click.option(
    "--format",
    type=click.Choice(["csv", "list", "paths"]),
    help="A row a picture, or only the extra files' names, or their full paths.  "
    "[default: list for .txt, else csv]",
)
@click.option("--null", "-0", is_flag=True, help="End each path with a zero byte, for xargs -0.")
@options.config_options
@click.option("--deadline", metavar="07:30|45m", help="Write a complete file by then.")
@options.corrections
@options.matrix
@click.option(
    "--report",
    type=options.OUTPUT,
    is_flag=False,
    flag_value="",
    help="Also write the review page.  [default: beside --out, ending in .html]",
)
@options.batch_options
def command(
    data: str | None,
    report: str | None,
    config: tuple[str, ...],
    overrides: tuple[str, ...],
    deadline: str | None,
    **arguments: Any,
) -> None:
    """Label every picture in DATA as a member of its series' panorama, or extra.

    DATA is a folder, a CSV manifest of series,path, or - for paths on standard input.
    """
    start_time = time.time()  # before the lazy imports, which count toward the deadline
    if data is None:
        # In `--report data/`, the option's optional value has consumed the argument.
        if not report or report.lower().endswith((".html", ".htm")):
            raise click.UsageError("Missing argument 'DATA'.")
        data = report
        report = ""
    result = run_all(
        data,
        deadline=None if deadline is None else parse_deadline(deadline, start_time),
        config=load_config(config, overrides),
        report=True if report == "" else report,
        **arguments,
    )
    options.exit_if_incomplete(result.problems)
