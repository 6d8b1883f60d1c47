"""Why an event is strange: each reason with its kind, its direction and its wording."""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from stream_outliers.detectors.contract import (
    CALMER,
    LONG_MISSHAPEN,
    MISSHAPEN,
    OFF_DUTY,
    OFF_LEVEL,
    OVERSTAYS,
    ROUGHER,
)

POINT, CONTEXTUAL, COLLECTIVE = range(3)
KINDS = ("point", "contextual", "collective")

# What a field's `direction` and `min_change` apply to.
BY_VALUE, BY_MEASURED, BY_SIZE_ALONE, BY_NOTHING, BY_TOTAL = range(5)


# What shows that a fault is over: no more flags, the usual level, the usual pattern, any move.
ENDS_BY_FLAGS, ENDS_BY_LEVEL, ENDS_BY_PATTERN, ENDS_BY_MOVING = range(4)
ENDS_BY_CONDITION = -1  # whoever gave the verdict follows the fault, and says so in `condition`


class Reason(IntEnum):
    """Snapshots hold these numbers."""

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
    OFF_WEEK = 17
    DRIFT = 18
    DUTY_CYCLE = 19
    LONG_SPELL = 20
    CYCLE = 21
    SPEND = 22
    CATEGORY = 23
    SPEND_IN_BURST = 24
    RATE = 25
    LASTING_RATE = 26
    SHARE = 27
    LASTING_SHARE = 28
    PEERS = 29
    LASTING_PEERS = 30
    SPREAD_FALLS = 31
    STEP_HOME = 32
    JUMP_HOME = 33

    @property
    def label(self) -> str:
        """The alert's `reason`."""
        return (MEANINGS[self].told_as or self).name.lower()


class Meaning(NamedTuple):
    kind: int
    # `measured`, `low` and `high` are the verdict's detail, and `usual` is the last two as a range.
    # `events` is its span and `typical` its usual; `low_time` and `high_time` read as seconds.
    sentence: str
    direction: int = BY_VALUE
    outside: str = ""  # which of "value" and "measured" a higher sensitivity must keep out of range
    ends_by: int = ENDS_BY_LEVEL
    stays_contextual: bool = False  # however long it lasts
    told_as: Reason | None = None  # where only the sentence or `direction` differs
    plainly: Reason = Reason.EXTREME  # if the verdict passes to another field that is out of range
    shown_by: int = 0  # the conditions of a field in which a change of pattern goes on
    homeward: bool = False  # a move to the field's usual level, which it need not undo


_IS = "{name} is {value}, "
_AVERAGES = "{name} now averages {measured}, "
_OFF_SCHEDULE = Meaning(
    CONTEXTUAL,
    _IS + "but is usually {expected} at this time of day",
    outside="value",
    stays_contextual=True,
)


def _pattern(sentence: str, shown_by: int, outside: str = "") -> Meaning:
    told = Meaning(COLLECTIVE, "{name} " + sentence, BY_SIZE_ALONE, outside, ENDS_BY_PATTERN)
    return told._replace(shown_by=shown_by)


def _duty(sentence: str, told_as: Reason | None = Reason.DUTY_CYCLE) -> Meaning:
    return _pattern(sentence, OFF_DUTY)._replace(direction=BY_NOTHING, told_as=told_as)


def _homeward(meaning: Meaning, told_as: Reason) -> Meaning:
    return meaning._replace(ends_by=ENDS_BY_FLAGS, told_as=told_as, homeward=True)


_UNEXPECTED = Meaning(
    CONTEXTUAL, _IS + "but {expected} was expected from its last readings", outside="value"
)
_STEP = Meaning(COLLECTIVE, _AVERAGES + "after {usual} just before", BY_MEASURED, "measured")
_VARIES = "now varies by {measured}, but usually by {usual}"


def _of_windows(kind: int, sentence: str, told_as: Reason | None = None) -> Meaning:
    """The further words are those of engine/scoring/window_notes.py."""
    told = Meaning(kind, sentence, BY_MEASURED, "", ENDS_BY_CONDITION, kind == CONTEXTUAL, told_as)
    return told._replace(shown_by=OFF_LEVEL)


