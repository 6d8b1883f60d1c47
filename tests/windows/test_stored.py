"""Window state that users have stored goes on where it left off."""

import lzma

import pytest

from stream_outliers import Monitor
from tests.windows.stored_windows import CASES, SAVED_AT, SECOND_FAULT, events_of, path_of
from tests.windows.streams import at, hours_after, incidents


def loaded(case, folder):
    (path := folder / "saved").write_bytes(lzma.decompress(path_of(case).read_bytes()))
    return Monitor.load(path)


@pytest.mark.parametrize("case", CASES)
def test_the_open_incident_ends_and_the_next_is_found_without_a_warm_up(case, tmp_path):
    monitor = loaded(case, tmp_path)
    [was_open] = monitor.open_incidents()
    alerts = monitor.process(events_of(case, SAVED_AT, at(4, 12)))
    first, second = incidents([was_open, *alerts])
    assert (first[-1].incident, first[-1].outcome) == (was_open.incident, "recovered")
    assert (second[0].key, second[0].reason) == ("k1", was_open.reason)
    assert 0 < hours_after(SECOND_FAULT, second[0]) <= 1


def test_the_open_window_keeps_its_events(tmp_path):
    events = events_of("windows", SAVED_AT, at(3, 13.5))
    scores = loaded("windows", tmp_path).score_and_learn(events)
    assert [row["count_actual"] for row in scores] == [0, 60, 60]
