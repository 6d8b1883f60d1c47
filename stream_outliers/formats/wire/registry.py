"""Messages framed for Confluent Schema Registry: a schema's id, then the data.

The id is a zero byte and a number, or a one and a GUID. A header may hold it instead.
"""

import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, Literal
from uuid import UUID

from stream_outliers.config.reading import Reading
from stream_outliers.errors import InputError, import_extra
from stream_outliers.formats import reasons
from stream_outliers.formats.reasons import RegistryUnavailable, Unreadable
from stream_outliers.formats.wire.decoders import Decoder, Format, Layout, Steps, fit
from stream_outliers.formats.wire.json_text import decode_json

Role = Literal["key", "value"]
SchemaId = int | UUID
Headers = Sequence[Sequence[tuple[str, bytes]] | None]  # for each message

# The client would otherwise wait for ever, and sleep between tries inside the consumer's loop.
_CLIENT_DEFAULTS = {"timeout": 3, "max.retries": 0}
_NOT_FOUND = (40401, 40402, 40403)  # the subject, the version, the schema
_BAD_REQUEST = (400, 404, 422)
_ASK_AGAIN_SECONDS = 30.0
_MOST_SCHEMAS = 10_000
_MOST_KEY_MISSES = 4  # unknown ids among the keys of one length, before we stop asking for a while
_LONG_BYTES = 8


class _Forbidden(RegistryUnavailable):
    """The credentials give no right to this schema."""


def with_header_ids(
    role: Role, parts: Sequence[bytes | None], headers: Headers
) -> Sequence[bytes | None]:
    """Keys or values, with any id in their headers put in front of them."""
    if not any(headers):
        return parts
    name = f"__{role}_schema_id"
    return [
        part if part is None or not some else (dict(some).get(name) or b"") + part
        for part, some in zip(parts, headers, strict=True)
    ]


