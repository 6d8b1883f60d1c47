"""Protobuf messages, from schemas that are only known at run time."""

import base64
import importlib
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorProto as File

from stream_outliers.formats.documents import connect
from stream_outliers.formats.reasons import MAX_NESTING, too_deep

_MAIN = "stream-outliers-main.proto"
_BUILT_IN = re.compile(r"(google/(?:protobuf|type)|confluent(?:/types?)?)/(\w+)\.proto")


def protobuf_decoder(schema: str, imports: dict[str, str]) -> Callable[[bytes], Any]:
    """Reads the list of indexes that names a message type, then a message of that type."""
    files: dict[str, File] = {}
    for name, text in {**imports, _MAIN: schema}.items():
        if not _BUILT_IN.fullmatch(name):
            files[name] = _described(name, text, files)
    pool = descriptor_pool.DescriptorPool()
    for file in files.values():
        pool.Add(file)

    @lru_cache(maxsize=256)
    def message_class(indexes: tuple[int, ...]) -> Any:
        path, choices = [files[_MAIN].package], files[_MAIN].message_type
        for index in indexes:
            path.append(choices[index].name)
            choices = choices[index].nested_type
        return message_factory.GetMessageClass(
            pool.FindMessageTypeByName(".".join(path).strip("."))
        )

    def decode(data: bytes) -> Any:
        count, start = _count_at(data, 0)
        if count > MAX_NESTING:
            raise too_deep()
        indexes = []
        for _ in range(count):
            index, start = _count_at(data, start)
            indexes.append(index)
        return connect.typed(_plain(message_class(tuple(indexes or [0])).FromString(data[start:])))

    return decode


def _count_at(data: bytes, start: int) -> tuple[int, int]:
    """A zigzag varint that may not be negative, and where it ends."""
    number = 0
    for place, byte in enumerate(data[start : start + 5]):
        number |= (byte & 0x7F) << 7 * place
        if byte < 0x80 and not number & 1:
            return number >> 1, start + place + 1
    raise ValueError("the message indexes are damaged")


def _described(name: str, schema: str, files: dict[str, File]) -> File:
    """Confluent's registry sends a descriptor when asked to. Others send only the source."""
    if re.fullmatch(r"[A-Za-z0-9+/]+=*", schema):
        file = File.FromString(base64.b64decode(schema))
        _add_built_ins(list(file.dependency), files)
    else:
        _add_built_ins(re.findall(r'"([\w/]+\.proto)"', schema), files)
        file = _compiled(schema, files)
    file.name = name
    return file


def _add_built_ins(names: list[str], files: dict[str, File]) -> None:
    """The registry lists no reference for the files that come with its clients."""
    for name in names:
        if name not in files and (parts := _BUILT_IN.fullmatch(name)):
            package = parts[1].replace("confluent", "confluent_kafka.schema_registry.confluent")
            module = importlib.import_module(f"{package.replace('/', '.')}.{parts[2]}_pb2")
            file = File.FromString(module.DESCRIPTOR.serialized_pb)
            _add_built_ins(list(file.dependency), files)
            file.name = name
            files[name] = file


def _compiled(source: str, files: dict[str, File]) -> File:
    with tempfile.TemporaryDirectory() as folder:
        known, result = Path(folder, "known"), Path(folder, "result")
        known.write_bytes(descriptor_pb2.FileDescriptorSet(file=files.values()).SerializeToString())
        Path(folder, _MAIN).write_text(source, encoding="utf-8")
        options = ["-I.", f"--descriptor_set_in={known}", f"--descriptor_set_out={result}"]
        protoc = subprocess.run(
            [sys.executable, "-m", "grpc_tools.protoc", *options, _MAIN],
            cwd=folder,
            capture_output=True,
            text=True,
        )
        if protoc.returncode:
            raise ValueError(protoc.stderr.strip())
        return descriptor_pb2.FileDescriptorSet.FromString(result.read_bytes()).file[0]


def _plain(message: Any) -> Any:
    """A message as dicts and lists. A field that cannot be unset is a true 0, not a missing one."""
    kind = message.DESCRIPTOR
    if kind.full_name == "confluent.type.Decimal":
        return connect.decimal(message.value, message.scale)
    if kind.full_name == "google.type.Money":
        return message.units + message.nanos / 1e9
    if kind.full_name == "google.protobuf.Duration":
        return message.seconds + message.nanos / 1e9
    if kind.file.name == "google/protobuf/wrappers.proto":
        return message.value
    if kind.file.name in ("google/protobuf/timestamp.proto", "google/protobuf/struct.proto"):
        return json_format.MessageToDict(message)
    members: dict[str, Any] = {}
    for field in kind.fields:
        if field.has_presence and not message.HasField(field.name):
            continue
        value = getattr(message, field.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
            entry = field.message_type.fields_by_name["value"]
            members[field.name] = {key: _member(entry, value[key]) for key in sorted(value)}
        elif field.is_repeated:
            members[field.name] = [_member(field, item) for item in value]
        else:
            members[field.name] = _member(field, value)
    return members


def _member(field: Any, value: Any) -> Any:
    if field.message_type:
        return _plain(value)
    if field.enum_type:
        known = field.enum_type.values_by_number.get(value)
        return known.name if known else f"unknown {value}"
    return value
