from datetime import datetime

import pytest

from panocli.errors import InputError
from panocli.outliers.deadline import parse_deadline


@pytest.mark.parametrize(
    ("text", "expected"),
    [("07:30", "02 07:30"), ("23:30", "01 23:30"), ("45m", "01 23:45"), ("1.5h120s", "02 00:32")],
)
def test_parse_deadline_accepts_clock_time_or_duration(text, expected):
    now = datetime(2027, 1, 1, 23).timestamp()
    assert f"{datetime.fromtimestamp(parse_deadline(text, now)):%d %H:%M}" == expected


@pytest.mark.parametrize("text", ["", "45", "25:00", "1.2.3m", "soon"])
def test_parse_deadline_rejects_invalid_text(text):
    with pytest.raises(InputError, match="--deadline"):
        parse_deadline(text, 0)
