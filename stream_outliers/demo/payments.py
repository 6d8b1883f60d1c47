"""Simulated card payments, keyed in Kafka by card and watched by shop, with faults each day."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import msgspec
import numpy as np

from stream_outliers.alert import Alert, lead_field
from stream_outliers.arrays import Floats, Ints
from stream_outliers.config.stream import Stream
from stream_outliers.demo.feeds import CLOCK, Feed, Remark, score_line
from stream_outliers.demo.topics import EventWriter, Message

PAYMENTS_STREAM = {
    "name": "payments",
    "topic": "payments",
    "key": "shop",
    "time": "ts",
    "every": "15m",
    "share": ["status=declined"],
}

_SHOPS = ("bakery", "bookshop", "cinema", "florist", "grocer", "pharmacy")
_AT_THE_PEAK = np.array([40, 18, 24, 8, 55, 30])  # payments in a step
_START = datetime(2026, 3, 2, 8, tzinfo=UTC)
_STEP, _STEPS_A_DAY, _STEPS_A_SECOND = timedelta(minutes=15), 96, 8
_HEALTHY_DAYS, _DECLINED = 8, 0.04
_CARDS = 5000
_GRACE = 4  # steps after a fault in which it may still be found


class _Fault(NamedTuple):
    steps: range  # of each day
    story: str
    sales: float = 1.0  # times the usual
    declined: float = _DECLINED


_FAULTS = (
    _Fault(range(6, 18), "loses its terminals, and takes no payments", sales=0.0),
    _Fault(range(20, 30), "has an acquirer that declines four payments in ten", declined=0.4),
    _Fault(range(32, 44), "loses two thirds of its payments to a broken checkout", sales=0.33),
    _Fault(range(72, 76), "is used at night to test stolen cards", sales=25.0, declined=0.7),
)


def _faults_on(day: int) -> Iterator[tuple[_Fault, int]]:
    """Each with its shop, which moves on from day to day."""
    if day >= _HEALTHY_DAYS:
        yield from zip(_FAULTS, (np.array([4, 0, 5, 3]) + day - _HEALTHY_DAYS) % 6, strict=True)


def _counts(step: int) -> tuple[Ints, Ints]:
    """Each shop's payments, and how many of them are declined. Any step can be asked for."""
    (day, of_day), random = divmod(step, _STEPS_A_DAY), np.random.default_rng(step)
    busy = 0.04 + 0.96 * np.cos((of_day - 26) * np.pi / _STEPS_A_DAY) ** 4
    rates, declined = busy * _AT_THE_PEAK, np.full(len(_SHOPS), _DECLINED)
    for fault, shop in _faults_on(day):
        if of_day in fault.steps:
            rates[shop], declined[shop] = fault.sales * rates[shop], fault.declined
    counts = random.poisson(rates)
    return counts, random.binomial(counts, declined)


def _messages(step: int) -> Iterator[Message]:
    (counts, declined), random = _counts(step), np.random.default_rng([step, 1])
    shops = np.repeat(np.arange(len(_SHOPS)), counts)
    fails = np.arange(len(shops)) - (np.cumsum(counts) - counts)[shops] < declined[shops]
    seconds = np.sort(random.integers(0, _STEP.seconds, len(shops))).tolist()
    for second, row in zip(seconds, random.permutation(len(shops)).tolist(), strict=True):
        payment = {
            "ts": _START + step * _STEP + timedelta(seconds=second),
            "shop": _SHOPS[shops[row]],
            "status": "declined" if fails[row] else "approved",
        }
        yield b"card-%d" % random.integers(_CARDS), msgspec.json.encode(payment)


def _step_of(alert: Alert) -> int:
    """An alert bears the time of its window's end."""
    return ((alert.time or _START) - _START) // _STEP - 1


class PaymentsFeed(Feed):
    """The shops, at two simulated hours a second."""

    partitions = 4
    introduction = (
        f"Card payments at {len(_SHOPS)} simulated shops reach Kafka, keyed by card. The daemon "
        f"counts each shop's payments and declines, and has read {_HEALTHY_DAYS} days of them. "
        "Now two hours pass each second, and faults begin."
    )

    def __init__(self, stream: Stream) -> None:
        self.stream, self._next_step = stream, _HEALTHY_DAYS * _STEPS_A_DAY
        self._begun: list[tuple[str, range]] = []  # each fault's shop and steps

    def send_history(self, writer: EventWriter) -> None:
        writer.send(message for step in range(self._next_step) for message in _messages(step))

    def advance(self, writer: EventWriter, elapsed: float, read: Callable[[], int]) -> list[Remark]:
        due, remarks = _HEALTHY_DAYS * _STEPS_A_DAY + int(elapsed * _STEPS_A_SECOND), []
        for step in range(self._next_step, min(due, self._next_step + 10 * _STEPS_A_SECOND)):
            for fault, shop in _faults_on(step // _STEPS_A_DAY):
                if step % _STEPS_A_DAY == fault.steps.start:
                    self._begun.append(
                        (_SHOPS[shop], range(step, step + len(fault.steps) + _GRACE))
                    )
                    when = f"{_START + step * _STEP:{CLOCK}}"
                    remarks.append((when, f"the {_SHOPS[shop]} {fault.story}"))
            writer.send(_messages(step))
            self._next_step = step + 1
        return remarks

    def when(self, alert: Alert) -> str:
        return f"{alert.time:{CLOCK}}" if alert.time else ""

    def recent_values(self, alert: Alert) -> Floats | None:
        if alert.key not in _SHOPS:
            return None
        steps, shop = range(_step_of(alert) - 47, _step_of(alert) + 1), _SHOPS.index(alert.key)
        counts, declined = np.array([_counts(step) for step in steps], float)[:, :, shop].T
        return counts if lead_field(alert) == "count" else declined

    def conclusion(self, opened: list[Alert]) -> str:
        causes = [
            next(
                (it for it in self._begun if it[0] == alert.key and _step_of(alert) in it[1]), None
            )
            for alert in opened
        ]
        young = sum(it not in causes for it in self._begun if it[1].stop > self._next_step)
        return score_line(len(set(causes) - {None}), len(self._begun), young, causes.count(None))
