"""Parse `--deadline`, and reserve time before it for writing the outputs."""

import re
from datetime import datetime, timedelta

from panocli.errors import InputError

_TIME_OF_DAY_PATTERN = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])")
_DURATION_PATTERN = re.compile(r"(?=.)(?:([0-9.]+)h)?(?:([0-9.]+)m)?(?:([0-9.]+)s)?")


def parse_deadline(text: str, start_time: float) -> float:
    """Return the Unix time of the next local "07:30", or "45m" or "1h30m" after `start_time`."""
    if match := _TIME_OF_DAY_PATTERN.fullmatch(text):
        start = datetime.fromtimestamp(start_time)
        deadline = start.replace(hour=int(match[1]), minute=int(match[2]), second=0, microsecond=0)
        return (deadline if deadline > start else deadline + timedelta(days=1)).timestamp()
    match = _DURATION_PATTERN.fullmatch(text)
    if match and all(number.count(".") < 2 for number in match.groups("")):
        hours, minutes, seconds = (float(f"0{number}") for number in match.groups(""))
        return start_time + 3600 * hours + 60 * minutes + seconds
    raise InputError(f"--deadline {text}: must be a time such as 07:30, or a duration such as 45m")


def compute_write_margin(image_count: int) -> float:
    """Return the seconds to reserve: several times what writing the answers and matrices takes."""
    return 1 + image_count * 1e-4
