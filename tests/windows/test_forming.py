"""Which windows are formed, and what they hold."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from stream_outliers import Monitor
from stream_outliers.engine.engine import MemoryBudget
from stream_outliers.formats.objects import ObjectReader
from stream_outliers.windows import clock
from stream_outliers.windows.splitter import Splitter
from tests.events import stream_of
from tests.windows.streams import DAY, HOUR, alerts_of, at, between, machines, orders, windows_of

ALL = {"key": "shop", "every": "10m", "share": ["result=failed"], "sum": ["items"]}


def some_orders():
    table = orders(2, {"a": 100, "b": 8, "c": 1})
    table["items"] = np.random.default_rng(0).integers(1, 5, len(table))
    table.loc[::7, "total"] = np.nan
    return table


def by_pandas(table):
    """From each shop's first window, up to the last that the events have got through."""
    table = table.assign(end=(table.ts // 600 + 1) * 600, failed=table.result == "failed")
    rows = []
    for end in np.arange(table.end.min(), table.ts.max() + 1, 600):
        for shop, own in table[table.end <= end].groupby("shop"):
            own = own[own.end == end]
            rows.append(
                (end, shop, len(own), own.failed.mean(), own["items"].sum(), own.total.mean())
            )
    return pd.DataFrame(rows, columns=["end", "key", "count", "result=failed", "items", "total"])


@pytest.mark.parametrize("rows_at_a_time", [3, 200, 10**9])
def test_windows_match_a_naive_count_however_the_events_are_batched(rows_at_a_time):
    table = some_orders().iloc[:1500]
    expected, (found, _) = by_pandas(table), windows_of(table, rows_at_a_time, **ALL)
    assert (expected["count"] == 0).sum() > 50
    pd.testing.assert_frame_equal(
        found[expected.columns][: len(expected)], expected, check_dtype=False
    )
    assert len(found) - len(expected) in (0, 3)


def test_disorder_within_the_allowance_changes_nothing_and_later_events_are_counted():
    table = some_orders()
    arrival = table.ts + np.random.default_rng(1).uniform(0, 280, len(table))
    arrival.iloc[-100:] = table.ts.iloc[-100:] + 280
    shuffled, (expected, _) = table.iloc[np.argsort(arrival)], windows_of(table, **ALL)
    stragglers = pd.concat([shuffled[:1000], table[500:503], shuffled[1000:]])
    found, stats = windows_of(stragglers, **ALL)
    pd.testing.assert_frame_equal(found, expected)
    assert stats.too_late == 3
    assert windows_of(stragglers, **ALL, lateness="1d")[1].too_late == 0


@pytest.mark.parametrize("wild", [HOUR, 400 * DAY, -50 * 365 * DAY, 30 * 365 * DAY])
@pytest.mark.parametrize("row", [0, 1000, -1])
def test_a_few_wild_timestamps_close_nothing(wild, row):
    table = some_orders()
    odd = table.iloc[[row] * 5].assign(ts=table.ts.iloc[row] + wild, shop="odd")
    found, stats = windows_of(pd.concat([table[:row], odd, table[row:]]), **ALL)
    expected = windows_of(table, **ALL)[0]
    pd.testing.assert_frame_equal(found[found.key != "odd"].reset_index(drop=True), expected)
    assert stats.too_late <= 5


@pytest.mark.parametrize(("ahead", "wild"), [(0, 3 * DAY), (9 * HOUR, 30 * 365 * DAY)])
def test_a_burst_from_the_future_does_not_stop_a_live_stream(ahead, wild, monkeypatch):
    """`ahead` is that of a producer which writes its local time as UTC."""
    table = some_orders()
    monkeypatch.setattr(clock, "wall_time", lambda: at(2) - ahead)
    burst = table[-200:-100].assign(ts=table.ts + wild)
    found, stats = windows_of(pd.concat([table[:-100], burst, table[-100:]]), **ALL)
    assert (stats.implausible_times, stats.too_late) == (100, 0)
    pd.testing.assert_frame_equal(found, windows_of(table, **ALL)[0])


@pytest.mark.parametrize("rows_at_a_time", [7, 10**9])
def test_one_keys_bursts_from_some_hours_ahead_make_no_other_late(rows_at_a_time):
    table = some_orders()
    burst = table.iloc[[1000] * 300].assign(ts=table.ts.iloc[1000] + 8 * HOUR, shop="odd")
    sent = pd.concat([table[:1000], burst, table[1000:1001], burst, table[1001:]])
    found, stats = windows_of(sent, rows_at_a_time, **ALL)
    expected = windows_of(table, **ALL)[0]
    pd.testing.assert_frame_equal(found[found.key != "odd"].reset_index(drop=True), expected)
    assert stats.too_late == 0


@pytest.mark.parametrize("rows_at_a_time", [7, 10**9])
@pytest.mark.parametrize("ahead", [3 * HOUR, 400 * DAY, np.linspace(20, 2, 300) * HOUR])
def test_a_burst_from_ahead_of_several_keys_closes_nothing(ahead, rows_at_a_time):
    table = orders(2, {"a": 500, "b": 300})
    burst = table[4700:5000].assign(ts=lambda its: its.ts + ahead, shop=["x", "y", "z"] * 100)
    sent = pd.concat([table[:5000], burst, table[5000:]])
    found, stats = windows_of(sent, rows_at_a_time, key="shop", every="10m")
    expected = windows_of(table, key="shop", every="10m")[0]
    pd.testing.assert_frame_equal(found[found.key < "x"].reset_index(drop=True), expected)
    assert stats.too_late == 0


@pytest.mark.parametrize("row", [400, 1000, 1500, 2000])
def test_a_burst_from_ahead_makes_no_sparse_events_late(row):
    table = some_orders()
    burst = table[row - 100 : row].assign(ts=lambda its: its.ts + 30 * HOUR)
    assert windows_of(pd.concat([table[:row], burst, table[row:]]), **ALL)[1].too_late == 0


def test_a_burst_from_ahead_raises_no_alert_and_is_not_reported_as_the_present():
    table, settings = orders(4, {"a": 200, "b": 100}), {"key": "shop", "every": "15m"}
    row = table.ts.searchsorted(at(3, 12))
    burst = table[row - 100 : row].assign(ts=lambda its: its.ts + 22 * HOUR)
    assert not alerts_of(pd.concat([table[:row], burst, table[row:]]), **settings)
    splitter = Splitter(stream := stream_of(**settings), MemoryBudget())
    for batch in ObjectReader(stream).read_columns(pd.concat([table[:row], burst])):
        splitter.take(batch)
    assert splitter.flush(0, 0).news.reach <= at(3, 12)


def test_a_first_long_pause_is_believed_as_time_goes_on_or_the_input_ends_and_the_next_at_once():
    def last_closed(until, finish=False):
        monitor = Monitor(every="10m")
        rows = monitor.score_and_learn(pd.DataFrame({"ts": times[times < until]}), finish=finish)
        return rows.time.max().timestamp()

    times = np.arange(at(0), at(2), 60.0)
    times = times[~between(times, at(0, 12), 6) & ~between(times, at(1, 12), 6)]
    assert last_closed(at(0, 19), finish=True) == at(0, 19)
    assert last_closed(at(0, 22)) > at(0, 21.5)
    assert last_closed(at(1, 19)) > at(1, 18)


def test_a_device_whose_clock_stands_still_holds_nothing_up():
    table = orders(3, {"a": 100}, lambda _, times: (times - at(0)) % DAY < 8 * HOUR)
    table.loc[::3, "ts"] = at(0)
    assert windows_of(table, every="10m")[0].end.max() > at(2, 7)


def test_days_follow_the_local_clock_through_summer_time():
    zone = ZoneInfo("Europe/Berlin")
    table = pd.DataFrame({"ts": np.arange(at(24), at(30), 600.0), "x": 1})
    found = windows_of(table, every="1d", timezone=zone.key)[0]
    assert {datetime.fromtimestamp(end, zone).hour for end in found.end} == {0}
    assert found["count"].tolist()[1:] == [144, 144, 138, 144, 144]


def test_local_times_in_the_hour_that_comes_twice_fill_both_hours():
    times = pd.date_range("2025-10-25 20:00", periods=600, freq="min", tz="Europe/Berlin")
    table = pd.DataFrame({"ts": times.strftime("%F %T"), "x": 1})
    found, stats = windows_of(table, every="15m", timezone="Europe/Berlin")
    assert found["count"].tolist() == [15] * 40 and stats.too_late == 0


def test_a_field_called_count_and_a_counter():
    steps = np.arange(600)
    table = pd.DataFrame({"ts": at(0) + 10 * steps, "count": 7, "meter": 30 * steps})
    found = windows_of(table, every="1m", field={"meter": {"type": "counter"}})[0][1:]
    assert found[["count", "count (mean)", "meter"]].drop_duplicates().values.tolist() == [
        [6, 7, 3]
    ]


def test_a_share_matches_its_value_however_that_is_written():
    table = pd.DataFrame({"ts": at(0) + np.arange(120), "code": [500.0, 200] * 60})
    table["ok"] = ["TRUE", "true", "no", None] * 30
    found = windows_of(table, every="1m", share=["code=500", "ok=True"])[0]
    assert found.drop(columns=["end", "key"]).values.tolist() == [[60, 0.5, 0.5]] * 2


def test_each_group_of_peers_finds_its_own_interval():
    jitter = np.random.default_rng(0).integers(-3, 4, (50, 5))
    quick = machines(np.arange(at(0), at(0, 5), 60.0), np.ones((300, 5)), site=["quick"] * 5)
    slow = machines(np.arange(at(0), at(0, 5), 360.0)[:, None] + jitter, np.ones((50, 5)))
    slow = slow.assign(site="slow", machine="s" + slow.machine)
    table = pd.concat([quick, slow]).sort_values("ts", kind="stable")
    for rows_at_a_time in 7, 10**9:
        found = windows_of(table, rows_at_a_time, key="machine", peers="site")[0]
        steps = found.groupby("key").end.agg(lambda ends: set(np.diff(ends)))
        assert (steps["m0"], steps["sm0"], steps["site=slow\xa0(group)"]) == ({60}, {360}, {360})
        assert len(found) == 6 * 350


def test_a_key_that_came_once_is_awaited_for_a_day():
    table = pd.concat([orders(3, {"a": 100}), pd.DataFrame({"ts": [at(0, 5)], "shop": "once"})])
    found, stats = windows_of(table.sort_values("ts"), key="shop", every="1h", expire_after=None)
    assert found[found.key == "once"]["count"].tolist() == [1] + [0] * 32 and stats.expired == 1
