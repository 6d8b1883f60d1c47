import numba
import numpy as np

from stream_outliers.detectors.auto import history
from tests.events import batch_of, engine_of

DAY = 288


def alerts_of(values, times=None, detector="auto", **settings):
    return engine_of(detector, silence=False, **settings).process(batch_of(values, times=times))


def trace_of(values, times=None, detector="auto", **settings):
    return engine_of(detector, silence=False, **settings).trace(batch_of(values, times=times))[1]


def openings(alerts):
    return [alert for alert in alerts if alert.status == "open"]


def opening_rows(alerts):
    return [alert.source.offset for alert in openings(alerts)]


def only_opening(alerts, first, last=None):
    (opening,) = openings(alerts)
    assert first <= opening.source.offset <= (last or first)
    return opening


def outcomes(alerts):
    return [alert.outcome for alert in alerts if alert.status == "resolved"]


def five_minutes_apart(count):
    return 1_800_057_600.0 + 300.0 * np.arange(count)


def daily_cycle(count):
    return 10 * np.sin(2 * np.pi * np.arange(count) / DAY)


@numba.njit
def add_points(past, points):
    for point in points:
        history.add(past, point)


def history_of(points):
    [past] = np.zeros(1, history.HISTORY)
    add_points(past, points)
    return past


def points_of(past):
    points = np.empty(history.LENGTH, np.float32)
    history.unpack(past, 0, int(past["count"]), points)
    return points[: past["count"]]
