"""Keep the bundled sample images out of a submission."""

import os
from pathlib import Path

from panocli.images.walk import ImageEntry
from panocli.io.file_types import CREDITS_FILE_NAME
from panocli.io.tables import read_table
from panocli.progress import log


def drop_sample_images(entries: list[ImageEntry]) -> list[ImageEntry]:
    """Return the (name, path) `entries` without the sample images, unless there are no others."""
    directories = {path.rpartition(os.sep)[0] for _, path in entries}
    sample_paths = {path for directory in directories for path in _list_sample_paths(directory)}
    user_entries = [entry for entry in entries if entry[1] not in sample_paths]
    if 0 < len(user_entries) < len(entries):
        log.info("skipped the %d images of the bundled sample", len(entries) - len(user_entries))
    return user_entries or entries


def _list_sample_paths(directory: str) -> list[str]:
    """Return the files in `directory` that its credits table lists with their actual sizes.

    Comparing the sizes retains a user's file that has replaced a sample image.
    """
    credits_path = Path(directory, CREDITS_FILE_NAME)
    if not credits_path.is_file():
        return []
    return [
        f"{directory}{os.sep}{row['image']}"
        for _, row in read_table(credits_path, ["image", "bytes"])
        if (path := Path(directory, row["image"])).is_file()
        and f"{path.stat().st_size}" == row["bytes"]
    ]
