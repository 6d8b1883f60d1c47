"""Protobuf messages, from schemas that are only known at run time."""

import base64
import importlib
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import lru_cache, partial
from operator import attrgetter, call, getitem
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorProto as File
from google.protobuf.timestamp_pb2 import Timestamp

from stream_outliers.formats.documents import connect
from stream_outliers.formats.placeholders import Placeholder, apply, attempt, known
from stream_outliers.formats.reasons import MAX_NESTING, too_deep
from stream_outliers.formats.wire.decoders import Decoder, Steps

Reader = Callable[[Any], Any]

_MAIN = "stream-outliers-main.proto"
_FREE_FORM = "google/protobuf/struct.proto"
_MOST_ITEMS = 1024  # a longer list is read sooner whole than as a column for each item
_BUILT_IN = re.compile(r"(google/(?:protobuf|type)|confluent(?:/types?)?)/(\w+)\.proto")


def protobuf_decoder(schema: str, imports: dict[str, str]) -> Decoder:
    """Reads the list of indexes that names a message type, then a message of that type."""
    files: dict[str, File] = {}
    for name, text in {**imports, _MAIN: schema}.items():
        if not _BUILT_IN.fullmatch(name):
            files[name] = _described(name, text, files)
    pool, readers = descriptor_pool.DescriptorPool(), _Readers()
    for file in files.values():
        pool.Add(file)

    @lru_cache(maxsize=256)
    def parser(indexes: tuple[int, ...]) -> Reader:
        path, choices = [files[_MAIN].package], files[_MAIN].message_type
        for index in indexes:
            path.append(choices[index].name)
            choices = choices[index].nested_type
        kind = pool.FindMessageTypeByName(".".join(path).strip("."))
        return message_factory.GetMessageClass(kind).FromString

    def parse(data: bytes) -> Any:
        indexes, start = ((0,), 1) if data[:1] == b"\0" else _indexes(data)
        return parser(indexes)(data[start:])

    steps = Steps(parse, lambda one: connect.typed(readers[one.__class__.DESCRIPTOR](one)))
    # A Struct's names are not in the schema, so its shapes are learned from whole documents.
    return steps.__call__ if _FREE_FORM in files else steps


def _indexes(data: bytes) -> tuple[tuple[int, ...], int]:
    """And where they end. An empty list stands for the first type."""
    count, start = _count_at(data, 0)
    if count > MAX_NESTING:
        raise too_deep()
    indexes = []
    for _ in range(count):
        index, start = _count_at(data, start)
        indexes.append(index)
    return tuple(indexes or [0]), start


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


class _Readers(dict[Any, Reader]):
    """By message type: what makes dicts and lists of a message, or of a placeholder for one."""

    def __missing__(self, kind: Any) -> Reader:
        special = _SPECIAL.get(kind.full_name) or _SPECIAL.get(kind.file.name)
        self[kind] = partial(attempt, special) if special else self._new(kind)
        return self[kind]

    def _new(self, kind: Any) -> Reader:
        fields = [(field.name, field.has_presence, self._of_field(field)) for field in kind.fields]
        has_field = message_factory.GetMessageClass(kind).HasField

        def read(message: Any) -> dict[str, Any]:
            members = {}
            run: Any = apply if type(message) is Placeholder else call
            for name, may_be_unset, convert in fields:  # one that cannot be unset is a true 0
                if not may_be_unset or run(has_field, message, name):
                    value = run(getattr, message, name)
                    members[name] = convert(value) if convert else value
            return members

        return read

    def _of_field(self, field: Any) -> Reader | None:
        if field.message_type and field.message_type.GetOptions().map_entry:
            entry = self._of_item(field.message_type.fields_by_name["value"]) or (lambda one: one)
            return lambda entries: {
                key: entry(apply(getitem, entries, key))
                for key in known(apply(tuple, apply(sorted, entries)))
            }
        item = self._of_item(field)
        if field.is_repeated:
            return (lambda items: list(map(item, _items(items)))) if item else _items
        return item

    def _of_item(self, field: Any) -> Reader | None:
        if kind := field.message_type:
            return lambda message: self[kind](message)  # late, as a type may contain itself
        if field.enum_type:
            words = {number: one.name for number, one in field.enum_type.values_by_number.items()}
            return partial(apply, lambda number: words.get(number) or f"unknown {number}")
        return None


def _items(items: Any) -> list[Any]:
    if type(items) is not Placeholder:
        return list(items)
    if (length := known(apply(len, items))) > _MOST_ITEMS:
        raise TypeError("too long")
    return [apply(getitem, items, index) for index in range(length)]


@lru_cache(maxsize=4096)
def _whole_second(seconds: int) -> str:
    return Timestamp(seconds=seconds).ToJsonString().removesuffix("Z")


def _timestamp(message: Any) -> str:
    """The library's own way takes as long as all the rest of a message."""
    if not 0 <= (nanos := message.nanos) < 10**9:
        raise ValueError("a timestamp's nanos are out of range")
    fraction = f".{nanos:09}".removesuffix("000").removesuffix("000") if nanos else ""
    return f"{_whole_second(message.seconds)}{fraction}Z"


# By a type's name, or its file's.
_SPECIAL: dict[str, Reader] = {
    "confluent.type.Decimal": lambda message: connect.decimal(message.value, message.scale),
    "google.type.Money": lambda message: message.units + message.nanos / 1e9,
    "google.protobuf.Duration": lambda message: message.seconds + message.nanos / 1e9,
    "google.protobuf.Timestamp": _timestamp,
    "google/protobuf/wrappers.proto": attrgetter("value"),
    _FREE_FORM: json_format.MessageToDict,
}
