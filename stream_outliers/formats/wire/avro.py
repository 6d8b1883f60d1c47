"""Avro messages: one by fastavro, or many at once with each field read across them all."""

import io
import json
from collections.abc import Callable, Sequence
from itertools import compress
from types import NoneType
from typing import Any, NamedTuple

import fastavro
import numpy as np
from fastavro.read import LOGICAL_READERS

from stream_outliers.arrays import Flags, Ints
from stream_outliers.formats.documents import connect
from stream_outliers.formats.placeholders import Answer, Member, Placeholder
from stream_outliers.formats.reasons import MAX_NESTING
from stream_outliers.formats.wire.decoders import Layout, Sifted, fit

_FEWEST = 128  # messages; each field costs a poll about as much as so many of its values
_MOST_TYPES = 1024
_LONGEST_VARINT = 10
_KINDS = {"boolean": bool, "int": int, "long": int, "float": float, "double": float}
_KINDS |= {"string": str, "enum": str, "bytes": bytes, "fixed": bytes}


class AvroDecoder:
    """`references` are the schemas that this one needs, each after those that it needs itself."""

    def __init__(self, schema: str, references: dict[str, str]) -> None:
        self._named: dict[str, Any] = {}
        for text in references.values():
            fastavro.parse_schema(json.loads(text), self._named)
        self._schema = fastavro.parse_schema(json.loads(schema), self._named)
        try:
            self._plan: _Plan | None = _Plan(self._schema, self._named)
        except ValueError:
            self._plan = None

    def __call__(self, data: bytes) -> Any:
        stream = io.BytesIO(data)
        try:
            document = fastavro.schemaless_reader(stream, self._schema)
        except EOFError as error:  # it may name the stream, by its address in memory
            raise EOFError(str(error).partition(" from <")[0]) from None
        if stream.tell() < len(data):
            raise ValueError("bytes are left over")
        return connect.typed(document)

    def layout(self, frame: bytes) -> Layout | None:
        """Of the payloads that start with this frame. None if they hold arrays or maps."""
        if (plan := self._plan) is None:
            return None
        return Layout(lambda payloads: plan.sift(payloads, frame), plan.stand_in, _FEWEST)


class _Cursors:
    """A place in each payload, and the columns read so far. Anything odd makes a payload unfit."""

    def __init__(self, payloads: Sequence[bytes], frame: bytes) -> None:
        self._bytes = b"".join([*payloads, bytes(2 * _LONGEST_VARINT)])
        self._data = np.frombuffer(self._bytes, np.uint8)
        sizes = np.fromiter(map(len, payloads), np.int64, len(payloads))
        self._ends = np.cumsum(sizes)
        self._at, self._fits = self._ends - sizes, np.ones(len(payloads), np.bool_)
        self.everyone, self.columns = np.arange(len(payloads)), dict[int, list[Any]]()
        self._require(self.everyone, self._fixed(self.everyone, f"V{len(frame)}") == np.void(frame))

    def longs(self, rows: Ints) -> Ints:
        at = self._at[rows]
        byte = self._data[at]
        zigzag, sizes = (byte & 0x7F).astype(np.uint64), np.ones(len(rows), np.int64)
        going = byte > 0x7F
        for place in range(1, _LONGEST_VARINT):
            if not going.any():
                break
            byte = self._data[at + place] * going
            zigzag |= (byte & 0x7F).astype(np.uint64) << np.uint64(7 * place)
            sizes += going
            going = byte > 0x7F
        self._require(rows, (sizes < _LONGEST_VARINT) | (byte < 2))
        self._skip(rows, sizes)
        return ((zigzag >> 1) ^ -(zigzag & 1)).view(np.int64)

    def choices(self, rows: Ints, count: int) -> Ints:
        chosen = self.longs(rows)
        self._require(rows, (chosen >= 0) & (chosen < count))
        return chosen.clip(0, count - 1)

    def scalars(self, rows: Ints, schema: dict[str, Any]) -> list[Any]:
        kind = _KINDS[schema["type"]]
        if schema["type"] == "enum":
            symbols = np.array(schema["symbols"], object)
            return symbols[self.choices(rows, len(symbols))].tolist()
        if kind is int:
            return self.longs(rows).tolist()
        if kind is bool:
            return (self._fixed(rows, "u1") != 0).tolist()
        if kind is float:
            numbers = self._fixed(rows, "<f4" if schema["type"] == "float" else "<f8")
            self._require(rows, np.isfinite(numbers))
            return numbers.tolist()
        starts = self._skip(
            rows, int(schema["size"]) if schema["type"] == "fixed" else self.longs(rows)
        )
        spans = zip(starts.tolist(), self._at[rows].tolist(), strict=True)
        data = self._bytes
        pieces = [data[start:end] for start, end in spans]
        return self.converted(rows, pieces, bytes.decode) if kind is str else pieces

    def converted(self, rows: Ints, cells: list[Any], convert: Callable[[Any], Any]) -> list[Any]:
        results, misfits = fit(cells, convert)
        self._fits[rows[misfits]] = False
        for at in misfits.tolist():
            results.insert(at, None)
        return results

    def keep(self, index: int, rows: Ints, cells: list[Any]) -> None:
        if len(rows) < len(self.everyone):
            spread = np.empty(len(self.everyone), object)
            spread[rows] = np.fromiter(cells, object, len(cells))
            cells = spread.tolist()
        self.columns[index] = cells

    def finished(self) -> Flags:
        return self._fits & (self._at == self._ends)

    def _fixed(self, rows: Ints, dtype: str) -> np.ndarray:
        size = np.dtype(dtype).itemsize
        at_each_byte: np.ndarray = np.ndarray(len(self._bytes) - size, dtype, self._bytes, 0, (1,))
        return at_each_byte[self._skip(rows, size)]

    def _skip(self, rows: Ints, sizes: Ints | int) -> Ints:
        """Returns where they were."""
        starts = self._at[rows]
        has_room = (sizes >= 0) & (sizes <= self._ends[rows] - starts)
        self._require(rows, has_room)
        self._at[rows] = starts + sizes * has_room
        return starts

    def _require(self, rows: Ints, holds: Flags) -> None:
        if not holds.all():
            self._fits[rows[~holds]] = False


