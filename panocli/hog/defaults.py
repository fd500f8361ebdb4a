"""Define the default HOG options, without NumPy, because `--help` shows them."""

from typing import NamedTuple


class _Defaults(NamedTuple):
    """The published settings of dense HOG."""

    kind: str = "ohog"
    unit: int = 10
    window: int = 4
    step: int = 1
    bins: int = 8
    cell: int = 1
    norm: str = "l2"
    signed: bool = True
    gradient: str = "central"
    factor: float = 1.2


DEFAULTS = _Defaults()
