"""The changes of stored state that copying members by name cannot make, oldest first.

A migration gets the members of one part of a snapshot, and changes them in place. The parts are
"key", "block", "clock", "shared" and "shared_field". Snapshots hold the names of these functions.
"""

from collections.abc import Callable

import numpy as np

from stream_outliers.config.stream import Stream
from stream_outliers.detectors.contract import BY_CALENDAR, BY_RELATION
from stream_outliers.detectors.reasons import Reason
from stream_outliers.engine.incidents.places import INCIDENTS
from stream_outliers.engine.snapshots.members import Members, members_of

_PLAIN_NAMES = {
    "shape": "layout",
    "judge": "calibration",
    "leeway": "widening",
    "leeways": "widenings",
}


def plain_names(part: str, members: Members, stream: Stream) -> None:
    """Metaphors give way to the field's own words."""
    for name, member in list(members.items()):
        if isinstance(member, dict):
            plain_names(part, member, stream)
        members[_PLAIN_NAMES.get(name, name)] = members.pop(name)


def pace_apart(part: str, members: Members, stream: Stream) -> None:
    """A partition's pace had a record of the same type as its fields, and each used a part."""
    if part == "shared_field":
        del members["pace"]
    elif part == "shared":
        pace = members["pace"]
        members.clear()
        members.update(pace)


def several_incidents(part: str, members: Members, stream: Stream) -> None:
    """A key had one incident for each detector, which knew less of its fault."""
    if part != "block" or "incidents" not in members:
        return
    old, new = members["incidents"], np.zeros(members["incidents"]["seen"].shape, INCIDENTS)
    first = new["each"][..., 0]
    new["seen"], new["last_shown"], new["count"] = old["seen"], old["last_flagged"], old["open"]
    for name in "opened", "last_flagged", "opened_at", "score", "flags", "kind", "reason":
        first[name] = old[name]
    first["last_shown"] = first["last_heard"] = old["seen"]
    first["readings"], new["last_field"] = old["seen"] - old["opened"], old["lead"]
    new["time"], fault = np.nan, first["fault"]
    fault["field"], fault["cause"], fault["usual"] = old["lead"], old["cause"], old["usual"]
    fault["offset"] = fault["least"] = fault["most"] = old["faulty"] - old["usual"]
    fault["rest"], fault["held"], fault["range"] = np.nan, np.nan, np.inf
    fault["modelled"] = np.isin(old["cause"], (Reason.OFF_SCHEDULE, Reason.RELATION))
    fault["model"] = np.where(old["cause"] == Reason.RELATION, BY_RELATION, BY_CALENDAR)
    for index, state in _old_autos(members):  # the value that a stuck field holds
        last = state["fields"]["profile"]["last"]
        held = last[np.arange(len(last)), np.minimum(old["lead"][:, index], last.shape[1] - 1)]
        fault["held"][:, index] = np.where(old["cause"][:, index] == Reason.STUCK, held, np.nan)
    members["incidents"] = members_of(new)


def views_and_judge(part: str, members: Members, stream: Stream) -> None:
    """`auto` was a set of channels, each with its own line."""
    for index, state in _old_autos(members):
        from stream_outliers.engine.snapshots.channels_to_views import carried_over

        members[f"detector_{index}"] = members_of(carried_over(state["fields"], stream.timezone))


def turns_for_ring(part: str, members: Members, stream: Stream) -> None:
    """A card kept its amounts twice: sorted, and in a ring by the turn at which they came."""
    if part != "block" or stream.preset != "transaction":
        return
    if (amounts := members["detector_0"].get("fields")) is None:  # it has no field yet
        return
    ring, seen = amounts.pop("ring"), amounts["seen"][..., None]
    turns = np.arange(ring.shape[-1])
    is_empty, arrival = turns >= seen, (turns - seen) % len(turns)
    amounts["turns"] = np.where(is_empty, 0, np.lexsort((arrival, ring, is_empty))).astype("u1")


def _old_autos(block: Members) -> list[tuple[int, Members]]:
    states = {name: member for name, member in block.items() if name.startswith("detector_")}
    return [
        (int(name.removeprefix("detector_")), state)
        for name, state in states.items()
        if "fine_shapes" in state.get("fields", ())
    ]


MIGRATIONS: dict[str, Callable[[str, Members, Stream], None]] = {
    migration.__name__: migration
    for migration in (plain_names, pace_apart, several_incidents, views_and_judge, turns_for_ring)
}
