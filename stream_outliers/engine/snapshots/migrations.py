"""The changes of stored state that copying members by name cannot make, oldest first.

A migration gets the members of one part of a snapshot, and changes them in place. The parts are
"key", "block", "clock", "shared" and "shared_field". Snapshots hold the names of these functions.
"""

from collections.abc import Callable

from stream_outliers.config.stream import Stream
from stream_outliers.engine.snapshots.members import Members

_PLAIN_NAMES = {
    "shape": "layout",
    "judge": "calibration",
    "leeway": "widening",
    "leeways": "widenings",
}


def plain_names(part: str, members: Members, stream: Stream) -> None:
    """Metaphors give way to the field's own words."""
    for name, member in list(members.items()):
        if isinstance(member, dict) and name != "value":  # whose `leeway` is another thing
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


MIGRATIONS: dict[str, Callable[[str, Members, Stream], None]] = {
    migration.__name__: migration for migration in (plain_names, pace_apart)
}
