"""Parse and format the `status` of output rows, which matrices and caches also store."""

import re
from difflib import get_close_matches
from enum import Enum, IntEnum
from functools import lru_cache
from typing import Any, Self

from panocli.errors import InputError

_MIN_MISSPELLING_SIMILARITY = 0.75  # difflib ratio; one wrong letter in "blank" gives 0.8
_UNREFINED_LABEL = "unrefined"
_GAP_PREFIX = "gap: no picture"
_PANORAMA_PREFIX = "panorama"
_SEPARATOR = " / "


class State(Enum):
    """The mutually exclusive part of a status. Each value is its text."""

    OK = "ok"
    BLANK = "blank"  # one uniform colour
    REVIEWED = "reviewed"
    UNREADABLE = "unreadable"
    NOT_JUDGED = "not judged"
    OTHER = None  # user-supplied text, which `Status.message` holds


class SeriesComposition(IntEnum):
    """How many panoramas a series holds."""

    NO_PANORAMA = 0
    ONE_PANORAMA = 1  # which is a majority of its images
    MIXED = 2


COMPOSITION_LABELS = {
    SeriesComposition.NO_PANORAMA: "no panorama",
    SeriesComposition.MIXED: "mixed",
}
_COMPOSITIONS = {label: composition for composition, label in COMPOSITION_LABELS.items()}
_STATES = {state.value: state for state in State if state.value}


class Status(str):
    """The text of a status cell, with its parsed parts as attributes.

    Instances are immutable and interned, since every output row holds one.
    """

    state: State
    message: str  # why the image is unreadable or not judged
    is_unrefined: bool  # the deadline came before the expensive cues
    missing_numbers: tuple[int, ...]  # image numbers that are absent from its series
    composition: SeriesComposition  # of its series
    panorama_number: int  # from 2: the additional panorama to which a reviewer assigned it

    @lru_cache(maxsize=1024)  # type: ignore[misc]
    def __new__(
        cls,
        state: State = State.OK,
        message: str = "",
        is_unrefined: bool = False,
        missing_numbers: tuple[int, ...] = (),
        composition: SeriesComposition = SeriesComposition.ONE_PANORAMA,
        panorama_number: int = 0,
    ) -> Self:
        labels = [
            state is not State.OK and state.value,
            COMPOSITION_LABELS.get(composition),
            panorama_number and f"{_PANORAMA_PREFIX} {panorama_number}",
            is_unrefined and _UNREFINED_LABEL,
            missing_numbers and " ".join([_GAP_PREFIX, *map(str, missing_numbers)]),
        ]
        text = _SEPARATOR.join(f"{label}" for label in labels if label) or State.OK.value
        if message:
            text = message if state is State.OTHER else f"{state.value}: {message}"
        status = super().__new__(cls, text)
        vars(status).update(
            state=state,
            message=message,
            is_unrefined=is_unrefined,
            missing_numbers=missing_numbers,
            composition=composition,
            panorama_number=panorama_number,
        )
        return status

    def __reduce__(self) -> tuple[Any, ...]:
        return Status, tuple(vars(self).values())

    def __replace__(self, **changes: Any) -> Status:
        """Support `copy.replace`; `str.replace` keeps its meaning."""
        return Status(**vars(self) | changes)

    @property
    def is_readable(self) -> bool:
        return self.state in (State.OK, State.BLANK)

    @property
    def is_reviewed(self) -> bool:
        return self.state is State.REVIEWED

    @property
    def is_problem(self) -> bool:
        """Whether a row with this status gives the run exit code 3."""
        is_labelled = self.is_readable or self.is_reviewed
        return not is_labelled or self != Status(self.state, panorama_number=self.panorama_number)


OK = Status()
BLANK = Status(State.BLANK)
REVIEWED = Status(State.REVIEWED)
NOT_DECODED = Status(State.NOT_JUDGED, "it was not decoded")


def create_not_judged_status(error_message: str) -> Status:
    """Return the status of an image that has no prediction because of `error_message`."""
    return Status(State.NOT_JUDGED, error_message)


@lru_cache(maxsize=256)
def parse_status(text: str) -> Status:
    """Parse `text` in any letter case, since spreadsheets capitalize it."""
    prefix, _, message = text.partition(": ")
    if (state := _STATES.get(prefix.lower())) in (State.UNREADABLE, State.NOT_JUDGED):
        return Status(state, message)
    fields: dict[str, Any] = {}
    for label in text.lower().split(_SEPARATOR) if text else ():
        if label in _STATES:
            if fields.get("state") is not State.REVIEWED:
                fields["state"] = _STATES[label]
        elif label in _COMPOSITIONS:
            fields["composition"] = _COMPOSITIONS[label]
        elif label == _UNREFINED_LABEL:
            fields["is_unrefined"] = True
        elif match := re.fullmatch(f"{_PANORAMA_PREFIX} ([0-9]{{1,3}})", label):
            fields["panorama_number"] = int(match[1])
        elif match := re.fullmatch(f"{_GAP_PREFIX}((?: [0-9]+)+)", label):
            fields["missing_numbers"] = tuple(map(int, match[1].split()))
        else:
            return Status(State.OTHER, text)
    return Status(**fields)


def parse_status_cell(text: str, location: str, *, strict: bool) -> Status:
    """Parse a table's `status` cell, and raise `InputError` at `location` if it is misspelt.

    With `strict`, every unknown status is an error, since it may be meant as `reviewed`.
    """
    status = parse_status(text)
    if status.state is State.OTHER:
        first_label = text.lower().partition("/")[0].strip()
        if strict or get_close_matches(first_label, _STATES, 1, _MIN_MISSPELLING_SIMILARITY):
            raise InputError(
                f"{location}: unknown status {text!r}; write reviewed to keep the row's label, "
                "or ok to leave it to panocli"
            )
    return status
