"""Partial windows from several sources: in any order, repeated, late, lagging, idle or too many."""

import random
from contextlib import closing

import msgspec
import numpy as np
import pandas as pd
import pytest

from stream_outliers.engine.engine import MemoryBudget, StateError
from stream_outliers.formats.objects import ObjectReader
from stream_outliers.windows import messages
from stream_outliers.windows.cells import no_cells
from stream_outliers.windows.idleness import IDLE_SECONDS, IdleWatch
from stream_outliers.windows.splitter import Splitter
from stream_outliers.windows.watcher import Watcher
from tests.events import stream_of
from tests.windows.streams import DAY, alerts_of, at, between, fail_more, orders

WINDOWS = {"key": "shop", "every": "15m", "share": ["result=failed"], "context": ["result"]}
PEERS = {"key": "shop", "peers": "all", "lateness": "1h"}
SHOPS = {f"s{number}": 200 / (number + 1) for number in range(6)}


def faulty_orders():
    table = orders(4, SHOPS)
    fail_more(table, "s1", at(2, 12), 2, 0.5)
    table.loc[between(table.ts, at(3, 9), 2) & (table.shop == "s2"), "total"] *= 1000
    table = table[~(between(table.ts, at(3, 12), 3) & (table.shop == "s0"))]
    return table.drop_duplicates("ts").reset_index(drop=True)


class Stage:
    """A splitter for each partition, and the watcher, with the messages in between."""

    def __init__(self, table, partitions=3, megabytes=None, **settings):
        self.stream, self.budget = stream_of("auto", **settings), MemoryBudget(megabytes)
        [batch] = ObjectReader(self.stream).read_columns(table)
        batch.partitions = np.random.default_rng(0).integers(0, partitions, len(batch))
        self.logs = [batch.take(batch.partitions == number) for number in range(partitions)]
        for log in self.logs:
            log.positions = np.arange(len(log))
        self.watcher, self.alerts = Watcher(self.stream, None, self.budget), []

    def splitter(self, sources=None):
        splitter = Splitter(self.stream, self.budget)
        splitter.sources = sources or len(self.logs)
        return splitter

    def sent(self, splitter, source, start=0, stop=None, step=500):
        log, sent = self.logs[source], []
        stop = len(log) if stop is None else stop
        for first in range(start, stop, step):
            sent += splitter.take(log.take(slice(first, min(first + step, stop))))
        return [*sent, splitter.flush(source, stop)]

    def merge(self, sent):
        fingerprint = self.watcher.fingerprint
        for payload in (part for each in sent for part in messages.encode(each, fingerprint)):
            self.watcher.take(messages.decode(payload, fingerprint))
            self.alerts += [alert for judged in self.watcher.judge() for alert in judged.alerts]

    def tick(self, tick):
        self.merge([messages.Message(tick, no_cells())] if tick else [])

    def end(self):
        self.tick(self.watcher.last_tick(list(range(len(self.logs)))))
        return plain(self.alerts)


def plain(alerts):
    same = dict.fromkeys(["id", "incident", "stream", "source"])
    return sorted(
        (msgspec.to_builtins(a) | same for a in alerts), key=lambda a: (a["time"], str(a["key"]))
    )


def interleaved(seed, *lanes):
    turns = [number for number, lane in enumerate(lanes) for _ in lane]
    random.Random(seed).shuffle(turns)
    lanes = list(map(iter, lanes))
    return [next(lanes[number]) for number in turns]


def copied(part, into, partition):
    frames = []
    with closing(part.saver(partition, lambda pieces: frames.append(b"".join(pieces)))) as saver:
        while saver.left:
            saver.step()
    with closing(into.loader(partition)) as loader:
        for frame in frames:
            list(loader.feed(frame))
        loader.finish()
    return frames


