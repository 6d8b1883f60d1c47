"""Messages framed for Confluent Schema Registry: a zero byte, a schema's id, then the data."""

import io
import json
import re
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from stream_outliers.config.reading import Reading
from stream_outliers.errors import InputError, import_extra
from stream_outliers.formats import reasons
from stream_outliers.formats.documents import connect
from stream_outliers.formats.reasons import RegistryUnavailable, Unreadable
from stream_outliers.formats.wire.json_text import decode_json

Decoder = Callable[[bytes], Any]

# The client would otherwise wait for ever, and sleep between tries inside the consumer's loop.
_CLIENT_DEFAULTS = {"timeout": 3, "max.retries": 0}
_NOT_FOUND = (40401, 40402, 40403)  # the subject, the version, the schema
_ASK_AGAIN_SECONDS = 30.0
_MOST_SCHEMAS = 10_000


def is_framed(payload: bytes) -> bool:
    return payload[0] == 0 and len(payload) >= 5


class Registry:
    """Fetches each schema once. Without an address, it can only say which one is needed."""

    def __init__(self, reading: Reading) -> None:
        self._decoders: dict[int, Decoder] = {}
        self._refused: dict[int, tuple[float, str]] = {}
        self._address = re.sub(r"//[^/]*@", "//", reading.registry or "")  # without a password
        if reading.registry:
            # A client's cache knows schemas by id alone, so each form of them needs its own.
            self._client, self._binary_client = _connect(reading), _connect(reading)

    def decode(self, payload: bytes) -> Any:
        """Raises Unreadable if the message is bad, and RegistryUnavailable if we cannot tell."""
        schema_id = int.from_bytes(payload[1:5])
        decoder = self._decoders.get(schema_id) or self._new_decoder(schema_id)
        try:
            return decoder(payload[5:])
        except Unreadable:
            raise
        except Exception as error:  # the decoders raise many kinds on damaged data
            detail = f"does not fit schema {schema_id}: {type(error).__name__} {error}"
            raise Unreadable(reasons.MALFORMED, detail[:200]) from None

    def _new_decoder(self, schema_id: int) -> Decoder:
        if not schema_id:
            raise Unreadable(reasons.MALFORMED, "binary data that starts with five zero bytes")
        if not self._address:
            raise Unreadable(
                reasons.SCHEMA,
                f"the data is registry-framed with schema {schema_id}; "
                "give Schema Registry's address with --registry",
            )
        if len(self._decoders) + len(self._refused) > _MOST_SCHEMAS:
            self._decoders.clear()
            self._refused.clear()
        until, detail = self._refused.get(schema_id, (0.0, ""))
        if time.monotonic() >= until:
            try:
                self._decoders[schema_id] = decoder = self._build(schema_id)
                return decoder
            except RegistryUnavailable:
                raise
            except Exception as error:  # a schema that is not there, or that its library refuses
                detail = f"schema {schema_id} is not usable: {error}"[:300]
                self._refused[schema_id] = time.monotonic() + _ASK_AGAIN_SECONDS, detail
        raise Unreadable(reasons.SCHEMA, detail)

    def _build(self, schema_id: int) -> Decoder:
        schema = self._ask(self._client.get_schema, schema_id)
        if schema.schema_type == "JSON":
            return decode_json
        if schema.schema_type == "PROTOBUF":
            from stream_outliers.formats.wire.protobuf import protobuf_decoder

            schema = self._ask(self._binary_client.get_schema, schema_id, fmt="serialized")
            imports = self._references(schema, self._binary_client, "serialized", {})
            return protobuf_decoder(schema.schema_str, imports)
        return _avro_decoder(schema.schema_str, self._references(schema, self._client, None, {}))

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
        """Only the registry's own "not found" is final. A proxy's 404 or a 401 is not."""
        try:
            answer = request(*arguments, **options)
            if not getattr(answer, "schema", answer).schema_str:
                for client in (self._client, self._binary_client):
                    client.clear_caches()  # it has kept the empty answer
                raise ValueError("the answer holds no schema")
            return answer
        except Exception as error:
            if getattr(error, "error_code", None) in _NOT_FOUND:
                raise LookupError(f"Schema Registry at {self._address} does not have it") from None
            status = getattr(error, "http_status_code", None)
            cause = f"{type(error).__name__}: {error}"[:200]
            if status in (401, 403):
                cause = f"it refused the credentials in registry_options (HTTP {status})"
            elif status:
                cause = f"HTTP {status}"
            raise RegistryUnavailable(
                f"no schema from Schema Registry at {self._address}: {cause}"
            ) from None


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


def _avro_decoder(schema: str, references: dict[str, str]) -> Decoder:
    import fastavro

    named: dict[str, Any] = {}
    for text in references.values():
        fastavro.parse_schema(json.loads(text), named)
    read = partial(
        fastavro.schemaless_reader, writer_schema=fastavro.parse_schema(json.loads(schema), named)
    )

    def decode(data: bytes) -> Any:
        stream = io.BytesIO(data)
        document = read(stream)
        if stream.tell() < len(data):
            raise ValueError("bytes are left over")
        return connect.typed(document)

    return decode
