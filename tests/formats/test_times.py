from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from stream_outliers.formats.cells.dates import DateParser
from tests.formats.reading import NOON, from_messages


def read_times(*cells, **settings):
    return from_messages(*({"ts": cell, "x": 1} for cell in cells), **settings)


def test_epoch_units_are_told_by_size():
    cells = (1800000000, 1800000001000, 1800000002000000, 1800000003000000000, "1800000004.5")
    assert read_times(*cells).times == [1.8e9 + step for step in (0, 1, 2, 3, 4.5)]


def test_a_declared_unit_rejects_the_others_and_names_the_likely_one():
    read = read_times(1800000000, 1800000001000, 1800000002000000, 5000, time_unit="ms")
    assert read.times == [1800000001, 5]
    assert [one.detail.split()[-1] for one in read.rejections] == ["s", "us"]


@pytest.mark.parametrize(
    "cell",
    [
        "2027-01-15T12:00:00Z",
        "2027-01-15t12:00:00z",
        "2027-01-15 12:00",
        " 2027-01-15 12:00:00.000000000 ",
        "2027-01-15T17:30:00+05:30",
        "2027-01-15T07:00:00-0500",
        "2027-01-15T13:00+01",
        "2027-01-15T13:00:00+01:00[Europe/Berlin]",
        "2027-01-15 12:00:00,000",
        "2027-01-15 12:00:00 UTC",
        "2027-01-15 13:00:00 +0100 CET",
        "2027-W02-5T12:00",
        "20270115T120000Z",
        20270115120000,
        "2027/1/15 12:00",
        "15/01/2027 12:00:00",
        "15.01.27 12.00.00",
        "1/15/2027 12:00 PM",
        "15 Jan 2027 12:00",
        "January 15, 2027 12:00 pm",
        "Fri, 15 Jan 2027 12:00:00 GMT",
        "Fri Jan 15 2027 13:00:00 GMT+0100 (Central European Standard Time)",
        "15/Jan/2027:13:00:00 +0100",
    ],
)
def test_spellings(cell):
    assert read_times(cell).times == [NOON]
    assert read_times("2027-01-15T12:00:00Z", cell, NOON).times == [NOON] * 3


@pytest.mark.parametrize(
    "cell",
    [
        "2027-02-30T00:00:00Z",
        "9999-12-31T00:00:00Z",
        "0001-01-01T00:00:00Z",
        "Jan 15 12:00",
        "15 Jan 2027 12:00 CST",
        "NaN",
        1e30,
        True,
    ],
)
def test_what_is_no_time_is_rejected(cell):
    for cells in ([cell], ["2027-01-15T12:00:00Z"] * 200 + [cell]):
        read = read_times(*cells)
        assert read.reasons == [(len(cells) - 1, "bad_time")]
        assert read.times == [NOON] * (len(cells) - 1)


def test_dates_that_show_their_order_are_not_read_one_by_one(monkeypatch):
    monkeypatch.setattr(DateParser, "parse", lambda *_: pytest.fail("read one by one"))
    read = read_times("15/01/2027 12:00", "01/16/2027 12:00", "12.01.2027 12:00")
    assert read.times == [NOON, NOON + 86400, NOON - 3 * 86400]


def test_a_message_cannot_settle_the_date_order_for_another():
    read = read_times("15/01/2027 12:00", "01/02/2027 12:00")
    assert read.reasons == [(1, "ambiguous_date")]
    assert "--date-order" in read.rejections[0].detail
    for order, days in (("dmy", 17), ("mdy", -13)):
        read = read_times("01/02/2027 12:00", "1/2/2027 12:00", date_order=order)
        assert read.times == [NOON + days * 86400] * 2


@pytest.mark.parametrize("pattern", ["%Y-%m-%d %H:%M", "%d.%m.%Y %H:%M"])
@pytest.mark.parametrize("zone", ["Europe/Berlin", "Australia/Lord_Howe"])
def test_local_times_follow_the_zone_across_clock_changes(pattern, zone):
    moments = [datetime(2027, 3, 25) + timedelta(minutes=20 * step) for step in range(900)]
    read = read_times(*(moment.strftime(pattern) for moment in moments), timezone=zone)
    assert read.times == [moment.replace(tzinfo=ZoneInfo(zone)).timestamp() for moment in moments]


def test_a_time_with_a_zone_ignores_the_configured_one():
    assert read_times("2027-01-15T12:00Z", NOON, timezone="Asia/Tokyo").times == [NOON] * 2


def test_patterns_and_spreadsheet_days():
    assert read_times("2027|015|12", time_format="%Y|%j|%H").times == [NOON]
    days = (datetime(2027, 1, 15, tzinfo=UTC) - datetime(1899, 12, 30, tzinfo=UTC)).days
    assert read_times(days + 0.5, time_unit="excel").times == [NOON]


def test_where_the_time_comes_from():
    messages = [
        {"ts": 1, "timestamp": 2, "x": 1},
        {"meta": {"Time_Stamp": 3}, "x": 1},
        {"date": "2027-01-15", "time": "12:00:00", "x": 1},
        {"time": "12:00:00", "x": 1},
        {"x": 1},
    ]
    assert from_messages(*messages, stamps=[9000] * 5).times == [2, 3, NOON, 9, 9]
    assert from_messages(*messages, stamps=[9000] * 5, time="none").times == [None] * 5
    spellings = [{date: "2027-01-15", "time": "12:00", "x": 1} for date in ("date", "Date")]
    for time in (None, ["date", "time"]):
        assert from_messages(*spellings, time=time).times == [NOON] * 2
    read = from_messages(*messages, stamps=[9000] * 5, time="ts")
    assert (read.times, len(read.rejections)) == ([1], 4)