MEANINGS = {
    Reason.NONE: Meaning(COLLECTIVE, "", ends_by=ENDS_BY_FLAGS),
    Reason.EXTREME: Meaning(POINT, _IS + "but is usually {expected}", outside="value"),
    Reason.LIMIT: Meaning(POINT, _IS + "{side} its limit of {limit}", ends_by=ENDS_BY_FLAGS),
    Reason.ISOLATED: Meaning(POINT, _IS + "unlike any recent reading; it is usually {expected}"),
    Reason.UNEXPECTED: _UNEXPECTED,
    Reason.JUMP_HOME: _homeward(_UNEXPECTED, Reason.UNEXPECTED),
    Reason.STEP_HOME: _homeward(_STEP, Reason.LEVEL_SHIFT),
    Reason.OFF_SCHEDULE: _OFF_SCHEDULE,
    Reason.OFF_WEEK: _OFF_SCHEDULE._replace(
        sentence=_IS + "but is usually {expected} at this time of the week",
        told_as=Reason.OFF_SCHEDULE,
    ),
    Reason.RELATION: Meaning(
        CONTEXTUAL, _IS + "but the other fields suggest {expected}", stays_contextual=True
    ),
    Reason.LEVEL_SHIFT: Meaning(
        COLLECTIVE, _AVERAGES + "but usually averages {usual}", BY_MEASURED, "measured"
    ),
    Reason.DRIFT: Meaning(
        COLLECTIVE, "{name} has drifted to {measured}, from {usual}", BY_MEASURED, "measured"
    ),
    Reason.OFF_BASELINE: Meaning(
        COLLECTIVE, _AVERAGES + "but the baseline allows {usual}", outside="measured"
    ),
    Reason.SPREAD_CHANGE: _pattern(_VARIES, ROUGHER | MISSHAPEN, "measured"),
    Reason.SPREAD_FALLS: _pattern(_VARIES, CALMER | MISSHAPEN, "measured")._replace(
        told_as=Reason.SPREAD_CHANGE
    ),
    Reason.SHAPE_CHANGE: _pattern(
        "follows a pattern that it has not shown before, and is now {value}",
        MISSHAPEN | LONG_MISSHAPEN,
    ),
    Reason.ERRATIC: _pattern(
        "is erratic, with jitter of {measured} where up to {high} is usual", ROUGHER
    ),
    Reason.NEW_STATE: Meaning(
        COLLECTIVE, "{name} is at {measured}, between its known states {low} and {high}"
    ),
    Reason.STUCK: Meaning(
        COLLECTIVE,
        "{name} has been stuck at {value} for {measured} readings",
        BY_NOTHING,
        ends_by=ENDS_BY_MOVING,
    ),
    Reason.CHATTER: _duty("has switched {measured} times in quick succession", None),
    Reason.DUTY_CYCLE: _duty("is high {measured}% of the time, but usually {usual}%"),
    Reason.LONG_SPELL: _duty(
        "has stayed near {value} for {measured} readings, not the usual {usual}"
    )._replace(shown_by=OFF_DUTY | OVERSTAYS),
    Reason.CYCLE: _duty("rose again after {measured} readings, but usually does after {usual}"),
    Reason.AMOUNT: Meaning(
        POINT, _IS + "but is usually {expected} for this key", plainly=Reason.AMOUNT
    ),
    Reason.BURST: Meaning(
        COLLECTIVE,
        "{measured} transactions came within {low_time}; they are usually {high_time} apart",
        BY_NOTHING,
        plainly=Reason.AMOUNT,
    ),
    Reason.SPEND: Meaning(
        COLLECTIVE,
        "{name} totals {measured} in {events} transactions within {low_time}; "
        "they are usually about {typical} each and {high_time} apart",
        BY_TOTAL,
        plainly=Reason.AMOUNT,
    ),
    Reason.CATEGORY: Meaning(
        CONTEXTUAL,
        "{category} is {text}, which is new for this key and seen in only {low} of {high} keys; "
        "{name} is {value}",
        BY_NOTHING,
        plainly=Reason.AMOUNT,
    ),
    Reason.RATE: _of_windows(COLLECTIVE, _IS + "but is usually {expected} at this time"),
    Reason.LASTING_RATE: _of_windows(
        COLLECTIVE, _IS + "and has lately been {departure} what is usual at this time", Reason.RATE
    ),
    Reason.SHARE: _of_windows(COLLECTIVE, "{name} is {share}, but is usually about {usual_share}"),
    Reason.LASTING_SHARE: _of_windows(
        COLLECTIVE,
        "{name} is {share} and has lately been {lasting_share}, but is usually about {usual_share}",
        Reason.SHARE,
    ),
    Reason.PEERS: _of_windows(
        CONTEXTUAL, _IS + "{departure} what its {peers} peers suggest ({expected})"
    ),
    Reason.LASTING_PEERS: _of_windows(
        CONTEXTUAL,
        _IS + "and has lately been {departure} what its {peers} peers suggest",
        Reason.PEERS,
    ),
}
# No rule about amounts excuses a burst.
MEANINGS[Reason.SPEND_IN_BURST] = MEANINGS[Reason.SPEND]._replace(
    direction=BY_NOTHING, told_as=Reason.SPEND
)


def by_reason(pick: Callable[[Meaning], object]) -> np.ndarray:
    """A column of the table, for kernels. A reason that the table lacks fails at import."""
    return np.array([pick(MEANINGS[reason]) for reason in Reason])


KIND_OF_REASON = by_reason(lambda meaning: meaning.kind)
PLAIN_REASON = by_reason(lambda meaning: meaning.plainly)
ENDS_BY = by_reason(lambda meaning: meaning.ends_by)
SHOWN_BY = by_reason(lambda meaning: meaning.shown_by)
IS_HOMEWARD = by_reason(lambda meaning: meaning.homeward)
