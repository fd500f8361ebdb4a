"""Define the data that the review page's script receives, and render the page's template.

The script has no CSV writer: it saves a line as a row's `head` plus an assignment's `tail`.
"""

import base64
import hashlib
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypedDict
from urllib.parse import quote

import numpy as np
lazy from jinja2 import Environment, PackageLoader, StrictUndefined

from panocli.io.files import StrPath, is_stream, write_text
from panocli.io.tables import format_csv_lines
from panocli.progress import log
from panocli.report.explanations import replace_invalid_utf8
lazy from panocli.report.plots import plot_confidence_histogram

_MAX_LISTED_PROBLEMS = 2000


class RunInfo(NamedTuple):
    """The input path and the summary of the run under review."""

    data: StrPath
    summary: Mapping[str, Any]  # empty if the run's summary is not available


class CsvRow(NamedTuple):
    """One row of the saved CSV, displayed or not. `model.js` reads the fields by position."""

    head: str  # the CSV cells that identify the image
    tail: str  # the remaining cells, as the run wrote them
    file_size: int  # part of the storage key, so that a replaced image inherits no correction
    scope: str  # the namespace of `assignment_name`
    assignment_name: str | None  # empty for an outlier, None for an image that was not judged
    error_probability: float
    is_reviewed: bool
    list_line: str = ""  # the image's line in a contest list


class Assignment(TypedDict):
    """A panorama that images can be assigned to. An empty `name` stands for no panorama."""

    name: str
    label: str
    tail: str  # replaces `CsvRow.tail` in a reviewed row with this assignment


class Card(TypedDict):
    """One displayed image."""

    row_index: int
    image: str
    confidence: float | None
    error_text: str  # empty unless the ground truth contradicts the prediction
    explanation: str
    thumbnail_url: str
    original_urls: list[str]  # tried in order
    neighbours: list[tuple[int, str]]  # row index, and the side of this image that it adjoins


class Section(TypedDict):
    """One displayed series or group."""

    title: str
    name: str
    note: str
    assignments: list[Assignment]  # a click toggles an image between the first one and none
    spare_assignments: list[Assignment]  # for new panoramas; empty disables move, join and split
    cards: list[Card]


class Review(TypedDict):
    """The JSON object that is embedded in the page."""

    section_noun: str  # plural, for the progress text
    csv_header: str
    rows: list[CsvRow]
    outlier_assignment: Assignment
    main_panorama_name: str | None  # the assignment name of a series' members; None for groups
    sections: list[Section]
    can_save_list: bool | None  # None where a contest list does not apply


def format_csv_head(*values: object) -> str:
    """Format `values` as the first cells of a CSV line, with a trailing comma."""
    return format_csv_lines([(*values, "")])[0][:-1]


def format_csv_tail(*values: object) -> str:
    """Format `values` as the last cells of a CSV line, with the line terminator."""
    return format_csv_lines([("", *values)])[0][1:]


def compute_error_probability(confidence: float | None) -> float:
    """Return 1 - `confidence`, or 0 for an image that was not judged."""
    return 0 if confidence is None else round(1 - confidence, 4)


def get_file_size(path: str | None) -> int:
    """Return the size of `path` in bytes, or 0 if it is None or inaccessible."""
    with suppress(OSError):
        return os.stat(path or "").st_size  # noqa: PTH116 (a Path costs more than the call)
    return 0


def encode_data_url(image_bytes: bytes | None, media_subtype: str = "jpeg") -> str:
    """Return `image_bytes` as a base64 data URL, or an empty string for no image."""
    if not image_bytes:
        return ""
    return f"data:image/{media_subtype};base64,{base64.b64encode(image_bytes).decode()}"


def get_original_urls(image_path: str, page_path: StrPath) -> list[str]:
    """Return the absolute URL of `image_path`, and its URL relative to `page_path`.

    The relative URL still resolves after the page and the images are moved together.
    """
    relative_path = os.path.relpath(image_path, Path(page_path).absolute().parent)
    return [Path(image_path).absolute().as_uri(), f"./{quote(os.fsencode(relative_path))}"]


def write_review(
    output_path: StrPath,
    review: Review,
    run: RunInfo,
    metadata: Sequence[tuple[str, str]],
    problems: Sequence[tuple[str, str]],
    heading: str,
    calibration_svg: bytes | None = None,
) -> None:
    """Render `review` as a self-contained HTML file at `output_path`.

    `metadata` holds (term, text) pairs for the overview, and `problems` holds (image, status)
    pairs. `heading` states how the sections were selected and sorted.
    """
    loader = PackageLoader("panocli.report", "web")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    data_path = Path() if is_stream(run.data) else Path(run.data)
    source = f"{data_path.resolve()}" + (", from standard input" if is_stream(run.data) else "")
    summary = run.summary
    if summary:
        version = summary["versions"]["panocli"]
        start_time = summary["started"].replace("T", " at ")
        run_text = f"{start_time}, in {summary['seconds']:.1f} s, by panocli {version}"
        metadata = [("Run", run_text), *metadata]
    warnings = [("Warning", text) for text in summary.get("warnings", [])]
    confidences = np.array(
        [1 - row.error_probability for row in review["rows"] if row.assignment_name is not None]
    )
    html = environment.get_template("page.html").render(
        review=review,
        storage_id=hashlib.sha256(os.fsencode(review["csv_header"] + source)).hexdigest()[:16],
        metadata=[("Data", source), *metadata, *warnings],
        problems=problems,
        max_problems=_MAX_LISTED_PROBLEMS,
        heading=heading,
        confidence_plot_url=encode_data_url(plot_confidence_histogram(confidences), "svg+xml"),
        calibration_plot_url=encode_data_url(calibration_svg, "svg+xml"),
    )
    write_text(output_path, replace_invalid_utf8(html))
    log.info("wrote %s", output_path)
