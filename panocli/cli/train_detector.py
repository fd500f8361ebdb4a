"""Define `panocli train-detector`."""

from typing import Any

import click

from panocli.cli import options
from panocli.cli.hog_options import create_hog_options
lazy from panocli.commands.train_detector import train_detector


@click.command(
    short_help="Train a HOG detector.",
    epilog="\b\nExample:\n  panocli train-detector faces/ backgrounds/ --mirror --out faces.json",
)
@click.argument("examples", type=options.INPUT)
@click.argument("backgrounds", type=options.INPUT)
@options.create_out_option("The detector, as JSON.")
@click.option("--mirror", is_flag=True, help="Also learn each example's mirror image.")
@create_hog_options(unit="by the examples", window="by the examples", norm="l2-hys")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@options.quiet
def command(**arguments: Any) -> None:
    """Learn from EXAMPLES, each cropped to one thing, and BACKGROUNDS, which hold none."""
    train_detector(**{name: value for name, value in arguments.items() if value is not None})
