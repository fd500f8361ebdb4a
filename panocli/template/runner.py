"""Match (image, template) file pairs in parallel, with one task for each image."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from panocli.errors import ImageError, InputError, PanocliError
from panocli.images.bit_depth import convert_template_to_uint8, to_uint8
from panocli.images.boxes import Match
from panocli.images.drawing import draw_matches, draw_score_map
from panocli.images.reading import read_pixels
from panocli.io.files import StrPath
from panocli.parallel.chunks import TaskFailure
from panocli.parallel.local_pool import run_local
from panocli.progress import log
from panocli.template.backbone import Backbone
from panocli.template.images import Pyramid
from panocli.template.match_tables import Pair, write_drawings
from panocli.template.pipeline import find_matches, prepare_template
from panocli.template.search import DEFAULT_WEIGHTS, Search
from panocli.template.weights import get_cache_path, load_backbone, resolve_weights


class FileMatches(NamedTuple):
    """The matches or the error message of each pair. Every pair is in exactly one of the two."""

    matches: dict[Pair, list[Match]]
    problems: dict[Pair, str]


class _MissingWeightsError(Exception):
    """An image needs the VGG weights, which have not been downloaded."""


def match_pairs(
    pairs: Sequence[Pair],
    search: Search,
    weights: StrPath,
    drawing_directory: Path | None,
    jobs: int | None,
) -> FileMatches:
    """Return the matches in the order of `pairs`, and log each pair that fails."""
    pairs_by_image = defaultdict(list)
    for pair in pairs:
        pairs_by_image[pair.image].append(pair)
    match_image = partial(_match_image, search=search, drawing_directory=drawing_directory)
    matches: dict[Pair, list[Match]] = {}
    problems: dict[Pair, str] = {}
    for image_pairs, result in _run_tasks(match_image, [*pairs_by_image.values()], weights, jobs):
        if isinstance(result, TaskFailure):
            result = FileMatches({}, dict.fromkeys(image_pairs, result.error_message))
        matches |= result.matches
        problems |= result.problems
        for pair, error_message in result.problems.items():
            log.warning("%s in %s: %s", pair.template, pair.image, error_message)
    return FileMatches({pair: matches[pair] for pair in pairs if pair in matches}, problems)


def _run_tasks(
    match_image: Callable[..., FileMatches | None],
    tasks: list[list[Pair]],
    weights: StrPath,
    jobs: int | None,
) -> Iterator[tuple[list[Pair], FileMatches | TaskFailure]]:
    """Yield each of `tasks` with its result, in order of completion.

    User-supplied `weights` are resolved first. The default weights are downloaded only if an image
    needs them, and those images are then run again.
    """
    run_in_pool = partial(run_local, jobs=jobs, unit="image")
    if weights != DEFAULT_WEIGHTS:
        yield from run_in_pool(partial(match_image, weights=resolve_weights(weights)), tasks)
        return

    cached_weights = weights if get_cache_path(DEFAULT_WEIGHTS).exists() else None
    deferred_tasks = []
    for task, result in run_in_pool(partial(match_image, weights=cached_weights), tasks):
        if result is None:
            deferred_tasks.append(task)
        else:
            yield task, result
    try:
        weights_path = resolve_weights(weights) if deferred_tasks else None
    except PanocliError as error:
        log.error("%s", error)
        failure = TaskFailure(
            f"VGG weights {weights!r} could not be downloaded; pass --weights FILE"
        )
        yield from ((task, failure) for task in deferred_tasks)
    else:
        yield from run_in_pool(partial(match_image, weights=weights_path), deferred_tasks)


def _match_image(
    pairs: list[Pair], *, search: Search, weights: StrPath | None, drawing_directory: Path | None
) -> FileMatches | None:
    """Match `pairs`, which share one image. Return None if it needs `weights` and they are None."""

    def load_required_backbone() -> Backbone:
        if weights is None:
            raise _MissingWeightsError
        return load_backbone(weights)

    try:
        image = read_pixels(pairs[0].image)
    except ImageError as error:
        return FileMatches({}, dict.fromkeys(pairs, str(error)))
    pyramid = Pyramid.from_array(to_uint8(image)[..., : image.shape[2]])

    templates = {}
    problems = {}
    for pair in pairs:
        try:
            pixels = read_pixels(pair.template)
            pixels = convert_template_to_uint8(pixels, image)[..., : pixels.shape[2]]
            templates[pair] = prepare_template(pyramid, pixels, search, bool(drawing_directory))
        except InputError as error:
            problems[pair] = str(error)
    try:
        results = find_matches(pyramid, [*templates.values()], search, load_required_backbone)
    except _MissingWeightsError:
        return None

    matches = {}
    for (pair, prepared), result in zip(templates.items(), results, strict=True):
        matches[pair] = result.matches
        if drawing_directory and result.score_map is not None:
            boxes = draw_matches(pyramid.pixels, result.matches, prepared.template.size)
            write_drawings(drawing_directory, pair, boxes, draw_score_map(result.score_map))
    return FileMatches(matches, problems)
