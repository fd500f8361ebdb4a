"""Run a HOG detector on image files, and write the results in the formats of `match-template`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from panocli.hog.detector import HogDetector, check_selection_options
from panocli.hog.detector_file import load_detector
from panocli.hog.drawing import rasterize_window_scores
from panocli.images.boxes import Match
from panocli.images.drawing import draw_matches, draw_score_map
from panocli.images.reading import read_rgb
from panocli.images.walk import list_image_paths
from panocli.io.files import StrPath
from panocli.io.path_conflicts import check_path_conflicts
from panocli.parallel.chunks import TaskFailure
from panocli.parallel.local_pool import run_local
from panocli.progress import format_count, log
from panocli.template.match_tables import Pair, list_drawing_outputs, write_drawings, write_matches


def detect_objects(
    sources: Sequence[StrPath],
    detector_path: StrPath,
    output_path: StrPath,
    *,
    threshold: float | None = None,
    top: int | None = None,
    draw: StrPath | None = None,
    jobs: int | None = None,
) -> dict[Path, str]:
    """Write the detections in `sources`, which are image files and directories, as CSV.

    `draw` is a directory for drawings. Return an error message for each image that failed.
    """
    check_selection_options(threshold, top)
    image_paths = dict.fromkeys(
        path for source in sources for path in list_image_paths(Path(source))
    )
    pairs = [Pair(path, Path(detector_path)) for path in image_paths]
    drawing_directory = Path(draw) if draw else None
    drawings = [
        output
        for pair in pairs
        if drawing_directory
        for output in list_drawing_outputs(drawing_directory, pair)
    ]
    check_path_conflicts([detector_path, *image_paths], [output_path, *drawings])

    task = partial(_detect_in_file, load_detector(detector_path), threshold, top, drawing_directory)
    detections = {}
    error_messages = {}
    for pair, result in run_local(task, pairs, jobs=jobs, unit="image"):
        if isinstance(result, TaskFailure):
            error_messages[pair.image] = message = result.error_message
            log.warning("%s", message if str(pair.image) in message else f"{pair.image}: {message}")
        else:
            detections[pair] = result

    write_matches(output_path, {pair: detections[pair] for pair in pairs if pair in detections})
    log.info(
        "Wrote %s to %s, from %d of %s",
        format_count(sum(map(len, detections.values())), "detection"),
        output_path,
        len(detections),
        format_count(len(pairs), "image"),
    )
    return error_messages


def _detect_in_file(
    detector: HogDetector,
    threshold: float | None,
    top: int | None,
    drawing_directory: Path | None,
    pair: Pair,
) -> list[Match]:
    """Return the detections in `pair.image`, and draw them if there is a `drawing_directory`."""
    image = read_rgb(pair.image)
    windows = detector.score(image)
    detections = detector.select_detections(windows, threshold, top)
    if drawing_directory:
        score_map = rasterize_window_scores(*windows, np.array(image.shape[1::-1]))
        box_drawing = draw_matches(image, detections, detector.window_size)
        write_drawings(drawing_directory, pair, box_drawing, draw_score_map(score_map))
    return detections
