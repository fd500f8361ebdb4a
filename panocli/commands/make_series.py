"""Generate a directory of labelled series from a user's panoramas."""

from pathlib import Path

from joblib import Parallel, delayed

from panocli.errors import InputError
from panocli.images.writing import encode_image
from panocli.io.file_types import TRUTH_FILE_NAME
from panocli.io.files import StrPath, write_text
from panocli.io.path_conflicts import check_path_conflicts
from panocli.outliers.series import MAX_SERIES_LENGTH
from panocli.progress import log, track_progress
from panocli.training.panorama_list import list_panoramas, read_panoramas
from panocli.training.synthesis.locations import LocationSampler
from panocli.training.synthesis.series import SeriesOptions, generate_series

_DEFAULT_MIN_FOV = 45  # degrees; panoramas keep enough resolution for a view this narrow
_BRACKET_SIZE = 3  # exposures of each member


def make_series(
    panoramas: StrPath, out: StrPath, series_count: int, options: SeriesOptions, jobs: int | None
) -> None:
    """Write `<series>_<n>.jpg` files to the empty directory `out`, and finally `truth.txt`."""
    output_directory = Path(out)
    if output_directory.is_dir() and any(output_directory.iterdir()):
        raise InputError(f"{out}: is not empty; pass a new or empty directory as --out")
    max_length = max(options.series_lengths)
    if "brackets" in options.series_types and _BRACKET_SIZE * max_length > MAX_SERIES_LENGTH:
        raise InputError(
            f"--pictures must be at most {MAX_SERIES_LENGTH // _BRACKET_SIZE} with --kind "
            f"brackets, not {max_length}: each view gives {_BRACKET_SIZE} images, and a series "
            f"has at most {MAX_SERIES_LENGTH}"
        )
    entries = list_panoramas(panoramas)
    truth_path = output_directory / TRUTH_FILE_NAME
    check_path_conflicts([panoramas], [truth_path])
    max_width = int(options.short_side * 360 / min(options.fov_range or [_DEFAULT_MIN_FOV]))
    sampler = LocationSampler(read_panoramas(entries, max_width))

    # Threads share the panoramas, and the work is in libraries that release the GIL.
    run_in_threads = Parallel(jobs or -1, prefer="threads", return_as="generator")
    tasks = (
        delayed(_write_series)(sampler, options, series_number, output_directory)
        for series_number in range(1, series_count + 1)
    )
    outlier_names = []
    with track_progress(series_count, "series") as advance:
        for names in run_in_threads(tasks):
            outlier_names += names
            advance(1)
    write_text(truth_path, "".join(f"{name}\n" for name in outlier_names))
    log.info("wrote %d series and truth.txt to %s", series_count, out)


def _write_series(
    sampler: LocationSampler, options: SeriesOptions, series_number: int, output_directory: Path
) -> list[str]:
    """Generate and write one series, and return the file names of its outliers."""
    series = generate_series(sampler, options, series_number)
    names = [f"{series_number}_{index + 1}.jpg" for index in range(len(series.images))]
    for name, image in zip(names, series.images, strict=True):
        jpeg = encode_image(image, "JPEG", quality=series.jpeg_quality)
        (output_directory / name).write_bytes(jpeg)
    return [name for name, is_outlier in zip(names, series.is_outlier, strict=True) if is_outlier]
