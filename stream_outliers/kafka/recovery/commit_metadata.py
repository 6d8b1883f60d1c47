"""What a commit's metadata says besides the offset."""

import msgspec
from msgspec import Struct

FORMAT = 1
_BROKER_LIMIT = 4096  # the default of offset.metadata.max.bytes


class CommitMetadata(Struct, frozen=True, kw_only=True):
    """Its size depends on the alerts topic's partitions, never on the number of incidents."""

    format: int = FORMAT
    fingerprint: str  # of the settings of the topic's streams
    origin: int  # the state is what the messages from this offset on have made it
    initial_partitions: int = msgspec.field(name="founders")  # when the group first read the topic
    topic_id: str | None = None
    snapshots: tuple[str, ...] = ()  # the latest, then a spare
    alerts_topic: str
    # For each partition of the alerts topic, where to start reading to learn what is announced.
    marks: tuple[int, ...] | None = None

    def encode(self) -> str:
        text = msgspec.json.encode(self).decode()
        if len(text) > _BROKER_LIMIT:
            return msgspec.structs.replace(self, marks=None).encode()
        return text


def read_metadata(text: str) -> CommitMetadata | None:
    """None if another program, such as an offset reset, made the commit."""
    try:  # clients may hand it back with stray bytes at its end
        metadata = msgspec.json.decode(text[: text.find("}") + 1], type=CommitMetadata)
    except msgspec.DecodeError:
        return None
    return metadata if metadata.format <= FORMAT else None
