"""Print the effective settings."""

from panocli.io.files import STREAM, write_text
from panocli.outliers.config.loading import ConfigSource, format_commented_yaml, load_config


def print_config(config: ConfigSource = None) -> None:
    """Write `config` to standard output as commented YAML."""
    write_text(STREAM, format_commented_yaml(load_config(config)))
