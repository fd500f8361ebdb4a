"""Define `panocli report`."""

from typing import Any

import click

from panocli.cli import options
lazy from panocli.commands.report import write_report
lazy from panocli.outliers.config.loading import load_config


@click.command(
    short_help="Write the page for reviewing and correcting answers or groups.",
    epilog="\b\nExample:\n  panocli report data/ answers.csv --out report.html",
)
@click.argument("data", type=options.INPUT)
@click.argument("answers", type=options.INPUT)
@options.create_out_option("The page.")
@click.option("--truth", type=options.INPUT, help="Show the mistakes first, and the calibration.")
@click.option(
    "--limit",
    type=click.IntRange(1),
    default=200,
    show_default=True,
    help="Series or panoramas to show.",
)
@click.option("--work", type=options.INPUT, help="The run's work folder, if moved.")
@options.config_options
@options.matrix
@options.jobs
@options.series
@options.layout
@options.quiet
def command(config: tuple[str, ...], overrides: tuple[str, ...], **arguments: Any) -> None:
    """Write one self-contained page with the least sure first. ANSWERS is from run-all or group."""
    write_report(
        config=load_config(config, overrides) if config or overrides else None, **arguments
    )
