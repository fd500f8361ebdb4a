"""Define `panocli list`."""

from typing import Any

import click

from panocli.cli import options
lazy from panocli.commands.list_pictures import list_pictures


@click.command(
    short_help="Print the order of the series and their pictures.",
    epilog="\b\nExample:\n  panocli list data/ --out order.csv",
)
@click.argument("data", type=options.INPUT)
@click.option("--out", "-o", type=options.OUTPUT, default="-", help="[default: standard output]")
@options.series
@options.layout
@options.quiet
def command(**arguments: Any) -> None:
    """Write a CSV that gives each picture of DATA its two indices in a matrix file."""
    list_pictures(**arguments)
