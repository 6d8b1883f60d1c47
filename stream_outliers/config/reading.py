"""How events are read out of messages and files."""

from math import inf
from typing import Annotated, Literal
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from msgspec import Meta

from stream_outliers.config.base import Name, Settings
from stream_outliers.config.patterns import Patterns

MAX_CONTEXT_FIELDS = 16
MAX_CATEGORIES = 8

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
    timezone: Name = "UTC"
    time_unit: TimeUnit | None = None
    time_format: Name | None = None
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    missing: tuple[float | str, ...] = ()
    units: dict[str, Name] | None = None  # None: any cell with a unit is read in SI units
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

    @property
    def key_names(self) -> tuple[str, ...]:
        return _several(self.key)

    @property
    def time_names(self) -> tuple[str, ...]:
        return _several(self.time) if self.timed else ()

    @property
    def text_names(self) -> tuple[str, ...]:
        """The fields that are read as text, and not watched."""
        return *self.context, *self.categories

    @property
    def timed(self) -> bool:
        """False if events are taken in plain order, whatever times they carry."""
        return [name.lower() for name in _several(self.time)] != ["none"]


def _several(names: str | tuple[str, ...] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else names or ()
