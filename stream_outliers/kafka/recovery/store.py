"""Where snapshots are kept: a directory or an S3-compatible bucket."""

import logging
import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote, urlsplit

import platformdirs

from stream_outliers.alert import digest
from stream_outliers.errors import InputError, import_extra
from stream_outliers.kafka.clients.interface import Partition
from stream_outliers.kafka.recovery.snapshot import SnapshotError

log = logging.getLogger(__name__)

Pieces = Sequence[bytes | memoryview]


class Store(ABC):
    """One group's snapshots, as GROUP/TOPIC/PARTITION/NAME. Failures raise SnapshotError."""

    _failures: tuple[type[Exception], ...] = (OSError,)

    def __init__(self, group: str) -> None:
        self._group = quote(group, safe="") if group.strip(".") else group.replace(".", "%2E")

    def write(self, partition: Partition, name: str, pieces: Pieces) -> None:
        """Returns once the snapshot is durable."""
        with self._explained():
            self._write(self._key(partition, name), pieces)

    def read(self, partition: Partition, name: str) -> bytes:
        with self._explained():
            return self._read(self._key(partition, name))

    def prune(self, partition: Partition, keep: Collection[str]) -> None:
        """Delete what is older than the latest of `keep`: later ones may be a successor's."""
        with self._explained():
            for name in self._names(self._key(partition, "")):
                if name.endswith(".snapshot") and name < max(keep) and name not in keep:
                    self._delete(self._key(partition, name))

    def _key(self, partition: Partition, name: str) -> str:
        return f"{self._group}/{partition.topic}/{partition.number}/{name}"

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except self._failures as error:
            raise SnapshotError(str(error)) from error

    @abstractmethod
    def _write(self, key: str, pieces: Pieces) -> None: ...

    @abstractmethod
    def _read(self, key: str) -> bytes: ...

    @abstractmethod
    def _names(self, folder: str) -> list[str]: ...

    @abstractmethod
    def _delete(self, key: str) -> None: ...


class DirectoryStore(Store):
    def __init__(self, root: Path, group: str) -> None:
        """Raises OSError unless the directory can be written."""
        super().__init__(group)
        self._root = root
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()

    def _write(self, key: str, pieces: Pieces) -> None:
        # No rename is needed: a snapshot counts only once a commit names it.
        path = self._root / key
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with path.open("xb") as file:
                file.writelines(pieces)
                file.flush()
                os.fsync(file.fileno())
        except OSError:
            with suppress(OSError):
                path.unlink()
            raise

    def _read(self, key: str) -> bytes:
        return (self._root / key).read_bytes()

    def _names(self, folder: str) -> list[str]:
        return [path.name for path in (self._root / folder).iterdir()]

    def _delete(self, key: str) -> None:
        (self._root / key).unlink(missing_ok=True)


class BucketStore(Store):
    """The endpoint, region and credentials come from the usual AWS variables and files."""

    def __init__(self, bucket: str, prefix: str, group: str) -> None:
        super().__init__(group)
        boto3 = import_extra("boto3", "s3")
        from botocore.config import Config
        from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

        self._failures = (BotoCoreError, ClientError)
        self._bucket = bucket
        self._prefix = f"{prefix}/" if prefix else ""
        config = Config(
            connect_timeout=3,
            read_timeout=10,
            retries={"mode": "standard", "total_max_attempts": 3},
            # Snapshots carry their own checksum, and many compatible stores refuse the SDK's.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        try:
            self._s3 = boto3.session.Session().client("s3", config=config)
        except (BotoCoreError, ValueError) as error:
            raise InputError(f"cannot keep state in the bucket '{bucket}': {error}") from None
        try:
            self._write(probe := f"{self._group}/write-check", [])
            self._delete(probe)
        except self._failures as error:
            is_refusal = isinstance(error, NoCredentialsError) or (
                isinstance(error, ClientError)
                and error.response["ResponseMetadata"]["HTTPStatusCode"] < 500
            )
            if is_refusal:
                raise InputError(f"cannot keep state in the bucket '{bucket}': {error}") from None
            log.warning("the bucket '%s' cannot be reached for now: %s", bucket, error)

    def _write(self, key: str, pieces: Pieces) -> None:
        self._s3.put_object(Bucket=self._bucket, Key=self._prefix + key, Body=b"".join(pieces))

    def _read(self, key: str) -> bytes:
        return self._s3.get_object(Bucket=self._bucket, Key=self._prefix + key)["Body"].read()

    def _names(self, folder: str) -> list[str]:
        # One page is enough: it holds the oldest thousand, and the next pruning takes the rest.
        page = self._s3.list_objects_v2(Bucket=self._bucket, Prefix=self._prefix + folder)
        return [entry["Key"].rpartition("/")[2] for entry in page.get("Contents", [])]

    def _delete(self, key: str) -> None:
        self._s3.delete_object(Bucket=self._bucket, Key=self._prefix + key)


def open_store(location: str | None, brokers: str, group: str) -> Store | None:
    """The store that the user named, or the default one. None if that cannot be written."""
    if location is None:
        try:
            # Groups of one name on two clusters must not prune each other's snapshots.
            root = platformdirs.user_state_path("stream-outliers") / digest(brokers)
            return DirectoryStore(root, group)
        except (OSError, RuntimeError) as error:
            log.warning(
                "the default state directory cannot be written (%s), so no snapshots are kept and "
                "a restart rebuilds from the topic's history; name another with --state",
                error,
            )
            return None
    url = urlsplit(location)
    if url.scheme == "s3" and url.netloc and "@" not in url.netloc:
        return BucketStore(url.netloc, url.path.strip("/"), group)
    if "://" in location and url.scheme != "file":
        raise InputError("the state location must be a directory or s3://BUCKET/PREFIX")
    root = Path(url.path if url.scheme == "file" else location).expanduser()
    try:
        return DirectoryStore(root, group)
    except OSError as error:
        raise InputError(f"cannot keep state in {root}: {error.strerror}") from None
