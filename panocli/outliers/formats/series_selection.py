"""Select series by name, or by the ranges of `--series`."""

import re
from collections.abc import Sequence

from panocli.errors import InputError
from panocli.io.files import StrPath
from panocli.outliers.series import Series

_RANGE_PATTERN = re.compile(r"(?P<first>[0-9]+)(?:-(?P<last>[0-9]*))?")


def parse_series_number(series_name: str) -> int | None:
    """Return the last path component of `series_name` as an integer, or None if it is not one."""
    base_name = series_name.rpartition("/")[2]
    return int(base_name) if base_name.isascii() and base_name.isdigit() else None


def select_series_ranges(all_series: Sequence[Series], ranges: str) -> list[Series]:
    """Return the series in `ranges`, such as "1-3000,4500" or "20-".

    The ranges refer to the series' numbers if each has one, or else to their 1-based positions.
    """
    bounds = _parse_ranges(ranges)
    parsed_numbers = [parse_series_number(series.name) for series in all_series]
    numbers = [number for number in parsed_numbers if number is not None]
    if len(numbers) < len(all_series):
        numbers = list(range(1, len(all_series) + 1))
    selected_series = [
        series
        for series, number in zip(all_series, numbers, strict=True)
        if any(first <= number <= last for first, last in bounds)
    ]
    if not selected_series:
        raise InputError(f"--series {ranges}: the series are {min(numbers)} to {max(numbers)}")
    return selected_series


def select_series_by_name(all_series: Sequence[Series], name: str, data: StrPath) -> Series:
    """Return the only series with the name, or else the number, `name`. Errors cite `data`."""
    matches = [series for series in all_series if series.name == name.rstrip("/")]
    if not matches and name.isdecimal():
        matches = [series for series in all_series if parse_series_number(series.name) == int(name)]
    if len(matches) != 1:
        examples = ", ".join(series.name for series in (matches or all_series)[:3])
        raise InputError(
            f"{data}: has no unique series named {name}; its series include {examples}"
        )
    return matches[0]


def _parse_ranges(ranges: str) -> list[tuple[int, float]]:
    """Return the inclusive bounds of each comma-separated range. An open end is infinite."""
    bounds = []
    for text in ranges.split(","):
        if not (match := _RANGE_PATTERN.fullmatch(text.strip())):
            raise InputError(f"--series {ranges}: must be numbers or ranges, such as 1-3000,4500")
        first = int(match["first"])
        last = first if match["last"] is None else float(match["last"] or "inf")
        bounds.append((first, last))
    return bounds
