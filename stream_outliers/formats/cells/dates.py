"""One time, as people and programs spell it."""

import re
import unicodedata
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

from stream_outliers.config.reading import DateOrder
from stream_outliers.formats.reasons import AMBIGUOUS_DATE, BAD_TIME, Problem, quoted

CLOCK_ONLY = r"(?i)^\s*\d\d?:\d\d(:\d\d([.,]\d+)?)?\s*([ap]m)?\s*$"
MIDNIGHT = r"[ T]00:00:00(\.0+)?$"  # as data frames and databases write a bare date

_NUMERIC = re.compile(
    r"(?P<a>\d{4}|\d\d?)(?P<mark>[-/.]) ?(?P<b>\d\d?)(?P=mark) ?(?P<c>\d{4}|\d\d?)\.?"
    r"(?:(?:,? +|[T_])(?P<hour>\d\d?)[:.](?P<minute>\d\d)"
    r"(?:[:.](?P<second>\d\d)(?P<fraction>[.,]\d+)?)? ?(?P<half>[AP]M)?"
    r" ?(?:(?P<utc>Z|UTC|GMT)|(?P<offset>[-+]\d\d(?::?\d\d)?)(?: [A-Z]{3,5})?)?)?",
    re.ASCII,
)
_ISO_START = re.compile(r"\d{4}-?(\d\d-?\d\d|W\d\d-?\d)($|[T ])")
_MONTHS = "JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC"
_MONTH_NAME = re.compile(_MONTHS)
_DAY_MONTH_YEAR = re.compile(rf"^(\d\d?)[-/ ]({_MONTHS})[-/ ](\d{{4}})[: ]?")
_ZONE_IN_HEADER = re.compile(
    r"(?:(?i:UTC|GMT) ?|[( ])(?P<sign>[-+\u2212]) ?(?P<hours>[01]?\d)(?::?(?P<minutes>[0-5]\d))?\b"
    r"|(?P<place>\b(?!(?i:date)/)[A-Z]\w+(?:/[A-Z][\w-]+)+)"
    r"|(?:UTC|Utc|GMT|(?<![a-z])(?:utc|gmt))(?![a-z])"
)
_LONGEST = 100


class DateParser:
    """Reads a time from text. `orders_seen` counts the dates that can be read in one order only."""

    def __init__(self, order: DateOrder | None, pattern: str | None) -> None:
        self._order, self._pattern = order, pattern
        self.orders_seen: Counter[DateOrder] = Counter()

    def parse(self, cell: str) -> datetime | Problem:
        text = unicodedata.normalize("NFKC", cell.strip()[:_LONGEST])
        try:
            if self._pattern:
                return datetime.strptime(text, self._pattern)
            text = text.upper().replace(" @ ", " ")
            if parts := _NUMERIC.fullmatch(_DAY_MONTH_YEAR.sub(_in_figures, text).rstrip()):
                return self._numeric(parts)
            if _ISO_START.match(text):
                return datetime.fromisoformat(text.partition("[")[0])
            if _MONTH_NAME.search(text):
                return _with_month_name(text)
        except (ValueError, OverflowError, re.error):
            pass
        if self._pattern:
            return Problem(BAD_TIME, f"{quoted(cell)} does not match {quoted(self._pattern)}")
        if re.match(CLOCK_ONLY, text):
            return Problem(BAD_TIME, f"{quoted(cell)} has no date; name both, as --time DATE,TIME")
        return Problem(BAD_TIME, f"{quoted(cell)} is not a time; see --time and --time-format")

    def order_of(self, first: int, second: int, mark: str, count: int = 1) -> DateOrder | None:
        """For `count` dates that start with these two numbers. None if it could be either."""
        shown: DateOrder | None = "dmy" if first > 12 else "mdy" if second > 12 else None
        if shown:
            self.orders_seen[shown] += count
        # No country writes the month first with dots.
        return self._order or shown or ("dmy" if mark == "." or first == second else None)

    def _numeric(self, parts: re.Match[str]) -> datetime | Problem:
        first, mark, middle, last, hour, minute, second, fraction, half, utc, offset = (
            parts.groups()
        )
        if len(first) == 4:
            year, month, day = int(first), int(middle), int(last)
        else:
            day, month, year = int(first), int(middle), int(last)
            if len(last) < 4:
                year += 2000 if year < 69 else 1900
            if (order := self.order_of(day, month, mark)) is None:
                return Problem(
                    AMBIGUOUS_DATE,
                    f"{quoted(parts.string)} could be day first or month first; "
                    "say which with --date-order dmy or --date-order mdy",
                )
            if order == "mdy":
                day, month = month, day
        hours = int(hour or 0)
        if half and hours <= 12:
            hours = hours % 12 + 12 * (half == "PM")
        return datetime.fromisoformat(
            f"{year:04}-{month:02}-{day:02}T{hours:02}:{minute or '00'}:{second or '00'}"
            f"{fraction or ''}{'Z' if utc else offset or ''}"
        )


def _in_figures(date: re.Match[str]) -> str:
    """The commonest form with a month's name, which dateutil takes ten times as long to read."""
    return f"{date[3]}-{_MONTHS.index(date[2]) // 4 + 1}-{date[1]} "


def _with_month_name(text: str) -> datetime:
    from dateutil import parser

    # dateutil fills what is missing from a default, so two defaults show whether anything was.
    text = re.sub(r"(?:GMT|UTC)(?=[-+]\d)| \(.*\)$", "", text)  # it would turn GMT+1 into -01:00
    one, other = (
        parser.parse(text, default=datetime(year, day, day), tzinfos=_zone)
        for year, day in ((2000, 1), (2004, 3))
    )
    if one != other:
        raise ValueError("the date is incomplete")
    one.utcoffset()  # raises if it is a day or more
    return one


def _zone(name: str | None, offset: int | None) -> tzinfo | int | None:
    """Abbreviations such as CST mean different things in different places."""
    if name in ("UTC", "GMT", "Z") and not offset:
        return UTC
    if name and offset is None:
        raise ValueError("an abbreviated zone")
    return offset


@lru_cache(maxsize=256)
def zone_of(header: str, otherwise: str) -> tzinfo:
    """The zone that a time column's name gives, as in "Time (GMT-08:00)", or the other one."""
    found = _ZONE_IN_HEADER.search(header)
    if found and found["sign"]:
        offset = timedelta(hours=int(found["hours"]), minutes=int(found["minutes"] or 0))
        return timezone(-offset if found["sign"] != "+" else offset)
    for name in (found["place"] or "UTC", otherwise) if found else (otherwise,):
        with suppress(KeyError, ValueError, OSError):
            return UTC if name == "UTC" else ZoneInfo(name)
    return UTC
