"""Parse the arguments of `panocli group`."""

from typing import Any

import click

from panocli.cli import options
lazy from panocli.commands.group import group


@click.command(
    short_help="Sort loose pictures into their panoramas.",
    epilog="""\b
Examples:
  panocli group card/ --out groups.csv
  panocli group card/ --out groups.csv --into panoramas/ --copy""",
)
@click.argument("photos", type=options.INPUT, nargs=-1, required=True)
@options.create_out_option("The groups; - for standard output.")
@click.option(
    "--into", type=options.OUTPUT_DIRECTORY, help="Make a folder of links for each panorama."
)
@click.option("--copy", is_flag=True, help="With --into, copy the pictures instead.")
@options.corrections
@options.jobs
@options.resume_options
def command(**arguments: Any) -> None:
    """Find the panoramas among PHOTOS, and the order of each one's pictures.

    PHOTOS are folders of any depth, picture files, or - for paths on standard input.
    """
    options.exit_if_incomplete(group(**arguments).problems)
