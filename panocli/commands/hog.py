"""Write the HOG descriptors of image files."""

from collections.abc import Sequence
from pathlib import Path

from panocli.hog.descriptor_files import list_descriptor_files
from panocli.hog.options import DescriptorSpec, Options
from panocli.hog.runner import describe_image_files
from panocli.io.files import StrPath
from panocli.io.path_conflicts import check_path_conflicts
from panocli.progress import format_count, log


def write_hog_descriptors(
    sources: Sequence[StrPath],
    output_directory: StrPath,
    options: Options,
    *,
    draw: bool = False,
    jobs: int | None = None,
) -> dict[Path, str]:
    """Write descriptors and boxes for `sources`, which are image files and directories.

    Return an error message for each image that failed; the other images are written.
    """
    DescriptorSpec(options)  # raises one error for an invalid option, not one per image
    all_files = list_descriptor_files([Path(source) for source in sources], Path(output_directory))
    # Ownership is checked later, per image, so that a path in use fails only that image.
    output_paths = [
        path for files in all_files for path in (files.descriptors, files.boxes, files.metadata)
    ]
    check_path_conflicts([files.image for files in all_files], output_paths)
    error_messages = describe_image_files(all_files, options, draw=draw, jobs=jobs)
    log.info(
        "Described %d of %s in %s",
        len(all_files) - len(error_messages),
        format_count(len(all_files), "image"),
        output_directory,
    )
    return error_messages
