"""A group of peers is a key to the engine and to charts, and has a null `key` in alerts."""

from msgspec.structs import replace

from stream_outliers.alert import GROUP_SUFFIX, Alert
from stream_outliers.batch import Batch

GROUP = "\0group"  # among a batch's texts: the key of each member's group


def group_key(field: str | None, value: str) -> str:
    return (f"{field}={value}" if field else "all keys") + GROUP_SUFFIX


def groups_in(batch: Batch) -> dict[str | None, str]:
    """The key of each member's group, by the member's."""
    if GROUP not in batch.texts:
        return {}
    members = map(batch.keys.__getitem__, batch.key_codes.tolist())
    pairs = dict(zip(members, batch.texts[GROUP].tolist(), strict=True))
    return {member: group for member, group in pairs.items() if group}


def as_sent(alert: Alert) -> Alert:
    if not (key := alert.key or "").endswith(GROUP_SUFFIX):
        return alert

    def worded(summary: str) -> str:
        return f"across {group}, {summary.replace(key, 'the group')}"

    group = key.removesuffix(GROUP_SUFFIX)
    cause = alert.cause and replace(alert.cause, summary=worded(alert.cause.summary))
    return replace(alert, key=None, group=group, summary=worded(alert.summary), cause=cause)
