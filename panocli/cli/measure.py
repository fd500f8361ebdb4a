"""Parse the commands that measure one cue, such as `panocli histdist`."""

from typing import Any

import click

from panocli.cli import options
from panocli.cues.registry import CueEntry
lazy from panocli.commands.measure import measure
lazy from panocli.outliers.config.loading import load_config

# Everything that `run_cue_command` takes besides the cue, DATA and --out.
cue_options = options.combine_options(options.config_options, options.batch_options)


def run_cue_command(
    cue_name: str,
    data: str,
    out: str,
    config: tuple[str, ...],
    overrides: tuple[str, ...],
    **batch_arguments: Any,
) -> None:
    """Call `measure` with a command's parsed arguments, and exit with 3 if it has problems."""
    result = measure(cue_name, data, out, config=load_config(config, overrides), **batch_arguments)
    options.exit_if_incomplete(result.problems)


def create_cue_command(cue: CueEntry) -> click.Command:
    """Return the command that writes the matrices of `cue`."""

    @click.command(
        cue.command,
        short_help=f"Distances by {cue.summary}.",
        help=f"Measure every pair of pictures in each series of DATA by {cue.summary}.",
        epilog=f"\b\nExample:\n  panocli {cue.command} data/ --out {cue.matrix_stem}.npy",
    )
    @click.argument("data", type=options.INPUT)
    @options.create_out_option("The matrices, as a .npy file.")
    @cue_options
    def command(**arguments: Any) -> None:
        run_cue_command(cue.name, **arguments)

    return command
