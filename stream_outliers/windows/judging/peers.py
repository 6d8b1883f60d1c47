"""Members against their group, a window at a time, which also gives the group's own series."""

from math import isnan, nan, pi, sqrt

from stream_outliers.arrays import Floats, Ints, Record
from stream_outliers.jit import kernel
from stream_outliers.windows.judging.alone import judge_field
from stream_outliers.windows.judging.members import FEWEST_MEMBERS, FEWEST_PRESENT
from stream_outliers.windows.judging.peer_levels import judge_levels
from stream_outliers.windows.judging.peer_tallies import judge_tallies
from stream_outliers.windows.judging.tables import Settings, Tables, Windows
from stream_outliers.windows.judging.trial import COUNT, SHARE, SUM
from stream_outliers.windows.judging.values import rounded

_DIGITS = 8  # of a group's own values


@kernel
def _judge_group(
    tables: Tables,
    members: Windows,
    rows: Ints,
    field: int,
    group: Record,
    own: Record,
    settings: Settings,
    room: Floats,
) -> float:
    """Returns the group's own value, and fills in its `own` note."""
    kind, variance = tables.kinds[field], 0.0
    for row in rows:
        note = members.notes[row, field]
        note.peers, variance = len(rows) - 1, variance + note.error**2
        own.events += note.events
    if len(rows) < FEWEST_PRESENT:
        return nan
    if kind > SHARE:
        own.error = sqrt(pi / 2 * variance) / len(rows)  # that of a median
        return rounded(judge_levels(tables, members, rows, field, group, settings, room), _DIGITS)
    return rounded(judge_tallies(tables, members, rows, field, group, own, settings, room), _DIGITS)


@kernel
def judge_peers(
    tables: Tables,
    members: Windows,
    edges: Ints,
    groups: Windows,
    settings: Settings,
    present: Ints,
    room: Floats,
) -> None:
    """Row `i` of `groups` is made from the members from `edges[i]` to the next edge.

    Its slot is negative if they have no group. `present` and `room` are to work in.
    """
    for index, slot in enumerate(groups.slots):
        for field in range(len(tables.kinds)):
            count, groups.values[index, field] = 0, nan
            for row in range(edges[index], edges[index + 1]):
                present[count] = row
                count += not isnan(members.values[row, field])
            rows, group = present[:count], tables.tracks[max(slot, 0), field].group
            if slot >= 0:
                group.most = max(group.most, count)
            if slot >= 0 and group.most >= FEWEST_MEMBERS:
                own, values = groups.notes[index, field], groups.values[index]
                values[field] = _judge_group(
                    tables, members, rows, field, group, own, settings, room
                )
                if tables.kinds[field] == SUM and tables.kinds[0] == COUNT:
                    own.events = values[0]
            else:
                for row in rows:
                    judge_field(tables, members, row, field, settings)
