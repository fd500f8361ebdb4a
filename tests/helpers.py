"""Provide the sample data, and run the installed `panocli` command."""

import csv
import io
import shutil
import subprocess
import sys
import time
from pathlib import Path

from panocli.images.reading import read_rgb

ROOT = Path(__file__).parents[1]
SAMPLE_DIRECTORY = ROOT / "data" / "sample_series"
SAMPLE_OUTLIERS = set((SAMPLE_DIRECTORY / "truth.txt").read_text().split())
COMMAND = str(Path(sys.executable).with_name("panocli"))
_SAMPLE_SERIES_COUNT = 12
_IMAGE_NUMBERS = range(1, 6)


def run_panocli(*arguments, exit_code=0, **options):
    """Run the command, and assert that it ends with `exit_code` and without a traceback."""
    result = subprocess.run(
        [COMMAND, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        timeout=240,
        **options,
    )
    assert result.returncode == exit_code, result.stderr
    assert "Traceback" not in result.stderr
    return result


def start_panocli(*arguments, **options):
    """Start the command in the background, with its standard error piped."""
    return subprocess.Popen([COMMAND, *map(str, arguments)], stderr=subprocess.PIPE, **options)


def read_rows(source):
    """Parse `source`, which is CSV text or a `Path`, as a list of dictionaries."""
    text = source if isinstance(source, str) else source.read_text(errors="surrogateescape")
    return list(csv.DictReader(io.StringIO(text, newline="")))


def load_sample_series(series_number):
    """Return the five RGB images of a sample series."""
    return [
        read_rgb(SAMPLE_DIRECTORY / f"{series_number}_{image_number}.jpg")
        for image_number in _IMAGE_NUMBERS
    ]


def copy_sample_series(directory, series_count):
    """Fill `directory` with `series_count` series in the contest layout, cycling the sample."""
    directory.mkdir(parents=True, exist_ok=True)
    for index in range(series_count):
        for image_number in _IMAGE_NUMBERS:
            source = SAMPLE_DIRECTORY / f"{index % _SAMPLE_SERIES_COUNT + 1}_{image_number}.jpg"
            shutil.copy(source, directory / f"{index + 1}_{image_number}.jpg")
    return directory


def create_files(directory, *names):
    """Create a one-byte file for each of the relative paths `names`, and return `directory`."""
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(b"x")
    return directory


def wait_until(condition, timeout_seconds=90):
    """Poll `condition()` until it is true, and return its value."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"condition is false after {timeout_seconds} s"
        time.sleep(0.02)
    return result
