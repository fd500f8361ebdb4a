"""Validate the arguments that the public HOG functions share."""

import operator
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

import psutil

from panocli.errors import InputError

HeightWidth = tuple[int, int]
Size = int | Sequence[int]


def to_positive_int(name: str, value: Any) -> int:
    """Return `value` as an int; raise `InputError` for parameter `name` unless it is 1 or more."""
    try:
        integer = operator.index(value)
    except TypeError:
        integer = 0
    if integer < 1:
        raise InputError(f"{name} must be an integer of at least 1, not {value!r}")
    return integer


def to_height_width(name: str, size: Any) -> HeightWidth:
    """Return `size`, a positive integer or a pair of them, as (height, width)."""
    if not isinstance(size, (tuple, list)):
        side = to_positive_int(name, size)
        return side, side
    if len(size) != 2:
        raise InputError(f"{name} must be one integer or a (height, width) pair, not {size!r}")
    return to_positive_int(name, size[0]), to_positive_int(name, size[1])


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Raise `InputError` for parameter `name` unless `value` is in `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def check_memory_limit(label: str, byte_count: int, max_bytes: int | None, remedy: str) -> None:
    """Raise `InputError` if `byte_count` exceeds `max_bytes`, by default half of the RAM."""
    if max_bytes is None:
        max_bytes = _get_default_memory_limit()
    if byte_count > max_bytes:
        raise InputError(
            f"{label} would take {format_byte_count(byte_count)}, "
            f"over the limit of {format_byte_count(max_bytes)}; {remedy}"
        )


def format_byte_count(byte_count: int) -> str:
    """Format `byte_count` with an SI prefix, as in "5.3 MB"."""
    exponent = min(max((len(str(int(byte_count))) - 1) // 3, 1), 4)
    return f"{byte_count / 1000**exponent:.1f} {' kMGT'[exponent]}B"


@cache
def _get_default_memory_limit() -> int:
    return psutil.virtual_memory().total // 2
