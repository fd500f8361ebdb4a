"""Define `panocli match-template`."""

from typing import Any

import click

from panocli.cli import options
from panocli.cli.measure import cue_options, run_cue_command
lazy from panocli.commands.match_template import match_template_files
lazy from panocli.template.search import Search, parse_angles, parse_scales

_SEARCH_OPTIONS = (
    "method",
    "scales",
    "angles",
    "mirror",
    "top",
    "threshold",
    "ignore_colour",
    "either_polarity",
    "exclusive",
    "weights",
    "draw",
)
_EXAMPLES = """\b
Examples:
  panocli match-template photos/ --template logo.png --out matches.csv
  panocli match-template sheet.png --template diode.png --out matches.csv \\
      --scales 0.5:2 --angles 0,90,180,270 --mirror --draw found/
  panocli match-template --pairs pairs.csv --top 1 --out matches.csv
  panocli match-template data/ --out strips.npy"""


@click.command("match-template", short_help="Find templates in pictures.", epilog=_EXAMPLES)
@click.argument("pictures", nargs=-1, type=options.INPUT)
@options.create_out_option("The matches as CSV; or, with no template, distance matrices as .npy.")
@click.option(
    "--template",
    "-t",
    "templates",
    type=options.INPUT,
    multiple=True,
    help="A picture to look for, or a folder of them. Transparent parts are ignored. Repeatable.",
)
@click.option("--pairs", type=options.INPUT, help="A CSV with the columns template,image.")
@click.option(
    "--method",
    type=click.Choice(["auto", "paper", "pixels"]),
    default="auto",
    show_default=True,
    help="paper is Kim et al. 2017; pixels is plain correlation, and needs no weights.",
)
@click.option("--scales", default="1", metavar="LEAST:MOST", help="Sizes to try.  [default: 1]")
@click.option(
    "--angles",
    default="0",
    metavar="A,B,...|FIRST:LAST[:STEP]",
    help="Degrees anticlockwise to try; 0:360 is any angle.  [default: 0]",
)
@click.option("--mirror", is_flag=True, help="Also try the template's mirror image.")
@click.option("--ignore-colour", is_flag=True, help="Also match other colours and contrasts.")
@click.option("--either-polarity", is_flag=True, help="Also match light on dark to dark on light.")
@click.option(
    "--exclusive", is_flag=True, help="Give each place to its best template, and print the counts."
)
@click.option(
    "--top", type=click.IntRange(1), metavar="K", help="The K best, whatever their score."
)
@click.option(
    "--threshold",
    type=float,
    help="The least score to report.  [default: 0.5; paper 0.7; pixels 0.8]",
)
@click.option(
    "--weights",
    type=options.INPUT,
    metavar="FILE|hf:OWNER/NAME",
    help="A VGG 11, 13, 16 or 19 as safetensors.  [default: timm/vgg16.tv_in1k]",
)
@click.option(
    "--draw", type=options.OUTPUT_DIRECTORY, help="Save boxes and score maps in this folder."
)
@cue_options
def command(
    pictures: tuple[str, ...],
    out: str,
    templates: tuple[str, ...],
    pairs: str | None,
    jobs: int | None,
    **arguments: Any,
) -> None:
    """Find each template in PICTURES, which are files and folders.

    A photograph that holds no plain copy is searched by a VGG, whose weights (59 MB) are then
    downloaded once. With no template and an --out that
    ends in .npy, seek each picture's edge strips in the rest of its series instead; only then
    do --config, --set and the options from --series to --dry-run apply.
    """
    search_options = {name: arguments.pop(name) for name in _SEARCH_OPTIONS}
    is_matrix_output = out.lower().endswith(".npy")
    if not templates and pairs is None:
        if not is_matrix_output:
            raise click.UsageError("give --template or --pairs; or an --out that ends in .npy")
        options.reject_inapplicable_options(search_options, "--template or --pairs")
        if len(pictures) != 1:
            raise click.UsageError(f"--out FILE.npy takes one DATA, not {len(pictures)}")
        run_cue_command("strips", pictures[0], out, jobs=jobs, **arguments)
        return

    options.reject_inapplicable_options(arguments, "--out FILE.npy and no template")
    if is_matrix_output:
        raise click.UsageError("matches are written as CSV: give an --out such as matches.csv")
    has_valid_inputs = bool(pictures) if pairs is None else not (pictures or templates)
    if not has_valid_inputs:
        raise click.UsageError("give either PICTURES with --template, or --pairs alone")
    weights = search_options.pop("weights")
    draw = search_options.pop("draw")
    search_options["scales"] = parse_scales(search_options["scales"])
    search_options["angles"] = parse_angles(search_options["angles"])
    search = Search(**search_options)
    result = match_template_files(
        pictures, templates, pairs, out, search, weights=weights, draw=draw, jobs=jobs
    )
    options.exit_if_incomplete(result.problems)
