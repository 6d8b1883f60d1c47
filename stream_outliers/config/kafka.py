"""Settings of the Kafka connection and of checkpoints."""

import re
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from stream_outliers.alert import digest
from stream_outliers.config.base import Name, Seconds, Settings
from stream_outliers.errors import InputError

MAX_WORKERS = 256
TOPIC_PATTERN = r"^[A-Za-z0-9._-]{1,249}$"
WINDOWS_SUFFIX = ".windows"
_LONGEST_STEM = 200
_SAFE_URL = r"https://|http://(localhost|127\.0\.0\.1)(:\d+)?/"

Topic = Annotated[str, Meta(pattern=TOPIC_PATTERN)]


class KafkaSettings(Settings, frozen=True, kw_only=True):
    """`[kafka]`."""

    brokers: Name = "localhost:9092"
    group: Name | None = None
    alerts_topic: Topic | None = None
    dead_letter_topic: Topic | None = None
    from_beginning: bool = False
    workers: Annotated[int, Meta(ge=1, le=MAX_WORKERS)] = 1
    client: Literal["confluent", "kafka-python"] = "confluent"
    session_timeout: Annotated[float, Meta(ge=1, le=300)] = 10.0
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    sasl_mechanism: Name = "PLAIN"
    sasl_username: Name | None = None
    sasl_password: Name | None = None
    sasl_password_file: Name | None = None
    oauth_token_url: Name | None = None
    oauth_scope: Name | None = None
    ssl_ca_file: Name | None = None
    ssl_certificate_file: Name | None = None
    ssl_key_file: Name | None = None
    ssl_key_password: Name | None = None
    ssl_key_password_file: Name | None = None
    options: dict[str, str | int | float | bool] = {}  # noqa: RUF012 - msgspec copies it

    def __post_init__(self) -> None:
        # Either mistake would connect with less protection than the user believes.
        if self.sasl_username and not self.security_protocol.startswith("SASL"):
            raise ValueError("sasl_username needs security_protocol SASL_SSL or SASL_PLAINTEXT")
        has_tls_files = self.ssl_ca_file or self.ssl_certificate_file
        if has_tls_files and not self.security_protocol.endswith("SSL"):
            raise ValueError("the ssl_ settings need security_protocol SSL or SASL_SSL")
        if self.oauth_token_url:
            if self.sasl_mechanism != "OAUTHBEARER" or not self.sasl_username:
                raise ValueError(
                    'oauth_token_url needs sasl_mechanism = "OAUTHBEARER", and the client\'s id '
                    "as sasl_username"
                )
            if not re.match(_SAFE_URL, self.oauth_token_url):
                raise ValueError(
                    "oauth_token_url is sent the secret, so it must start with https://"
                )

    def __repr__(self) -> str:
        return f"KafkaSettings(brokers={self.brokers!r}, ...)"  # the rest may hold secrets

    @property
    def is_static(self) -> bool:
        return bool({"group.instance.id", "group_instance_id"} & set(self.options))

    @property
    def has_classic_groups(self) -> bool:
        return self.options.get("group.protocol") != "consumer"

    def windows_topic(self, stream: str) -> str:
        """The topic that carries a stream's partial windows from worker to worker."""
        name = f"{self.group}.{stream}"
        plain = re.sub(r"[^A-Za-z0-9._-]", "_", name)[:_LONGEST_STEM]
        return f"{plain if plain == name else f'{plain}-{digest(name)}'}{WINDOWS_SUFFIX}"

    def secret(self, name: Literal["sasl_password", "ssl_key_password"]) -> str | None:
        """A secret, from its file if one is named."""
        path = getattr(self, f"{name}_file")
        if path is None:
            return getattr(self, name)
        try:
            return Path(path).read_text(encoding="utf-8").rstrip("\r\n")
        except OSError as error:
            # What stands in place of the path may be the secret itself.
            raise InputError(
                f"cannot read the file named in {name}_file: {error.strerror}"
            ) from None
        except UnicodeDecodeError:
            raise InputError(f"the file named in {name}_file is not UTF-8 text") from None


class StateSettings(Settings, frozen=True, kw_only=True):
    """`[state]`."""

    location: Name | None = None
    memory_mb: Annotated[int, Meta(ge=1)] | None = None
    snapshot_interval: Seconds = 300.0
    history: Annotated[int, Meta(ge=0)] = 2_000_000
