"""Why an event is strange: each reason with its kind, its direction and its wording."""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import numpy as np

POINT, CONTEXTUAL, COLLECTIVE = range(3)
KINDS = ("point", "contextual", "collective")

# What a field's `direction` and `min_change` apply to.
BY_VALUE, BY_MEASURED, BY_SIZE_ALONE, BY_NOTHING = range(4)


class Reason(IntEnum):
    """Its lower-case name is the alert's `reason`. Snapshots hold the numbers."""

    NONE = 0
    EXTREME = 1
    LIMIT = 2
    ISOLATED = 3
    UNEXPECTED = 4
    OFF_SCHEDULE = 5
    RELATION = 6
    LEVEL_SHIFT = 7
    SPREAD_CHANGE = 8
    SHAPE_CHANGE = 9
    STUCK = 10
    OFF_BASELINE = 11
    AMOUNT = 12
    BURST = 13
    ERRATIC = 14
    NEW_STATE = 15
    CHATTER = 16


class Meaning(NamedTuple):
    kind: int
    # `measured`, `low` and `high` are the verdict's detail, and `usual` is the last two as a range.
    sentence: str
    direction: int = BY_VALUE
    outside: str = ""  # which of "value" and "measured" a higher sensitivity must keep out of range
    about_level: bool = False  # it says where the values should be, so their return can be told
    stays_contextual: bool = False  # however long it lasts


_IS = "{name} is {value}, "
_AVERAGES = "{name} now averages {measured}, "

MEANINGS = {
    Reason.NONE: Meaning(COLLECTIVE, ""),
    Reason.EXTREME: Meaning(POINT, _IS + "but is usually {expected}", BY_VALUE, "value", True),
    Reason.LIMIT: Meaning(POINT, _IS + "{side} its limit of {limit}"),
    Reason.ISOLATED: Meaning(
        POINT, _IS + "unlike any recent reading; it is usually {expected}", about_level=True
    ),
    Reason.UNEXPECTED: Meaning(
        CONTEXTUAL,
        _IS + "but {expected} was expected from its last readings",
        outside="value",
        about_level=True,
    ),
    Reason.OFF_SCHEDULE: Meaning(
        CONTEXTUAL,
        _IS + "but is usually {expected} at this time of day",
        outside="value",
        stays_contextual=True,
    ),
    Reason.RELATION: Meaning(
        CONTEXTUAL, _IS + "but the other fields suggest {expected}", stays_contextual=True
    ),
    Reason.LEVEL_SHIFT: Meaning(
        COLLECTIVE, _AVERAGES + "but usually averages {usual}", BY_MEASURED, "measured", True
    ),
    Reason.SPREAD_CHANGE: Meaning(
        COLLECTIVE,
        "{name} now varies by {measured}, but usually by {usual}",
        BY_SIZE_ALONE,
        "measured",
    ),
    Reason.SHAPE_CHANGE: Meaning(
        COLLECTIVE, "{name} follows a pattern that it has not shown before", BY_SIZE_ALONE
    ),
    Reason.STUCK: Meaning(
        COLLECTIVE, "{name} has been stuck at {value} for {measured} readings", BY_NOTHING
    ),
    Reason.OFF_BASELINE: Meaning(
        COLLECTIVE, _AVERAGES + "but the baseline allows {usual}", BY_VALUE, "measured", True
    ),
    Reason.AMOUNT: Meaning(POINT, _IS + "but is usually {expected} for this key"),
    Reason.BURST: Meaning(
        COLLECTIVE,
        "{measured} transactions came within {low} s; they are usually {high} s apart",
        BY_NOTHING,
    ),
    Reason.ERRATIC: Meaning(
        COLLECTIVE, "{name} is erratic, with jitter of {measured} where up to {high} is usual"
    ),
    Reason.NEW_STATE: Meaning(
        COLLECTIVE, "{name} rests at {measured}, between its known states {low} and {high}"
    ),
    Reason.CHATTER: Meaning(COLLECTIVE, "{name} has switched {measured} times in quick succession"),
}


def by_reason(pick: Callable[[Meaning], object]) -> np.ndarray:
    """A column of the table, for kernels. A reason that the table lacks fails at import."""
    return np.array([pick(MEANINGS[reason]) for reason in Reason])


KIND_OF_REASON = by_reason(lambda meaning: meaning.kind)
