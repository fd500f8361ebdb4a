"""Register the subcommands of `panocli`, and set up its logging, signals and exit codes."""

import errno
import logging
import os
import signal
import sys
from types import FrameType

import click

from panocli.cli import (
    calibrate,
    cluster,
    config,
    detect,
    evaluate,
    explain,
    export,
    group,
    hog,
    list_pictures,
    make_series,
    match_template,
    merge,
    report,
    run_all,
    train,
    train_detector,
)
from panocli.cli.measure import create_cue_command
from panocli.cues.registry import CUES
from panocli.errors import EXIT_FAILED, PanocliError
from panocli.progress import log, silence_decoders
from panocli.version import __version__

_COMMANDS = {
    "run-all": run_all.command,
    "group": group.command,
    "cluster": cluster.command,
    "evaluate": evaluate.command,
    "merge": merge.command,
    "config": config.command,
    "explain": explain.command,
    "report": report.command,
    "calibrate": calibrate.command,
    "make-series": make_series.command,
    "train": train.command,
    "hog": hog.command,
    "train-detector": train_detector.command,
    "detect": detect.command,
    "match-template": match_template.command,
    "list": list_pictures.command,
    "export": export.command,
}
_SIGNAL_EXIT_BASE = 128  # shells report termination by signal N as 128 + N
# These describe the state of the machine and not a bug, so they are logged without a traceback.
_ENVIRONMENT_ERRNOS = {
    errno.ENOSPC,
    errno.EDQUOT,
    errno.EIO,
    errno.EROFS,
    errno.EACCES,
    errno.EMFILE,
    errno.ENOMEM,
    errno.ENAMETOOLONG,
}


@click.group(
    commands=_COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="\b\nExample:\n  panocli run-all data/ --out answers.csv",
)
@click.version_option(__version__, prog_name="panocli")
def cli() -> None:
    """Find the pictures that do not belong to each series' panorama."""


for _cue in CUES.values():
    if _cue.command not in cli.commands:
        cli.add_command(create_cue_command(_cue))


def main() -> None:
    """Run the command line, and convert expected errors to a message and an exit code."""
    _reopen_closed_streams()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads busy-wait
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, _exit_on_signal)
    log.setLevel(logging.INFO)
    log.addHandler(logging.StreamHandler())
    silence_decoders()
    try:
        cli(prog_name="panocli")
    except PanocliError as error:
        log.error("Error: %s", error)
        sys.exit(error.exit_code)
    except OSError as error:
        log.error("Error: %s", error, exc_info=error.errno not in _ENVIRONMENT_ERRNOS)
        sys.exit(EXIT_FAILED)
    finally:
        _flush_standard_streams()


def _reopen_closed_streams() -> None:
    """Open closed standard streams on /dev/null, or the next file would get their descriptor."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            stream = os.fdopen(os.open(os.devnull, os.O_RDWR), mode)
            os.set_inheritable(stream.fileno(), True)
            setattr(sys, name, stream)


def _exit_on_signal(signal_number: int, frame: FrameType | None) -> None:
    signal.signal(signal_number, signal.SIG_IGN)  # the clean-up is short, and must complete
    raise SystemExit(_SIGNAL_EXIT_BASE + signal_number)


def _flush_standard_streams() -> None:
    """Flush or discard buffered output, or a broken pipe would make Python exit with 120."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
