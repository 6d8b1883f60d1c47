"""Files in a directory or an S3-compatible bucket."""

import logging
import os
import secrets
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import IO
from urllib.parse import quote, urlsplit

import platformdirs

from stream_outliers.alert import digest
from stream_outliers.errors import InputError, import_extra
from stream_outliers.kafka.recovery.snapshot import Read, SnapshotError

log = logging.getLogger(__name__)

_IN_MEMORY_BYTES = 8 << 20  # a larger object passes through a temporary file
_PASSING = (408, 409, 429)  # and every status from 500 on


class Storage(ABC):
    """Failures raise SnapshotError."""

    _failures: tuple[type[Exception], ...] = (OSError,)

    @contextmanager
    def writing(self, key: str) -> Iterator[IO[bytes]]:
        """The file appears whole and durable at the end, or not at all."""
        with self._explained(), self._writing(key) as file:
            yield file

    @contextmanager
    def reading(self, key: str, fallback: str) -> Iterator[Read]:
        with self._explained():
            if (file := self._open(key) or self._open(fallback)) is None:
                raise SnapshotError("it is missing")

        def read(size: int | None) -> bytes:
            with self._explained():
                return file.read() if size is None else file.read(size)

        with closing(file):
            yield read

    def names(self, folder: str) -> list[str]:
        with self._explained():
            return self._names(folder)

    def delete(self, key: str) -> None:
        with self._explained():
            self._delete(key)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except self._failures as error:
            raise SnapshotError(str(error)) from error

    @abstractmethod
    def _writing(self, key: str) -> AbstractContextManager[IO[bytes]]: ...

    @abstractmethod
    def _open(self, key: str) -> IO[bytes] | None: ...

    @abstractmethod
    def _names(self, folder: str) -> list[str]: ...

    @abstractmethod
    def _delete(self, key: str) -> None: ...


class Directory(Storage):
    def __init__(self, root: Path) -> None:
        """Raises OSError unless the directory can be written."""
        self._root = root
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()

    @contextmanager
    def _writing(self, key: str) -> Iterator[IO[bytes]]:
        path = self._root / key
        path.parent.mkdir(parents=True, exist_ok=True)
        # Only its owner may read it: snapshots hold keys, which may be card numbers.
        handle, draft = tempfile.mkstemp(".part", path.name, path.parent)
        try:
            with os.fdopen(handle, "wb") as file:
                yield file
                file.flush()
                os.fsync(handle)
            Path(draft).replace(path)
        finally:
            Path(draft).unlink(missing_ok=True)

    def _open(self, key: str) -> IO[bytes] | None:
        with suppress(FileNotFoundError):
            return (self._root / key).open("rb")
        return None

    def _names(self, folder: str) -> list[str]:
        with suppress(FileNotFoundError):  # `glob` would take an unreadable folder for empty
            return [path.name for path in (self._root / folder).iterdir()]
        return []

    def _delete(self, key: str) -> None:
        (self._root / key).unlink(missing_ok=True)


class Bucket(Storage):
    """The endpoint, region and credentials come from the usual AWS variables and files."""

    def __init__(self, bucket: str, prefix: str, group: str) -> None:
        boto3 = import_extra("boto3", "s3")
        from botocore.config import Config
        from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

        self._failures = (BotoCoreError, ClientError, OSError)
        self._bucket = bucket
        self._prefix = f"{prefix}/" if prefix else ""
        config = Config(
            connect_timeout=3,
            read_timeout=10,
            retries={"mode": "legacy", "total_max_attempts": 3},  # the mode that retries any 429
            # Snapshots carry their own checksum, and many compatible stores refuse the SDK's.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        try:
            self._s3 = boto3.session.Session().client("s3", config=config)
        except (BotoCoreError, ValueError) as error:
            raise InputError(f"cannot keep state in the bucket '{bucket}': {error}") from None
        # A key of its own, since stores limit the rate of writes to one key.
        probe = f"{folder_name(group)}/write-check-{secrets.token_hex(4)}"
        try:
            with self._writing(probe):
                pass
            self._delete(probe)
        except self._failures as error:
            status = (
                isinstance(error, ClientError)
                and error.response["ResponseMetadata"]["HTTPStatusCode"]
            )
            if isinstance(error, NoCredentialsError) or (
                0 < status < 500 and status not in _PASSING
            ):
                raise InputError(f"cannot keep state in the bucket '{bucket}': {error}") from None
            log.warning("the bucket '%s' cannot be reached for now: %s", bucket, error)

    @contextmanager
    def _writing(self, key: str) -> Iterator[IO[bytes]]:
        with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES) as file:
            yield file
            file.seek(0)
            self._s3.put_object(Bucket=self._bucket, Key=self._prefix + key, Body=file)

    def _open(self, key: str) -> IO[bytes] | None:
        with suppress(self._s3.exceptions.NoSuchKey):
            return self._s3.get_object(Bucket=self._bucket, Key=self._prefix + key)["Body"]
        return None

    def _names(self, folder: str) -> list[str]:
        # One page is enough: it holds the oldest thousand, and the next pruning takes the rest.
        page = self._s3.list_objects_v2(Bucket=self._bucket, Prefix=self._prefix + folder)
        return [entry["Key"].rpartition("/")[2] for entry in page.get("Contents", [])]

    def _delete(self, key: str) -> None:
        self._s3.delete_object(Bucket=self._bucket, Key=self._prefix + key)


def folder_name(text: str) -> str:
    return quote(text, safe="") if text.strip(".") else text.replace(".", "%2E")


def open_storage(location: str | None, brokers: str, group: str) -> Storage | None:
    """The place that the user named, or the default one. None if that cannot be written."""
    if location is None:
        try:
            root = platformdirs.user_state_path("stream-outliers") / digest(brokers)
            return Directory(root)
        except (OSError, RuntimeError) as error:
            log.warning(
                "the default state directory cannot be written (%s), so no snapshots are kept and "
                "a restart rebuilds from the topic's history; name another with --state",
                error,
            )
            return None
    url = urlsplit(location)
    if url.scheme == "s3" and url.netloc and "@" not in url.netloc:
        return Bucket(url.netloc, url.path.strip("/"), group)
    if "://" in location and url.scheme != "file":
        raise InputError("the state location must be a directory or s3://BUCKET/PREFIX")
    root = Path(url.path if url.scheme == "file" else location).expanduser()
    try:
        return Directory(root)
    except OSError as error:
        raise InputError(f"cannot keep state in {root}: {error.strerror}") from None
