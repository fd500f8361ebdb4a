"""Parse `panocli cluster`."""

from typing import Any

import click

from panocli.cli import options
lazy from panocli.commands.cluster import cluster
lazy from panocli.outliers.config.loading import load_config


@click.command(
    short_help="Label every picture from matrix files.",
    epilog="\b\nExample:\n  panocli cluster hist.npy feat.npy --out answers.csv",
)
@click.argument("matrices", type=options.INPUT, nargs=-1, required=True)
@options.create_out_option("The answers; - for standard output.")
@options.answer_format
@options.config_options
@click.option(
    "--data", type=options.INPUT, help="For a lone matrix of your own: the pictures' names."
)
@click.option(
    "--threshold", type=float, help="And the distance up to which it links.  [default: 0.3]"
)
@options.quiet
def command(config: tuple[str, ...], overrides: tuple[str, ...], **arguments: Any) -> None:
    """Fuse the cues in MATRICES, with any of your own that the config was calibrated with.

    One plain NumPy file of distances also works alone, by single linkage.
    """
    result = cluster(config=load_config(config, overrides), **arguments)
    options.exit_if_incomplete(result.problems)
