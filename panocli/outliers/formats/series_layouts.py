"""Group image files into series: by contest names (`<series>_<number>.jpg`), or by directory."""

import re
from collections import Counter
from collections.abc import Iterable

from panocli.errors import InputError
from panocli.images.walk import ImageEntry
from panocli.io.image_names import get_natural_sort_key
from panocli.outliers.series import MAX_SERIES_LENGTH, Series
from panocli.progress import format_count, log

LAYOUTS = ("contest", "folders")
_CONTEST_NAME_PATTERN = re.compile(r"(?P<series>[0-9]+)_(?P<image>[0-9]+)\.[^.]+")
_MIN_COMMON_FRACTION = 0.8  # of the series, for their image numbers to be expected in the others

type _ContestName = tuple[str, int]  # series name and image number


def group_by_layout(
    entries: list[ImageEntry], layout: str | None, source: str
) -> tuple[list[Series], str]:
    """Group the (name, path) `entries` into series, and return them with a label of the layout.

    If `layout` is None, it is inferred from the names. `source` names the input in errors.
    """
    contest_entries = []
    other_names = []
    for entry in entries:
        if contest_name := _parse_contest_name(entry[0]):
            contest_entries.append((entry, contest_name))
        else:
            other_names.append(entry[0])
    if layout is None and contest_entries and other_names:
        (example_name, _), _ = contest_entries[0]
        raise InputError(
            f"{source}: has both contest names ({example_name}) and others ({min(other_names)}); "
            "choose with --layout contest or --layout folders"
        )
    if layout == "folders" or (layout is None and other_names):
        return _group_by_directory(entries, source), "one directory per series"
    if other_names:
        log.warning(
            "skipped %s without a contest name, such as %s",
            format_count(len(other_names), "image"),
            min(other_names),
        )
    return _group_by_contest_name(contest_entries, source), "contest layout"


def create_series(name: str, entries: list[ImageEntry], source: str) -> Series:
    """Create a series of `entries` in natural order, without the majority assumption."""
    sorted_entries = sorted(entries, key=lambda entry: get_natural_sort_key(entry[0]))
    images, paths = zip(*sorted_entries, strict=True)
    if len(set(paths)) < len(paths):
        [(duplicate_path, _)] = Counter(paths).most_common(1)
        duplicate_name = images[paths.index(duplicate_path)]
        raise InputError(f"{source}: lists {duplicate_name} twice in series {name}")
    return Series(name, images, paths, assume_majority=False)


def _group_by_directory(entries: list[ImageEntry], source: str) -> list[Series]:
    groups: dict[str, list[ImageEntry]] = {}
    for entry in entries:
        directory_prefix, _ = _split_image_name(entry[0])
        groups.setdefault(directory_prefix.rstrip("/") or ".", []).append(entry)
    return [create_series(name, group, source) for name, group in groups.items()]


def _group_by_contest_name(
    contest_entries: list[tuple[ImageEntry, _ContestName]], source: str
) -> list[Series]:
    groups: dict[str, list[ImageEntry]] = {}
    image_numbers: dict[str, list[int]] = {}
    for entry, (series_name, image_number) in contest_entries:
        groups.setdefault(series_name, []).append(entry)
        image_numbers.setdefault(series_name, []).append(image_number)
    common_numbers = _find_common_numbers(image_numbers.values())
    return [
        create_series(name, group, source)._replace(
            missing_numbers=_find_missing_numbers(set(image_numbers[name]), common_numbers),
            assume_majority=True,
        )
        for name, group in groups.items()
    ]


def _split_image_name(image_name: str) -> tuple[str, str]:
    """Return the directory of `image_name`, with its trailing slash, and its base name."""
    directory, slash, base_name = image_name.replace("\\", "/").removeprefix("./").rpartition("/")
    return directory + slash, base_name


def _parse_contest_name(image_name: str) -> _ContestName | None:
    directory_prefix, base_name = _split_image_name(image_name)
    match = _CONTEST_NAME_PATTERN.fullmatch(base_name)
    if not match or (image_number := int(match["image"])) > MAX_SERIES_LENGTH:
        return None
    return f"{directory_prefix}{int(match['series'])}", image_number


def _find_common_numbers(numbers_by_series: Iterable[list[int]]) -> frozenset[int]:
    """Return the set of image numbers that nearly every series has, or an empty set.

    Only this set can reveal that the last image of a series is missing.
    """
    counts = Counter(map(frozenset, numbers_by_series))
    for numbers, count in counts.most_common(1):
        if count >= _MIN_COMMON_FRACTION * counts.total():
            return numbers
    return frozenset()


def _find_missing_numbers(numbers: set[int], common_numbers: frozenset[int]) -> tuple[int, ...]:
    expected_numbers = common_numbers if numbers <= common_numbers else set(range(1, max(numbers)))
    return tuple(sorted(expected_numbers - numbers))
