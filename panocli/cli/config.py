"""Define `panocli config`."""

import click

from panocli.cli import options
lazy from panocli.commands.config import print_config
lazy from panocli.outliers.config.loading import load_config


@click.command(
    short_help="Print the settings in force.",
    epilog="\b\nExample:\n  panocli config --config accurate --set least_panorama=2 > my.yaml",
)
@options.config_options
def command(config: tuple[str, ...], overrides: tuple[str, ...]) -> None:
    """Print the settings in force as commented YAML, which --config reads back.

    The presets are fast, default, accurate, all-cues and contest-2011.
    """
    print_config(load_config(config, overrides))
