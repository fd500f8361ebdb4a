"""Define `panocli calibrate`."""

from typing import Any

import click

from panocli.cli import options
lazy from panocli.commands.calibrate import calibrate
lazy from panocli.outliers.config.loading import load_config


@click.command(
    short_help="Refit the decision on labelled series.",
    epilog="\b\nExample:\n  panocli calibrate practice/ practice/truth.txt --out my.yaml",
)
@click.argument("data", type=options.INPUT)
@click.argument("truth", type=options.INPUT)
@options.create_out_option("The new config; a fitted model is written beside it.")
@click.option(
    "--from-scratch", is_flag=True, help="Fit every coefficient anew: for thousands of series."
)
@options.matrix
@options.config_options
@options.jobs
@options.series
@options.layout
@options.existing_work
@options.quiet
def command(config: tuple[str, ...], overrides: tuple[str, ...], **arguments: Any) -> None:
    """Refit the fusion, or the 2011 knots, on DATA, and print the cross-validated gain."""
    result = calibrate(config=load_config(config, overrides), **arguments)
    click.echo(f"accuracy before  {result.before:.2%} of {result.pictures} pictures")
    click.echo(f"accuracy after   {result.after:.2%} (cross-validated)")
    if not result.adopted:
        click.echo("the refit is not clearly better, so the config keeps the present numbers")