class _Type(NamedTuple):
    read: Callable[[_Cursors, Ints], None]  # of the payloads in these rows
    stand_in: Callable[[Answer], Any]


class _Plan:
    """A message as a tuple of its scalars and its unions' branches. Raises ValueError if none."""

    def __init__(self, schema: Any, named: dict[str, Any]) -> None:
        self._named, self._width, self._room = named, 0, _MOST_TYPES
        self._root = self._type_of(schema, 0)
        if not self._width:
            raise ValueError("it holds nothing")

    def sift(self, payloads: Sequence[bytes], frame: bytes) -> Sifted:
        cursors = _Cursors(payloads, frame)
        self._root.read(cursors, cursors.everyone)
        tuples = zip(*map(cursors.columns.get, range(self._width)), strict=True)
        fits = cursors.finished()
        return list(compress(tuples, fits.tolist())), np.flatnonzero(~fits)

    def stand_in(self, answer: Answer) -> Any:
        return connect.typed(self._root.stand_in(answer))

    def _type_of(self, schema: Any, depth: int) -> _Type:
        self._room -= 1
        if self._room < 0 or depth > MAX_NESTING:
            raise ValueError("too large")
        schema = self._spelled_out(schema)
        if schema["type"] == "null":
            return _Type(lambda cursors, rows: None, lambda answer: None)
        if schema["type"] == "union" and schema["branches"]:
            return self._union(schema["branches"], depth)
        is_usable = schema.get("symbols") != [] and schema.get("size", 0) in range(1 << 16)
        if schema["type"] in _KINDS and is_usable:
            return self._scalar(schema)
        if schema["type"] != "record":
            raise ValueError("its messages differ in length")
        fields = [(it["name"], self._type_of(it["type"], depth + 1)) for it in schema["fields"]]

        def read(cursors: _Cursors, rows: Ints) -> None:
            for _, field in fields:
                field.read(cursors, rows)

        return _Type(read, lambda answer: {name: it.stand_in(answer) for name, it in fields})

    def _spelled_out(self, schema: Any) -> dict[str, Any]:
        if isinstance(schema, list):
            return {"type": "union", "branches": schema}
        return self._named.get(schema, {"type": schema}) if isinstance(schema, str) else schema

    def _scalar(self, schema: dict[str, Any]) -> _Type:
        logical = LOGICAL_READERS.get(f"{schema['type']}-{schema.get('logicalType')}")
        index, self._width = self._width, self._width + 1
        member = Member(index, frozenset({object if logical else _KINDS[schema["type"]], NoneType}))

        def read(cursors: _Cursors, rows: Ints) -> None:
            cells = cursors.scalars(rows, schema)
            if logical:
                cells = cursors.converted(rows, cells, lambda cell: logical(cell, schema, None))
            cursors.keep(index, rows, cells)

        return _Type(read, lambda answer: Placeholder(member, answer))

    def _union(self, schemas: list[Any], depth: int) -> _Type:
        branches = [self._type_of(schema, depth + 1) for schema in schemas]
        filled = [at for at, schema in enumerate(schemas) if schema != "null"]
        # A lone scalar's column is null in the other rows, so the branch needs no asking about.
        is_scalar = len(filled) == 1 and self._spelled_out(schemas[filled[0]])["type"] in _KINDS
        index, self._width = self._width, self._width + (not is_scalar)

        def read(cursors: _Cursors, rows: Ints) -> None:
            chosen = cursors.choices(rows, len(branches))
            if not is_scalar:
                cursors.keep(index, rows, chosen.tolist())
            for at in filled:
                branches[at].read(cursors, rows[chosen == at])

        def stand_in(answer: Answer) -> Any:
            return branches[filled[0] if is_scalar else answer(Member(index))].stand_in(answer)

        return _Type(read, stand_in)
