"""Define `panocli merge`."""

import click

from panocli.cli import options
lazy from panocli.commands.merge import merge


@click.command(
    short_help="Join the answers of ranges of series.",
    epilog="\b\nExample:\n  panocli merge first.csv second.csv --out answers.csv",
)
@click.argument("answers", type=options.INPUT, nargs=-1, required=True)
@options.create_out_option("The joined answers; - for standard output.")
@options.answer_format
@options.quiet
def command(answers: tuple[str, ...], out: str, format: str | None) -> None:
    """Join ANSWERS files. Gaps are named and exit 3; conflicts are named and write nothing."""
    options.exit_if_incomplete(merge(answers, out, format=format).problems)
