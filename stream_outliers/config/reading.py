"""How events are read out of messages and files."""

from math import inf
from typing import Annotated, Literal
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from msgspec import Meta
from msgspec.structs import force_setattr

from stream_outliers.config.base import Name, Settings
from stream_outliers.config.durations import seconds_in
from stream_outliers.config.patterns import Patterns

MAX_CONTEXT_FIELDS = 16
MAX_CATEGORIES = 8
MAX_SHARES = 16
LONGEST_WINDOW = 7 * 86_400
COUNT = "count"  # the field that holds a window's number of events

Names = Annotated[tuple[Name, ...], Meta(min_length=1)]
DateOrder = Literal["dmy", "mdy"]
DecimalMark = Literal[".", ","]
TimeUnit = Literal["s", "ms", "us", "ns", "excel"]


class Limit(Settings, frozen=True, kw_only=True):
    """`[[stream.field.NAME.limit]]`: other hard limits for some keys."""

    keys: Patterns
    min: float | None = None
    max: float | None = None

    def __post_init__(self) -> None:
        if self.min is None and self.max is None:
            raise ValueError("this limit does nothing: set min or max")


class FieldSettings(Settings, frozen=True, kw_only=True):
    """`[stream.field.NAME]`: what is known about one field."""

    type: Literal["gauge", "counter", "angle"] = "gauge"
    missing: tuple[float | str, ...] = ()
    ratio: tuple[Name, Name] | None = None
    scale: Annotated[int, Meta(ge=-100, le=100)] | None = None  # of a base64 Connect decimal
    direction: Literal["up", "down", "both"] = "both"
    min: float | None = None
    max: float | None = None
    limit: tuple[Limit, ...] = ()
    min_change: Annotated[float, Meta(ge=0)] = 0.0

    def __post_init__(self) -> None:
        for low, high in map(self.bounds, (None, *self.limit)):
            if low > high:
                raise ValueError(f"min ({low}) is above max ({high})")
            if self.type == "angle" and (low, high) != (-inf, inf):
                raise ValueError("an angle goes round, so it has no min or max")

    def bounds(self, limit: Limit | None = None) -> tuple[float, float]:
        """The hard limits, with those of `limit` in place of the field's own."""
        tables = (limit, self) if limit else (self,)
        return (
            next((table.min for table in tables if table.min is not None), -inf),
            next((table.max for table in tables if table.max is not None), inf),
        )


class Reading(Settings, frozen=True, kw_only=True):
    """The part of `[[stream]]` that finds the key, the time and the values."""

    key: Name | Names | None = None
    time: Name | Names | None = None
    fields: Names | None = None
    ignore: tuple[Name, ...] = ()
    context: Annotated[tuple[Name, ...], Meta(max_length=MAX_CONTEXT_FIELDS)] = ()
    categories: Annotated[tuple[Name, ...], Meta(max_length=MAX_CATEGORIES)] = ()
    every: str | float | None = None  # kept in seconds, like the next
    lateness: str | float | None = None
    sum: tuple[Name, ...] = ()
    share: Annotated[tuple[Name, ...], Meta(max_length=MAX_SHARES)] = ()
    peers: Name | None = None
    timezone: Name = "UTC"
    time_unit: TimeUnit | None = None
    time_format: Name | None = None
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    missing: tuple[float | str, ...] = ()
    units: dict[str, Name] | None = None  # by field; the others are read in a common unit
    sheet: Name | None = None
    encoding: Name | None = None
    registry: Name | None = None
    registry_options: dict[str, str | int] = {}  # noqa: RUF012
    field: dict[str, FieldSettings] = {}  # noqa: RUF012 - msgspec copies an empty default

    def __post_init__(self) -> None:
        try:
            ZoneInfo(self.timezone)
        except (KeyError, ValueError, OSError):
            raise ValueError(
                f"unknown timezone '{self.timezone}'; use a name such as Europe/Berlin"
            ) from None
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(
                f"unknown encoding '{self.encoding}'; use a name such as cp1252"
            ) from None
        watched = {name.casefold() for name in self.fields or ()}
        if both := [name for name in self.context if name.casefold() in watched]:
            raise ValueError(f"'{both[0]}' is in both fields and context, which is never watched")
        if both := [name for name in self.categories if name.casefold() in watched]:
            raise ValueError(
                f"'{both[0]}' is in both fields and categories, which are read as text"
            )
        if self.registry and urlsplit(self.registry).scheme not in ("http", "https"):
            raise ValueError("registry must be an http:// or https:// address")
        self._settle_windows()

    def _settle_windows(self) -> None:
        if self.every is not None:
            force_setattr(self, "every", every := seconds_in("every", self.every))
            if not 1 <= every <= LONGEST_WINDOW or every % 1:
                raise ValueError("every must be a whole number of seconds, from 1s to 7d")
        elif self.sum or self.share:
            raise ValueError(f"{'sum' if self.sum else 'share'} needs every, such as --every 15m")
        if self.lateness is not None:
            force_setattr(self, "lateness", lateness := seconds_in("lateness", self.lateness))
            if not (self.is_windowed and 0 <= lateness <= LONGEST_WINDOW):
                raise ValueError("lateness needs every or peers, and is from 0s to 7d")
        if self.is_windowed and not self.timed:
            raise ValueError("every and peers go by the events' times, so time cannot be 'none'")
        for share in self.share:
            if not all(_field_and_value(share)):
                raise ValueError(f"write the share {share!r} as FIELD=VALUE, such as status=failed")
        unwatched = {name.casefold() for name in (*self.key_names, *self.text_names, *self.ignore)}
        if both := [name for name in self.sum if name.casefold() in unwatched]:
            raise ValueError(f"'{both[0]}' is the key, text or ignored, so it has no sum")
        if [self.peers] == list(self.key_names) and self.group_name:
            raise ValueError(f"'{self.peers}' is the key, so no key would have peers; try 'all'")
        if self.fields and self.sum:
            watched = {name.casefold() for name in self.fields}
            more = (name for name in self.sum if name.casefold() not in watched)
            force_setattr(self, "fields", (*self.fields, *more))

    @property
    def is_windowed(self) -> bool:
        return self.every is not None or self.peers is not None

    @property
    def group_name(self) -> str | None:
        """The field that names each key's peers, unless they are all keys."""
        return None if (self.peers or "all").casefold() == "all" else self.peers

    @property
    def shares(self) -> dict[str, tuple[str, str]]:
        """The field and the value of each, by its name in alerts."""
        return {"=".join(parts): parts for parts in map(_field_and_value, self.share)}

    @property
    def tallies(self) -> tuple[str, ...]:
        """The fields that windows make by counting events."""
        return (COUNT, *self.shares) if self.every else ()

    @property
    def context_names(self) -> tuple[str, ...]:
        """The fields of an alert's `context`."""
        return tuple(dict.fromkeys(filter(None, (*self.context, self.group_name))))

    @property
    def key_names(self) -> tuple[str, ...]:
        return _several(self.key)

    @property
    def time_names(self) -> tuple[str, ...]:
        return _several(self.time) if self.timed else ()

    @property
    def text_names(self) -> tuple[str, ...]:
        """The fields that are read as text, and not watched."""
        return *self.context_names, *self.categories, *(name for name, _ in self.shares.values())

    @property
    def timed(self) -> bool:
        """False if events are taken in plain order, whatever times they carry."""
        return [name.lower() for name in _several(self.time)] != ["none"]


def _field_and_value(share: str) -> tuple[str, str]:
    name, _, value = share.partition("=")
    return name.strip(), value.strip()


def _several(names: str | tuple[str, ...] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else names or ()