@pytest.mark.parametrize("settings", [WINDOWS, WINDOWS | {"peers": "all"}, PEERS])
def test_any_order_repeats_and_restarts_give_the_alerts_of_one_source(settings):
    table = faulty_orders()
    settings = settings | {"silence": False}
    stage, expected = Stage(table, **settings), plain(alerts_of(table, **settings))
    assert len(expected) >= 2
    lanes, resumed = [], stage.splitter()
    for source, log in enumerate(stage.logs):
        first = stage.splitter()
        lane = stage.sent(first, source, stop=len(log) // 2, step=300)
        copied(first, resumed, source)
        lane += stage.sent(first, source, len(log) // 2, 3 * len(log) // 4)  # and then it crashed
        lanes.append(lane + stage.sent(resumed, source, len(log) // 2, step=170))
    stale = stage.sent(stage.splitter(), 0, stop=2000, step=90)
    sent = interleaved(1, *lanes, stale)
    for third in range(3):
        stage.merge(sent[third * len(sent) // 3 : (third + 1) * len(sent) // 3])
        copied(stage.watcher, next_one := Watcher(stage.stream, None, stage.budget), 0)
        stage.watcher = next_one
    assert stage.end() == expected
    assert stage.watcher.stats().too_late == 0


def test_a_snapshot_that_lacks_a_frame_is_refused():
    stage = Stage(faulty_orders(), 1, **WINDOWS)
    stage.merge(stage.sent(stage.splitter(), 0))
    frames = copied(stage.watcher, other := Watcher(stage.stream, None, MemoryBudget()), 0)
    with closing(other.loader(0)) as loader, pytest.raises(StateError, match="damaged"):
        for frame in frames[:-1]:
            list(loader.feed(frame))
        loader.finish()
    assert other.stats().memory_bytes == 0


def looks(stage, watch, ends, seconds, start=0, today=100):
    for now in range(start, start + int(seconds)):
        stage.tick(watch.look(now, at(today), stage.watcher.standing, ends))


def test_an_idle_source_stalls_no_window_and_a_lagging_one_stalls_all():
    stage, watch = Stage(orders(2, SHOPS), 2, **WINDOWS), IdleWatch()
    splitter, ends = stage.splitter(sources=3), [*map(len, stage.logs), 0]
    stage.merge(
        [*stage.sent(splitter, 0), *stage.sent(splitter, 1, stop=1000), splitter.flush(2, 0)]
    )
    looks(stage, watch, ends, IDLE_SECONDS)
    assert stage.watcher.stats().windows == 0
    looks(stage, watch, ends, 100, start=10)
    assert 0 < stage.logs[1].times[999] - stage.watcher.judged_until <= 1200

    stage.merge(stage.sent(splitter, 1, start=1000))
    looks(stage, watch, ends, IDLE_SECONDS + 2, start=110)
    assert stage.watcher.judged_until == at(2) - 900 and stage.alerts == []


def test_when_all_is_idle_time_passes_by_the_wall_clock_but_not_while_the_brokers_are_away():
    stage, watch = Stage(orders(2.5, {"a": 400}), 2, **WINDOWS), IdleWatch()
    splitter = stage.splitter()
    stage.merge([*stage.sent(splitter, 0), *stage.sent(splitter, 1)])
    looks(stage, watch, None, 5000)
    assert stage.alerts == []
    looks(stage, watch, [len(log) for log in stage.logs], 1300, start=5000)
    [alert] = stage.alerts
    assert (alert.time.timestamp(), alert.fields["count"].value) == (at(2.5) + 900, 0)


def test_a_source_that_lives_in_the_future_moves_no_idle_one():
    stage, watch = Stage(orders(2, SHOPS), 3, **WINDOWS), IdleWatch()
    stage.logs[2].times += 3 * DAY
    splitter = stage.splitter()
    stage.merge([message for source in range(3) for message in stage.sent(splitter, source)])
    looks(stage, watch, [len(log) for log in stage.logs], 60, today=2)
    assert stage.watcher.judged_until < at(2)


def test_windows_whose_first_events_are_gone_are_not_judged():
    stage = Stage(orders(4, SHOPS), 2, **WINDOWS)
    splitter, log = stage.splitter(), stage.logs[1]
    lost = np.flatnonzero(between(log.times, at(3, 10), 5)).tolist()
    sent = stage.sent(splitter, 0) + stage.sent(splitter, 1, stop=lost[0])
    splitter.start_at(1, lost[-1], skipped=True)
    stage.merge(sent + stage.sent(splitter, 1, start=lost[-1]))
    assert stage.end() == [] and 20 <= stage.watcher.stats().windows_skipped <= 24


def test_history_raises_no_alert_but_for_what_it_leaves_open():
    stage = Stage(faulty_orders(), 1, **WINDOWS | {"ignore": ["total"]})
    splitter, log = stage.splitter(), stage.logs[0]
    history = int(np.searchsorted(log.times, at(3, 14)))
    stage.merge(splitter.take(log.take(slice(history)), replay=True))
    assert stage.alerts == []
    stage.merge(stage.sent(splitter, 0, history))
    assert {alert.key for alert in stage.alerts} == {"s0"} and stage.alerts[
        -1
    ].outcome == "recovered"


def test_a_flood_of_keys_is_counted_and_bounded_and_hides_no_fault():
    table = faulty_orders()
    times = np.linspace(at(3, 11), at(3, 13), 60_000).round()
    flood = pd.DataFrame({"ts": times, "shop": [f"junk-{n}" for n in range(len(times))]})
    table = pd.concat([table, flood]).sort_values("ts", kind="stable")
    stage, most = Stage(table, 1, megabytes=16, **WINDOWS), 0
    splitter = stage.splitter()
    for start in range(0, len(table), 2000):
        stage.merge(splitter.take(stage.logs[0].take(slice(start, start + 2000))))
        most = max(most, stage.budget.used)
    assert splitter.stats().crowded_out > 10_000 and stage.watcher.stats().crowded_out > 5_000
    assert most < 16 << 20 and ("s0", "rate") in {(a.key, a.reason) for a in stage.alerts}


def test_a_source_that_lags_past_the_memory_costs_windows_but_no_false_drop():
    stage = Stage(orders(40, SHOPS), 2, megabytes=16, **WINDOWS)
    splitter = stage.splitter()
    stage.merge(stage.sent(splitter, 0) + stage.sent(splitter, 1))
    assert [alert for alert in stage.end() if alert["reason"] == "rate"] == []
    assert stage.watcher.stats().crowded_out and stage.watcher.stats().windows


def test_a_long_window_that_is_sent_over_and_over_stays_small_and_is_judged():
    shops = np.tile([f"s{number}" for number in range(100)], 400)
    table = pd.DataFrame({"ts": np.linspace(at(0), at(1.1), len(shops)).round(), "shop": shops})
    stage = Stage(table, 1, megabytes=16, key="shop", every="1d")
    splitter, watcher = stage.splitter(), stage.watcher
    for start in range(0, 30_000, 100):
        stage.merge(stage.sent(splitter, 0, start, start + 100))
    assert watcher.events_waiting() == 30_000
    assert len(copied(watcher, Watcher(stage.stream, None, stage.budget), 0)) < 100
    stage.merge(stage.sent(splitter, 0, 30_000))
    assert (watcher.stats().windows, watcher.stats().crowded_out) == (100, 0)


def after_a_tick(stage, splitter):
    """A source is taken for idle, and then sends what it had held back."""
    cut = int(np.searchsorted(stage.logs[1].times, at(3, 9)))
    early, tick = stage.sent(splitter, 1, stop=cut), messages.Tick(at(3, 11), [1])
    return [*early, messages.Message(tick, no_cells()), *stage.sent(splitter, 1, cut)]


def after_a_gap(stage, splitter):
    early = stage.sent(splitter, 1, stop=len(stage.logs[1]) - 100)
    splitter.start_at(1, len(stage.logs[1]) - 50, skipped=True)
    return early + stage.sent(splitter, 1, len(stage.logs[1]) - 50)


@pytest.mark.parametrize("second_source", [after_a_tick, after_a_gap])
def test_a_backlog_of_messages_gives_the_alerts_that_they_gave_one_by_one(second_source):
    stage = Stage(faulty_orders(), 2, **WINDOWS)
    splitter, replaying = stage.splitter(), Watcher(stage.stream, None, stage.budget)
    stage.merge(sent := stage.sent(splitter, 0) + second_source(stage, splitter))
    alerts = [alert for judged in replaying.merge(sent) for alert in judged.alerts]
    assert plain(alerts) == plain(stage.alerts) != []


def test_a_large_message_is_sent_in_parts_and_a_foreign_one_is_passed_over():
    names = [f"{number:x}" for number in np.random.default_rng(0).integers(0, 1 << 62, 80_000)]
    stage = Stage(pd.DataFrame({"ts": at(0), "shop": names}), 1, key="shop", every="1h")
    payloads = list(messages.encode(stage.sent(stage.splitter(), 0, step=10**6)[-1], "ours"))
    parts = [messages.decode(payload, "ours") for payload in payloads]
    assert len(parts) > 1 and max(map(len, payloads)) < 1_000_000
    assert [part.news.flushed for part in parts] == [-1] * (len(parts) - 1) + [len(names)]
    assert [key for part in parts for key in part.cells.keys] == names
    assert messages.decode(payloads[0], "other settings") is None
    with pytest.raises(ValueError):
        messages.decode(b"{}", "ours")