class Registry:
    """Fetches each schema once. Without an address, it can only say which one is needed."""

    def __init__(self, reading: Reading) -> None:
        self._decoders: dict[tuple[Role, SchemaId], Decoder] = {}
        self._refused: dict[tuple[Role, SchemaId], tuple[float, str]] = {}
        self._key_misses: dict[int, set[SchemaId]] = {}  # by the key's length
        self._key_misses_end = 0.0
        self._is_foreign = cache(self._belongs_elsewhere)
        self._topic: str = getattr(reading, "topic", "")
        self.address = re.sub(r"//[^/]*@", "//", reading.registry or "")  # without a password
        if reading.registry:
            # A client's cache knows schemas by id alone, so each form of them needs its own.
            self._client, self._binary_client = _connect(reading), _connect(reading)

    def frame(self, data: bytes) -> bytes:
        """The bytes that name a schema; none if the data is not framed."""
        if data[0] == 0:
            return data[:5] if len(data) >= 5 else b""
        return data[:17] if data[0] == 1 and len(data) >= 17 and self.address else b""

    def decode(self, payload: bytes, role: Role = "value") -> Any:
        """Raises Unreadable if the message is bad, and RegistryUnavailable if we cannot tell."""
        schema_id, data = _unframe(payload)
        decoder = self._decoder(role, schema_id)
        try:
            return decoder(data)
        except Unreadable:
            raise
        except Exception as error:  # the decoders raise many kinds on damaged data
            detail = f"does not fit schema {schema_id}: {type(error).__name__} {error}"
            raise Unreadable(reasons.MALFORMED, detail[:200]) from None

    def format_of(self, payload: bytes) -> Format:
        """Of values with this one's frame; it refuses others. It names no fault."""
        decoder, frame = self._decoder("value", _unframe(payload)[0]), self.frame(payload)
        first, start = decoder.parse if isinstance(decoder, Steps) else decoder, len(frame)

        def framed(value: bytes) -> Any:
            if value[:start] != frame:
                raise ValueError("another frame")
            return first(value[start:])

        if isinstance(decoder, Steps):
            return Format(Layout(lambda values: fit(values, framed), decoder.stand_in))
        return Format(decoder.layout(frame) if hasattr(decoder, "layout") else None, decode=framed)

    def decode_key(self, key: bytes) -> Any:
        """As `decode`, but a long, a UUID or a hash may only look framed."""
        schema_id, _ = _unframe(key)
        if ("key", schema_id) not in self._decoders:
            if time.monotonic() > self._key_misses_end:
                self._key_misses, self._key_misses_end = {}, time.monotonic() + _ASK_AGAIN_SECONDS
            misses = self._key_misses.setdefault(len(key), set())
            if len(misses) >= _MOST_KEY_MISSES:
                raise Unreadable(reasons.SCHEMA, "keys of this length are not framed")
            try:
                self._new_decoder("key", schema_id)
            except Unreadable:
                misses.add(schema_id)
                raise
            except _Forbidden:
                misses.add(schema_id)
                raise Unreadable(reasons.SCHEMA, f"schema {schema_id} is another's") from None
        decoded = self.decode(key, "key")
        # A long's three last bytes often fit some schema by chance. Longer keys hardly do.
        if len(key) == _LONG_BYTES and self._topic and self._is_foreign(schema_id):
            raise Unreadable(reasons.SCHEMA, f"schema {schema_id} is not for this topic's keys")
        return decoded

    def _belongs_elsewhere(self, schema_id: SchemaId) -> bool:
        """Whether all its subjects name other uses. A mirrored topic has a prefix."""
        try:
            versions = self._ask(self._client.get_schema_versions, schema_id, deleted=True)
        except (LookupError, _Forbidden):
            return False
        subjects = [version.subject for version in versions]
        return bool(subjects) and all(
            subject.endswith(("-key", "-value"))
            and not f"{self._topic}-key".endswith(subject.rpartition(":")[2])
            for subject in subjects
        )

    def _decoder(self, role: Role, schema_id: SchemaId) -> Decoder:
        return self._decoders.get((role, schema_id)) or self._new_decoder(role, schema_id)

    def _new_decoder(self, role: Role, schema_id: SchemaId) -> Decoder:
        if isinstance(schema_id, int) and schema_id <= 0:
            raise Unreadable(reasons.MALFORMED, "binary data: no schema id follows its zero byte")
        if not self.address:
            raise Unreadable(
                reasons.SCHEMA,
                f"the data is registry-framed with schema {schema_id}; "
                "give Schema Registry's address with --registry",
            )
        if len(self._decoders) + len(self._refused) > _MOST_SCHEMAS:
            self._decoders.clear()
            self._refused.clear()
        until, detail = self._refused.get((role, schema_id), (0.0, ""))
        if time.monotonic() >= until:
            try:
                self._decoders[role, schema_id] = decoder = self._build(role, schema_id)
                return decoder
            except RegistryUnavailable:
                raise
            except Exception as error:  # a schema that is not there, or that its library refuses
                detail = f"schema {schema_id} is not usable: {error}"[:300]
                self._refused[role, schema_id] = time.monotonic() + _ASK_AGAIN_SECONDS, detail
        raise Unreadable(reasons.SCHEMA, detail)

    def _build(self, role: Role, schema_id: SchemaId) -> Decoder:
        try:
            schema = self._fetch(self._client, role, schema_id, None)
        except _Forbidden:
            if role == "key" or not self._may_read_values():
                raise
            try:  # the right may have come between the two requests
                schema = self._fetch(self._client, role, schema_id, None)
            except _Forbidden:
                raise LookupError("the credentials cover this topic, but not that schema") from None
        if schema.schema_type == "JSON":
            return decode_json
        if schema.schema_type == "PROTOBUF":
            from stream_outliers.formats.wire.protobuf import protobuf_decoder

            schema = self._fetch(self._binary_client, role, schema_id, "serialized")
            imports = self._references(schema, self._binary_client, "serialized", {})
            return protobuf_decoder(schema.schema_str, imports)
        from stream_outliers.formats.wire.avro import AvroDecoder

        return AvroDecoder(schema.schema_str, self._references(schema, self._client, None, {}))

    def _may_read_values(self) -> bool:
        """Tells one stray message from credentials that would have us reject them all."""
        with suppress(LookupError):
            return bool(
                self._topic and self._ask(self._client.get_versions, f"{self._topic}-value")
            )
        return False

    def _fetch(self, client: Any, role: Role, schema_id: SchemaId, form: str | None) -> Any:
        if isinstance(schema_id, UUID):
            return self._ask(client.get_schema_by_guid, str(schema_id), fmt=form)
        if self._topic:  # given a subject, the registry also searches its other contexts
            with suppress(LookupError):
                return self._ask(client.get_schema, schema_id, f"{self._topic}-{role}", fmt=form)
        return self._ask(client.get_schema, schema_id, fmt=form)

    def _references(
        self, schema: Any, client: Any, form: str | None, found: dict[str, str]
    ) -> dict[str, str]:
        """The schemas that this one needs, by name, each after those that it needs itself."""
        for reference in schema.references or ():
            if reference.name not in found:
                version = self._ask(
                    client.get_version, reference.subject, reference.version, deleted=True, fmt=form
                )
                self._references(version.schema, client, form, found)
                found[reference.name] = version.schema.schema_str
        return found

    def _ask(self, request: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """Raises LookupError only if the registry itself says no. A proxy's 404 or a 401 passes."""
        ask = partial(request, *arguments, **options)
        try:
            answer = ask()
            if not isinstance(answer, list) and not getattr(answer, "schema", answer).schema_str:
                for client in (self._client, self._binary_client):
                    client.clear_caches()  # it has kept the empty answer
                raise ValueError("the answer holds no schema")
            return answer
        except Exception as error:
            if getattr(error, "error_code", None) in _NOT_FOUND or self._refuses_only(ask, error):
                raise LookupError(f"Schema Registry at {self.address} does not have it") from None
            status = getattr(error, "http_status_code", None)
            cause = f"{type(error).__name__}: {error}"[:200]
            if status in (401, 403):
                cause = f"it refused the credentials in registry_options (HTTP {status})"
            elif status:
                cause = f"HTTP {status}"
            kind = _Forbidden if status == 403 else RegistryUnavailable
            raise kind(f"no schema from Schema Registry at {self.address}: {cause}") from None

    def _refuses_only(self, ask: Callable[[], Any], error: Exception) -> bool:
        """Whether the registry answers another request, and then refuses this one again."""
        if getattr(error, "http_status_code", None) not in _BAD_REQUEST:
            return False
        try:
            if not isinstance(self._client.get_schema_types(), list):
                return False
        except Exception:
            return False
        try:
            ask()
        except Exception as again:
            return getattr(again, "http_status_code", None) in _BAD_REQUEST
        return False


def _unframe(framed: bytes) -> tuple[SchemaId, bytes]:
    if framed[0] == 0:
        return int.from_bytes(framed[1:5], signed=True), framed[5:]
    return UUID(bytes=framed[1:17]), framed[17:]


def _connect(reading: Reading) -> Any:
    for module in ("fastavro", "google.protobuf"):
        import_extra(module, "registry")
    library = import_extra("confluent_kafka.schema_registry", "registry")
    # Names from the environment have underscores, and their values are always text.
    options = {
        name.replace("_", "."): int(value) if str(value).isdecimal() and _is_count(name) else value
        for name, value in reading.registry_options.items()
    }
    try:
        return library.SchemaRegistryClient(_CLIENT_DEFAULTS | options | {"url": reading.registry})
    except (ValueError, TypeError, OSError) as error:
        raise InputError(f"registry_options: {error}") from None


def _is_count(option: str) -> bool:
    return option.endswith(("timeout", "retries", "ms", "capacity"))
