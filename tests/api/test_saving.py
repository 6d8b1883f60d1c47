import copy
import lzma
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from stream_outliers import Monitor
from stream_outliers.api import saved
from stream_outliers.errors import InputError
from tests.api.stored_monitor import EVENTS, PATH, SAVED_AT
from tests.windows.streams import MINUTE, at, machines

MUTE = {"keys": "m1", "start": "2025-03-03T03:00:00", "daily": ["03:00:00", "05:00:00"]}
SETTINGS = {
    "default": {},
    "tuned": {
        "detector": ["mad", {"type": "lof", "k": 5, "window": 64}],
        "field": {"load": {"max": 70, "min_change": 0.5, "limit": [{"keys": "m2", "max": 99}]}},
        "mute": [MUTE],
        "context": ["site"],
        "timezone": "Europe/Berlin",
        "expire_after": 3 * 3600,
    },
    "transactions": {"preset": "transaction", "fields": ["load"], "categories": ["site"]},
    "windows": {"every": "2m", "sum": "load", "share": "site=north"},
    "peers": {"peers": "site"},
    "peers of windows": {"peers": "all", "every": "2m"},
}


@pytest.fixture(scope="module")
def plant():
    """Sixteen machines jump one after the other, and later twelve stop. Some have two fields."""
    values = np.random.default_rng(0).normal(50, 1, (700, 16))
    for machine in range(16):
        values[200 + machine : 230, machine] += 500
    values[330:, :12] = np.nan
    table = machines(at(0) + MINUTE * np.arange(700.0), values, site=["north", "south"] * 8)
    return table.assign(heat=(table.load % 1).where(table.machine.isin(["m1", "m4", "m8"])))


@pytest.mark.parametrize("settings", SETTINGS.values(), ids=SETTINGS)
def test_a_loaded_monitor_carries_on_with_the_same_results(plant, settings, tmp_path):
    steady, restarted = (Monitor("plant", key="machine", **settings) for _ in range(2))
    reasons = set()
    cuts = [0, 0, 100, 3280, 3330, 3400, 3700, 5290, 5330, 5500, 6000, len(plant)]
    for rows in map(slice, cuts, cuts[1:]):
        finish = rows.stop == len(plant)
        one, other = (m.score_and_learn(plant[rows], finish=finish) for m in (steady, restarted))
        assert restarted.alerts == steady.alerts
        pd.testing.assert_frame_equal(other, one, check_exact=True)
        reasons |= {alert.reason for alert in steady.alerts}
        restarted.save(tmp_path / "monitor")
        restarted = Monitor.load(tmp_path / "monitor")
        assert {a.id for a in restarted.open_incidents()} == {a.id for a in steady.open_incidents()}
        pd.testing.assert_frame_equal(restarted.incidents(), steady.incidents())
        assert restarted.stats().totals() == steady.stats().totals()
    assert reasons
    assert settings or {"fleet", "silent"} <= reasons


@pytest.mark.parametrize("twin", [copy.deepcopy, lambda one: pickle.loads(pickle.dumps(one))])
def test_a_pickle_or_a_copy_goes_its_own_way(frame, twin):
    monitor = Monitor(key="pump", detector="mad")
    monitor.process(frame[:701])
    other = twin(monitor)
    assert other.process(frame[701:]) == monitor.process(frame[701:]) != []
    assert replace(other.stats(), memory_bytes=0) == replace(monitor.stats(), memory_bytes=0)


def test_the_first_format_opens(tmp_path):
    (tmp_path / "monitor").write_bytes(lzma.decompress(PATH.read_bytes()))
    monitor = Monitor.load(tmp_path / "monitor")
    monitor.process(EVENTS[SAVED_AT:])
    told = [(each["row"], each["outcome"]) for each in monitor.incidents()]
    assert told == [(199, "recovered"), (399, "recovered")]
    assert monitor.stats().events == len(EVENTS)


class Trap:
    def __reduce__(self):
        return pytest.fail, ("it was unpickled",)


def with_unknown_setting(data):
    whole = saved.decode(data)
    whole.settings["novelty"] = 1
    return saved.encode(whole)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: b"", "not a file that Monitor.save wrote"),
        (lambda data: pickle.dumps(Trap()), "not a file that Monitor.save wrote"),
        (lambda data: data[:-1], "damaged"),
        (lambda data: data[:35], "damaged"),
        (lambda data: data[:9000] + bytes([data[9000] ^ 1]) + data[9001:], "damaged"),
        (lambda data: data.replace(b"format 1", b"format 2", 1), "later release"),
        (with_unknown_setting, "later release.*novelty"),
    ],
)
def test_a_damaged_or_foreign_file_is_named(frame, spoil, cause, tmp_path):
    monitor, path = Monitor(key="pump", detector="mad"), tmp_path / "pumps.monitor"
    monitor.process(frame)
    monitor.save(path)
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match=f"cannot load .*pumps.monitor: .*{cause}"):
        Monitor.load(path)


def test_a_failed_save_leaves_the_earlier_file(frame, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monitor, path = Monitor(key="pump", detector="mad"), tmp_path / "pumps.monitor"
    monitor.save(path)
    monitor.process(frame)
    monkeypatch.setattr(saved.os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*pumps\.monitor"):
        monitor.save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert Monitor.load(path).stats().events == 0


def test_a_registrys_password_is_not_saved():
    options = {"basic.auth.user.info": "user:hunter2"}
    monitor = Monitor(registry="https://user:hunter2@localhost", registry_options=options)
    assert b"hunter2" not in pickle.dumps(monitor)
