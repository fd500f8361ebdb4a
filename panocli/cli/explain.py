"""Define `panocli explain`."""

from typing import Any

import click

from panocli.cli import options
lazy from panocli.commands.explain import explain
lazy from panocli.io.files import STREAM, write_text
lazy from panocli.outliers.config.loading import load_config


@click.command(
    short_help="Draw and tell why one series got its verdicts.",
    epilog="\b\nExample:\n  panocli explain data/ 7 --out why.png",
)
@click.argument("data", type=options.INPUT)
@click.argument("series")
@options.create_out_option("The drawing, as a .png file.", required=False)
@options.config_options
@options.matrix
@options.layout
@options.quiet
def command(config: tuple[str, ...], overrides: tuple[str, ...], **arguments: Any) -> None:
    """Print the reason for each verdict in SERIES of DATA, and draw every step."""
    explanations = explain(config=load_config(config, overrides), **arguments)
    write_text(STREAM, "".join(f"{image}: {text}\n" for image, text in explanations.items()))
