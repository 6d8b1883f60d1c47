"""A saved monitor: a line that names the format, a CRC-32, and one MessagePack value.

What was learned is in the engine's own snapshot. A new member of `Saved` needs a default.
"""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from typing import Any

import msgspec

from stream_outliers.api.frames import FrameKind
from stream_outliers.config.stream import Stream
from stream_outliers.engine.engine import StateError
from stream_outliers.engine.stats import Totals
from stream_outliers.errors import InputError
from stream_outliers.incident import Incident
from stream_outliers.windows.local_snapshot import Snapshot

_TITLE = b"stream-outliers monitor, format "
_FIRST_LINE = _TITLE + b"1\n"
_CRC_BYTES = 4
_UNSAVED = ("registry", "registry_options")  # a monitor needs neither, and they hold passwords


class Saved(msgspec.Struct):
    name: str
    settings: dict[str, Any]
    history_mb: float
    kind: FrameKind
    rows: int
    incidents: list[Incident]
    totals: Totals
    snapshot: Snapshot
    shown: dict[str, Any] = {}  # the settings that tables settled, such as units
    units: str = ""  # those that each key has shown


def settings_of(stream: Stream) -> dict[str, Any]:
    return {name: value for name, value in _chosen(stream).items() if name not in _UNSAVED}


def _chosen(value: Any) -> Any:
    """Without what is at its default, which a later release may have dropped or changed."""
    if isinstance(value, msgspec.Struct):
        return {
            field.name: _chosen(getattr(value, field.name))
            for field in msgspec.structs.fields(value)
            if getattr(value, field.name) != field.default
        }
    if isinstance(value, dict):
        return {name: _chosen(item) for name, item in value.items()}
    return list(map(_chosen, value)) if isinstance(value, tuple) else value


def encode(saved: Saved) -> bytearray:
    data, start = bytearray(_FIRST_LINE), len(_FIRST_LINE) + _CRC_BYTES
    msgspec.msgpack.Encoder().encode_into(saved, data, start)
    data[len(_FIRST_LINE) : start] = _checksum(memoryview(data)[start:])
    return data


def decode(data: bytes) -> Saved:
    """Use within `refusal_named`."""
    if not data.startswith(_TITLE):
        raise StateError("it is not a file that Monitor.save wrote")
    if not data.startswith(_FIRST_LINE):
        raise StateError("it is damaged, or a later release wrote it")
    rest = memoryview(data)[len(_FIRST_LINE) :]
    if rest[:_CRC_BYTES] != _checksum(rest[_CRC_BYTES:]):
        raise StateError("it is damaged or cut short")
    return msgspec.msgpack.decode(rest[_CRC_BYTES:], type=Saved)


@contextmanager
def refusal_named(source: str) -> Iterator[None]:
    try:
        yield
    except StateError as error:
        raise InputError(f"cannot load {source}: {error}") from None
    except msgspec.DecodeError as error:  # the checksum was right
        raise InputError(f"cannot load {source}: a later release wrote it ({error})") from None


def read(path: Path) -> bytes:
    """Of a file that is none of ours, only the start."""
    with path.open("rb") as file:
        title = file.read(len(_TITLE))
        return title + file.read() if title == _TITLE else title


def write(path: Path, data: bytearray) -> None:
    """An earlier file stays whole until the new one is."""
    if path.exists() and not path.is_file():  # a device or a pipe must not be replaced
        path.write_bytes(data)
        return
    path = path.resolve()
    draft = path.with_name(f".{token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if path.is_file():
                draft.chmod(path.stat().st_mode)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None  # not the draft's name
    finally:
        with suppress(OSError):
            draft.unlink()


def _checksum(data: memoryview) -> bytes:
    return zlib.crc32(data).to_bytes(_CRC_BYTES, "little")
