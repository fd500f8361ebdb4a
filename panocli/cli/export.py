"""Parse `panocli export`."""

from typing import Any

import click

from panocli.cli import options
lazy from panocli.commands.export import export
lazy from panocli.outliers.config.loading import load_config


@click.command(
    short_help="Write the evidence and the embeddings, for a model of your own.",
    epilog="\b\nExample:\n  panocli export data/ --pairs pairs.csv --embeddings embeddings.npy",
)
@click.argument("data", type=options.INPUT)
@click.option("--pairs", type=options.OUTPUT, help="A CSV with a row for each pair of a series.")
@click.option(
    "--embeddings", type=options.OUTPUT, help="A .npy file of (series, pictures, values)."
)
@options.config_options
@options.matrix
@options.jobs
@options.series
@options.layout
@options.existing_work
@options.quiet
def command(config: tuple[str, ...], overrides: tuple[str, ...], **arguments: Any) -> None:
    """Measure the config's cues on every pair of each series in DATA, or embed each picture."""
    problems = export(config=load_config(config, overrides), **arguments)
    options.exit_if_incomplete(problems)
