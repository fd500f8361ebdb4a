import copy
import json
import pickle

import pytest

from panocli.status import OK, REVIEWED, State, Status, parse_status

STATUSES = {
    "ok": OK,
    "reviewed": REVIEWED,
    "blank / unrefined / gap: no picture 2 5": Status(State.BLANK, "", True, (2, 5)),
    "unreadable: unrefined / blank": Status(State.UNREADABLE, "unrefined / blank"),
    "not judged: The End": Status(State.NOT_JUDGED, "The End"),
    "Not reviewed yet": Status(State.OTHER, "Not reviewed yet"),
}


@pytest.mark.parametrize(("text", "status"), STATUSES.items())
def test_parse_status_inverts_formatting(text, status):
    assert status == text
    assert vars(parse_status(text)) == vars(status)


@pytest.mark.parametrize(("text", "status"), STATUSES.items())
def test_status_survives_serialization(text, status):
    assert json.loads(json.dumps(status)) == text
    assert vars(pickle.loads(pickle.dumps(status))) == vars(status)
    assert vars(copy.deepcopy(status)) == vars(status)
