"""Define `panocli make-series`."""

from typing import Any

import click

from panocli.cli import options
lazy from panocli.commands.make_series import make_series
lazy from panocli.training.synthesis.series import SeriesOptions

_SERIES_TYPES = (
    "sweep",
    "abutting",
    "rows",
    "column",
    "tiles",
    "brackets",
    "haze",
    "dark",
    "sideways",
)


@click.command(
    short_help="Cut labelled series from panoramas.",
    epilog="\b\nExample:\n  panocli make-series panoramas/ --out practice/ --count 1000",
)
@click.argument("panoramas", type=options.INPUT)
@click.option(
    "--out", "-o", type=options.OUTPUT_DIRECTORY, required=True, help="A new or empty folder."
)
@click.option("--count", type=click.IntRange(1), default=1000, show_default=True, help="Series.")
@click.option(
    "--pictures",
    "series_lengths",
    type=click.IntRange(3, 100),
    multiple=True,
    default=[5],
    show_default=True,
    help="Pictures a series; give it again for a mixture.",
)
@click.option(
    "--kind",
    "series_types",
    type=click.Choice(_SERIES_TYPES),
    multiple=True,
    default=["sweep"],
    show_default=True,
    help="How the pictures lie, or in what light; give it again for a mixture.",
)
@click.option(
    "--extra-share",
    "outlier_fraction",
    type=click.FloatRange(0, 0.5, max_open=True),
    help="Share of each series that is extra.  [default: any minority]",
)
@click.option(
    "--fov",
    "fov_range",
    type=(click.FloatRange(10, 140), click.FloatRange(10, 140)),
    metavar="LEAST MOST",
    help="Degrees across a picture.  [default: mostly 45 65, some 35 120]",
)
@click.option(
    "--aspect",
    "aspect_ratio",
    type=click.FloatRange(0.25, 4),
    help="Width over height.  [default: mixed]",
)
@click.option(
    "--side",
    "short_side",
    type=click.IntRange(32, 4000),
    default=300,
    show_default=True,
    help="Of the shorter.",
)
@click.option(
    "--cameras",
    "vary_camera",
    is_flag=True,
    help="Vary colour, blur, logos and JPEG quality by series.",
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@options.jobs
@options.quiet
def command(panoramas: str, out: str, count: int, jobs: int | None, **series_options: Any) -> None:
    """Cut series with a truth.txt from equirectangular PANORAMAS.

    PANORAMAS is a folder, or a CSV with the column file and optionally source,place,top,bottom
    and weight.
    """
    make_series(panoramas, out, count, SeriesOptions(**series_options), jobs)
