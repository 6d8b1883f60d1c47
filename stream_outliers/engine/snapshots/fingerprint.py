"""The settings on which stored state depends."""

from typing import Any

import msgspec

from stream_outliers.alert import digest
from stream_outliers.config.stream import Stream

# These change what is said about a score, never the windows behind it.
_RETUNABLE = {
    "sensitivity", "new_baseline", "silence", "min_silence", "expire_after", "export_keys", "mute",
    "direction", "min", "max", "min_change", "registry", "registry_options", "limit", "context",
}  # fmt: skip


def _chosen(value: Any) -> Any:
    """Only what differs from the defaults, so that a new setting changes no old fingerprint."""
    if isinstance(value, msgspec.Struct):
        return {
            field.name: chosen
            for field in msgspec.structs.fields(value)
            if field.name not in _RETUNABLE
            and getattr(value, field.name) != field.default
            and (chosen := _chosen(getattr(value, field.name))) != {}
        }
    if isinstance(value, dict):
        return {name: chosen for name in sorted(value) if (chosen := _chosen(value[name])) != {}}
    return [_chosen(item) for item in value] if isinstance(value, tuple) else value


def fingerprint(stream: Stream) -> str:
    """State built under one fingerprint is of no use under another."""
    return digest(sorted(_chosen(stream).items()))
