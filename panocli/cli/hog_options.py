"""Define the command-line options of a HOG descriptor."""

from typing import Any

import click

from panocli.cli import options
from panocli.hog.defaults import DEFAULTS

HOG_OPTION_NAMES = DEFAULTS._fields


def _parse_size(text: str) -> int | tuple[int, ...]:
    try:
        return tuple(map(int, text.split(","))) if "," in text else int(text)
    except ValueError:
        raise click.BadParameter(f"{text!r} is not an integer or HEIGHT,WIDTH") from None


_SIZE_SETTINGS: dict[str, Any] = {"type": _parse_size, "metavar": "N|H,W"}


def create_hog_options(**displayed_defaults: str) -> options.Decorator:
    """Return a decorator that adds the options, each of which is None unless the user passes it.

    `displayed_defaults` replace the values of `DEFAULTS` in the help text.
    """

    def create_option(name: str, description: str, **settings: Any) -> options.Decorator:
        default = displayed_defaults.get(name, getattr(DEFAULTS, name))
        return click.option(f"--{name}", help=f"{description}  [default: {default}]", **settings)

    return options.combine_options(
        create_option("kind", "shog, phog, ohog, ghog, or such as shog+ohog."),
        create_option("factor", "Ratio of scales.", type=float),
        create_option("unit", "Pixels in a unit.", **_SIZE_SETTINGS),
        create_option("window", "Units in a window.", **_SIZE_SETTINGS),
        create_option("step", "Units between windows.", **_SIZE_SETTINGS),
        create_option("cell", "Units in a cell.", **_SIZE_SETTINGS),
        create_option("bins", "Bins of direction.", type=int),
        click.option(
            "--signed/--unsigned", default=None, help="Bins over 360 degrees (default) or 180."
        ),
        create_option("norm", "l2, l2-hys, l1 or l1-sqrt."),
        create_option("gradient", "central or forward."),
    )
