"""Compute and write the HOG descriptors of image files in worker processes."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from panocli.errors import ImageError, InputError
from panocli.hog.descriptor_files import (
    DescriptorFiles,
    claim_outputs,
    write_array_chunks,
    write_metadata,
)
from panocli.hog.options import Options
from panocli.io.files import write_bytes
from panocli.parallel.chunks import TaskFailure
from panocli.parallel.local_pool import run_local
from panocli.progress import log

# Lazy, so that only the workers import Numba and the decoders.
lazy from panocli.hog.drawing import draw_hog
lazy from panocli.hog.pipeline import iter_descriptor_strips
lazy from panocli.hog.pixels import to_pixel_array
lazy from panocli.hog.window_plan import get_window_plan
lazy from panocli.images.bit_depth import prepare_full_precision
lazy from panocli.images.reading import read_pixels
lazy from panocli.images.writing import encode_image


def describe_image_files(
    all_files: Sequence[DescriptorFiles], options: Options, *, draw: bool, jobs: int | None
) -> dict[Path, str]:
    """Write the outputs of each image; log and return an error message for each that failed."""
    task = partial(_try_write_outputs, options=options, draw=draw)
    error_messages = {}
    for files, result in run_local(task, all_files, jobs=jobs, unit="image"):
        if isinstance(result, TaskFailure):
            error_messages[files.image] = result.error_message
            log.warning("%s: %s", files.image, result.error_message)
    return error_messages


def _try_write_outputs(
    files: DescriptorFiles, *, options: Options, draw: bool
) -> TaskFailure | None:
    """Run `_write_outputs`, and return an input error as the failure of this image alone."""
    try:
        _write_outputs(files, options, draw)
    except ImageError as error:
        return TaskFailure(error.error_message)
    except InputError as error:  # the image is too small, or an output path is in use
        return TaskFailure(str(error))
    return None


def _write_outputs(files: DescriptorFiles, options: Options, draw: bool) -> None:
    pixels = to_pixel_array(prepare_full_precision(read_pixels(files.image)))
    plan = get_window_plan(pixels.shape[:2], *options)
    window_count, descriptor_length = plan.shape
    claim_outputs(files, 4 * window_count * (descriptor_length + 4), draw)
    strips = iter_descriptor_strips(pixels, plan)
    write_array_chunks(files.descriptors, plan.shape, np.float32, strips)
    write_array_chunks(files.boxes, (window_count, 4), np.int32, plan.iter_boxes())
    write_metadata(files, options._asdict())
    if draw:
        write_bytes(files.drawing, encode_image(draw_hog(pixels, **options._asdict())))
