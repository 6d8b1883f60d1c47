"""What a name says about a field, and which column a name in the settings refers to."""

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache

# Columns that a format supplies beside the message's own. No real name starts with a NUL.
SERIES = "\0series"  # what the message says it describes; comes before the Kafka key
SUBJECT = "\0subject"  # stands in for a missing Kafka key
SENT = "\0sent"  # the envelope's time; comes before the Kafka timestamp
AGE = "\0age"  # seconds to add to the Kafka timestamp
METRIC = "\0metric"  # set where the message is one of many kinds, each with its own fields
FAULT = "\0fault"  # why this part of a message cannot be read
SUPPLIED = (SERIES, SUBJECT, SENT, AGE, METRIC, FAULT)

LONGEST = 1024

_TIME_NAMES = ("timestamp", "time", "ts", "datetime", "eventtime")
_TIME_SUFFIX = re.compile("(utc|s|ms|us|ns)$")
_WRAPPER = re.compile(r"(\.\$\w+)+$")  # MongoDB's, as in ts.$date and _id.$oid
SHORT_ZONE = r"((?:[ABCEHIJKMNP]|A[CEKW]|[CEW]E|NZ|SA)[SD]T|[CEW]ET)\b"
_REMARK = re.compile(rf"\s*[(\[].*|[, _]+((UTC|GMT)\b.*|\w+/[\w/]+|{SHORT_ZONE})$|/")
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")
_IDENTIFYING = {"id", "uuid", "guid", "seq", "seqno", "seqnum", "sequence", "serial", "imei"}
_IDENTIFYING |= {"zip", "zipcode", "postcode", "timestamp", "epoch", "ts", "datetime", "date"}
_IDENTIFYING_ALONE = {"index", "idx", "row", "rownum", "key", "pid", "port", "unnamed0"}
_IDENTIFYING |= {"version", "revision", "alias", "code", "barcode", "sku"}
_IDENTIFYING_ALONE |= {"bn", "ver", "quality", "qualitycode", "datatype"}  # bn is SenML's base name
_NUMBERED = {"number", "no", "nr", "num"}


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """A name without its letter case, spaces and separators."""
    return re.sub(r"[\s_@-]+", "", unicodedata.normalize("NFKC", name).casefold())


def field_name(given: str | float | None) -> str:
    """A name that comes as a value. A number is an alias."""
    name = given if isinstance(given, str) else "" if given is None else f"metric_{given}"
    return name.strip()[:LONGEST].lstrip("\0")


def matches(name: str, present: Collection[str]) -> list[str]:
    """The columns that a name in the settings can refer to, the exact one first."""
    wanted = folded(name)
    found = [column for column in present if folded(column) == wanted]
    return sorted(found, key=lambda column: (column != name, column))


def rejoined(parts: tuple[str, ...], present: Collection[str]) -> tuple[str, ...]:
    """Flags are split at commas, which a column's name may hold too."""
    longest = min(len(parts), 1 + max((name.count(",") for name in present), default=0))
    for count in range(longest, 1, -1):
        if whole := matches(",".join(parts[:count]), present):
            return (whole[0], *rejoined(parts[count:], present))
    return (parts[0], *rejoined(parts[1:], present)) if longest > 1 else parts


@lru_cache(maxsize=4096)
def time_rank(name: str) -> tuple[int, int, str] | None:
    """A sort key if this is a usual name for the time: the least nested, most usual first."""
    *parents, last = _REMARK.sub("", _WRAPPER.sub("", name)).split(".")
    word = folded(last)
    if word not in _TIME_NAMES:
        word = _TIME_SUFFIX.sub("", word)
        if word == "time" and not folded(last).endswith("utc"):  # time_ms is often a duration
            return None
    if word not in _TIME_NAMES or (parents and word == "time" and not _is_metadata(parents)):
        return None
    return len(parents), _TIME_NAMES.index(word), name


def _is_metadata(parents: list[str]) -> bool:
    return folded(parents[-1]) in ("meta", "metadata", "header", "event", "data", "payload")


def usual_times(present: Collection[str]) -> list[str]:
    return [rank[-1] for rank in sorted(filter(None, map(time_rank, present)))]


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name)]


@lru_cache(maxsize=4096)
def is_identifier(name: str) -> bool:
    """Whether a name is plainly that of an identifier, a version, a code or another time."""
    last = _WRAPPER.sub("", name).rpartition(".")[2]
    if not (words := words_of(last)):
        return False
    if words[-1] in _IDENTIFYING or "".join(words) in _IDENTIFYING_ALONE | _IDENTIFYING:
        return True
    # NO is also nitric oxide, and AT the air temperature.
    return len(words) > 1 and words[-1] in _NUMBERED | {"at"} and not last.endswith(("NO", "AT"))
