"""Define `panocli detect`."""

from typing import Any

import click

from panocli.cli import options
lazy from panocli.commands.detect import detect_objects


@click.command(
    short_help="Find things with a HOG detector.",
    epilog="\b\nExample:\n  panocli detect photos/ --detector faces.json --out faces.csv",
)
@click.argument("pictures", nargs=-1, required=True, type=options.INPUT)
@click.option(
    "--detector", "detector_path", type=options.INPUT, required=True, help="From train-detector."
)
@options.create_out_option("The detections as CSV, with the columns of match-template.")
@click.option("--threshold", type=float, help="The least score to report.  [default: 0]")
@click.option(
    "--top", type=click.IntRange(1), metavar="K", help="The K best, whatever their score."
)
@click.option(
    "--draw", type=options.OUTPUT_DIRECTORY, help="Save boxes and score maps in this folder."
)
@options.jobs
@options.quiet
def command(pictures: tuple[str, ...], detector_path: str, out: str, **arguments: Any) -> None:
    """Score every window of PICTURES, which are files and folders, at every scale."""
    options.exit_if_incomplete(detect_objects(pictures, detector_path, out, **arguments))
