"""What the engine gives a detector, and what it gets back."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from stream_outliers.arrays import Bits, Flags, Floats, Ints
from stream_outliers.records import NOTHING, record_type

# No windowed detector judges a key's first events, so until then a key needs no windows.
YOUNG_EVENTS = 32
RANGE_EVENTS = 128  # fewer do not show a field's usual range, and so give no size
RANGE_IN_SDS = 4.65  # from the 1st to the 99th percentile of Gaussian values
FROZEN_SIZE = 0.5  # the true value of a stuck sensor may be anywhere in its range

BRIEF = 4  # a span up to this is about the present, and cannot be the echo of an earlier fault
BY_CALENDAR, BY_RELATION = range(2)  # the steady expectations

# A field's condition. The first six say how its last few dozen values are not as usual.
OFF_LEVEL, ROUGHER, CALMER, MISSHAPEN, LONG_MISSHAPEN, OFF_DUTY = 1, 2, 4, 8, 16, 32
AT_REST = 64  # it often runs, and now does not
WILD = 128  # its tails are heavy, and this is a lone value in one of them
OVERSTAYS = 256  # it has rested, or run, for longer than usual
ADOPTED = 512  # its fault has lasted, and is what is expected from now on
STRAYS = 1024  # set by the engine: its value would alert if no other field were more to blame


class Runs(NamedTuple):
    """Events grouped by key, in order within each key. All keys have the same fields.

    Run `i` is rows `starts[i]:starts[i + 1]`, and its key's state lies at address `states[i]`.
    Every row has at least one value.
    """

    states: Ints
    starts: Ints
    values: Floats  # (rows, fields); finite and at most LARGEST in size, or NaN where missing
    times: Floats  # epoch seconds, NaN if unknown; may repeat or step back
    local_times: Floats  # the same on the wall clock of the stream's time zone
    learn: Flags  # False: score the row, but keep it out of every baseline; so if it is late
    # For each run: where its partition's shared state lies for each of the key's fields, then 0
    # for those it lacks, and lastly where the partition's own lies. Empty if there is none.
    shared: Ints = np.zeros((0, 0), np.int64)
    categories: Ints = np.zeros((0, 0), np.int64)  # (rows, categories): hashes, 0 where missing


class Verdicts(NamedTuple):
    """A detector's output, a row per event. Nothing here depends on the sensitivity.

    `score`, `low` and `high` are written for every row. The rest must be right wherever
    `score` exceeds 1 / MAX_SENSITIVITY, and need not be written elsewhere.
    """

    score: Floats  # finite and >= 0, with 1.0 the alert line; NaN while warming up
    reason: Ints
    span: Ints  # how many of the key's latest events the score rests on
    low: Floats  # (rows, fields): the range expected of each value, NaN if unknown
    high: Floats
    blame: Floats  # (rows, fields), >= 0: each field's part in the score, on any scale
    detail: Floats  # (rows, 3): what was measured on the most blamed field, and its usual range
    # How far the most blamed field is from what was expected, in multiples of its usual range (1st
    # to 99th percentile) before the fault. 0 where there are no grounds to call it large.
    size: Floats
    # The rest help to tell when a fault is over. A detector may leave them as they are.
    usual: Floats  # what the detail's measure usually is, if not the middle of its range
    rest: Floats  # the level up to which the most blamed field is as good as at rest
    steady: Floats  # (rows, fields, 2), for every row: expectations that a fault is slow to move
    condition: Bits  # (rows, fields), for every row: the bits from OFF_LEVEL on


def blank_verdicts(rows: int, width: int) -> Verdicts:
    """Room for the verdicts on `rows` events of `width` fields."""
    return Verdicts(
        np.empty(rows),
        np.zeros(rows, np.int64),
        np.ones(rows, np.int64),
        np.empty((rows, width)),
        np.empty((rows, width)),
        np.zeros((rows, width)),
        np.zeros((rows, 3)),
        np.zeros(rows),
        np.full(rows, np.nan),
        np.full(rows, np.nan),
        np.full((rows, width, 2), np.nan),
        np.zeros((rows, width), np.uint16),
    )


class Detector(ABC):
    """Scores each event, then learns it. One instance serves all the keys of a stream.

    State is declared as record types, whose sizes are multiples of 8. All zeros is a fresh state,
    and a state holds no addresses, so it can be copied and stored. When a key gains a field, only
    the joint part starts afresh.
    """

    field_type = NOTHING  # for each field of a key
    key_type = NOTHING  # for a key, whatever its fields
    shared_field_type = NOTHING  # for each field of a partition
    shared_type = NOTHING  # for a partition

    version = ""  # of any weights that its scores rest on; its state does not
    highest_score = np.inf  # whatever the sensitivity and the limits
    warm_up = YOUNG_EVENTS  # at most this; it judges no key that has had fewer events
    in_arrival_order = False  # a run for each event; a key may have fewer fields than its run
    judges_young_keys = False  # from their first event, and so needs no history replayed
    standalone_alerts = False  # each flagged event is an alert, and there are no incidents

    def joint_type(self, width: int) -> np.dtype:
        """For a key's fields together."""
        return NOTHING

    def state_type(self, width: int) -> np.dtype:
        fields = self.field_type, (width,)
        return record_type(fields=fields, joint=self.joint_type(width), key=self.key_type)

    @abstractmethod
    def score(self, runs: Runs, verdicts: Verdicts) -> None:
        """Fill in `verdicts`, and advance each key's state."""

    def forget(self, states: Ints) -> None:  # noqa: B027
        """Drop anything held outside these states, whose addresses are about to be reused."""
