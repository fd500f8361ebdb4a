"""Define `panocli hog`."""

from typing import Any

import click

from panocli.cli import options
from panocli.cli.hog_options import HOG_OPTION_NAMES, create_hog_options
from panocli.cli.measure import cue_options, run_cue_command
from panocli.hog.defaults import DEFAULTS
lazy from panocli.commands.hog import write_hog_descriptors
lazy from panocli.hog.options import Options

_EXAMPLES = """\b
Examples:
  panocli hog data/ --out hog.npy
  panocli hog photos/ --descriptors hogs/ --kind ghog --multiscale --draw"""


@click.command("hog", short_help="Dense HOG descriptors, or distances by them.", epilog=_EXAMPLES)
@click.argument("data", nargs=-1, required=True, type=options.INPUT)
@options.create_out_option("Write each series' distance matrix to this .npy file.", required=False)
@click.option(
    "--descriptors",
    type=options.OUTPUT_DIRECTORY,
    help="Write each picture's descriptors and window boxes under this folder.",
)
@create_hog_options()
@click.option(
    "--multiscale", is_flag=True, help="Describe every scale that fits; so does --factor."
)
@click.option("--draw", is_flag=True, help="Also write a picture of oriented strokes.")
@cue_options
def command(
    data: tuple[str, ...],
    out: str | None,
    descriptors: str | None,
    multiscale: bool,
    draw: bool,
    jobs: int | None,
    **arguments: Any,
) -> None:
    """Histograms of oriented gradients.

    With --out, measure every pair of pictures in each series of DATA by gradient structure,
    band by band; the options from --config on apply. With --descriptors, DATA is any
    pictures and folders; the options from --kind to --draw apply, and --jobs.
    """
    hog_arguments = {name: arguments.pop(name) for name in HOG_OPTION_NAMES}
    if out is not None and descriptors is None:
        options.reject_inapplicable_options([*hog_arguments, "multiscale", "draw"], "--descriptors")
        if len(data) > 1:
            raise click.UsageError(f"--out takes one DATA argument, not {len(data)}")
        run_cue_command("gradients", data[0], out, jobs=jobs, **arguments)
    elif descriptors is not None and out is None:
        options.reject_inapplicable_options(arguments, "--out")
        hog_options = Options(factor=DEFAULTS.factor if multiscale else None)._replace(
            **{name: value for name, value in hog_arguments.items() if value is not None}
        )
        options.exit_if_incomplete(
            write_hog_descriptors(data, descriptors, hog_options, draw=draw, jobs=jobs)
        )
    else:
        raise click.UsageError("pass either --out FILE.npy or --descriptors DIRECTORY")
