"""From the engines' alerts to the send queue, in step with what the alerts topic already says."""

import logging
import time
from collections.abc import Iterable, Sequence

import msgspec
import numpy as np

from stream_outliers.alert import Alert, Outcome, closed, gravity, series_of
from stream_outliers.batch import Batch
from stream_outliers.config.root import Config
from stream_outliers.kafka.clients.interface import BrokerError, Browser, Outgoing, Partition
from stream_outliers.kafka.context import Context
from stream_outliers.kafka.delivery.alert_history import OWNER_HEADER, read_news
from stream_outliers.kafka.delivery.announced_incidents import raised_at
from stream_outliers.kafka.partition_state import PartitionState, Phase
from stream_outliers.kafka.processes.settings import windows_topics
from stream_outliers.kafka.tasks import Task, result_of

log = logging.getLogger(__name__)

_SILENCE_KEPT = 86_400.0  # seconds for a silent key that no engine knows, unless keys expire sooner

_encode = msgspec.json.Encoder().encode


class Announcer:
    def __init__(self, context: Context) -> None:
        self._context = context
        # Announced silences that no engine knows of, by stream and key. They are still true.
        self._adopted: dict[tuple[str, str | None], tuple[PartitionState, Alert, float]] = {}

    def publish(self, topic: str, alerts: Iterable[Alert]) -> None:
        """During a replay, only the end of an announced incident is news."""
        for alert in alerts:
            number = 0 if alert.window else alert.source.partition or 0  # one watcher has them all
            state = self._context.states.get(Partition(topic, number))
            if state is not None and state.is_live:
                self._announce(state, alert, is_restored=False)
            elif state is not None and alert.status == "resolved":
                self._send(state, alert)

    def end_replay(self, state: PartitionState) -> None:
        """Close what the engines have forgotten, and announce what they found still open."""
        state.go_live()
        state.announced.doubt_all()
        self.settle(state)
        for alert in self._known(state):
            self._announce(state, alert, is_restored=True)

    def settle(self, state: PartitionState) -> None:
        """Close announced incidents that no engine knows, once their event has been read again."""
        announced = state.announced
        if not state.is_live or not announced.unconfirmed:
            return
        announced.unconfirmed.difference_update(alert.incident for alert in self._known(state))
        for latest in [
            alert for name, alert in announced.open.items() if name in announced.unconfirmed
        ]:
            if self._is_still_to_come(state, latest):
                continue
            pipeline = self._context.pipelines.get((latest.stream, state.partition.topic))
            stream = pipeline.stream if pipeline else None
            if (
                latest.reason == "silent"
                and not latest.fields
                and stream
                and stream.reports_silence
            ):
                announced.unconfirmed.discard(latest.incident)
                until = time.monotonic() + min(stream.expire_after or _SILENCE_KEPT, _SILENCE_KEPT)
                self._adopt(state, latest, until)
            else:
                self._close(state, latest, "reset")

    def close_all(self, state: PartitionState) -> None:
        for latest in list(state.announced.open.values()):
            self._close(state, latest, "reset")

    def heard(self, stream: str, batch: Batch) -> None:
        """End adopted silences whose keys are in this batch."""
        if not self._adopted:
            return
        for code in np.unique(batch.key_codes).tolist():
            if adopted := self._adopted.pop((stream, batch.keys[code]), None):
                self._close(adopted[0], adopted[1], "recovered")

    def expire_silences(self, now: float) -> None:
        for place, (state, latest, until) in list(self._adopted.items()):
            if now > until:
                del self._adopted[place]
                self._close(state, latest, "expired")

    def audit(self) -> Task:
        """Read the alerts topic on, to move the marks and to notice a stale worker's alerts."""
        context = self._context
        context.lookups.ask(create_outputs, context.config)
        states = {context.owner(at): state for at, state in context.states.items()}
        by_owner = {owner: state.announced for owner, state in states.items()}
        marks = {
            owner: each.read_to for owner, each in by_owner.items() if each.read_to is not None
        }
        if not marks:
            return
        try:
            reading = context.lookups.ask(read_news, context.config.kafka.alerts_topic, marks)
            news, read_to, skipped = yield from result_of(reading)
        except BrokerError as error:
            log.warning("could not read the alerts back: %s", error)
            return
        for owner, entry in news:
            by_owner[owner].learn(entry)
        for owner in marks:
            by_owner[owner].read_to = read_to
            if states[owner].phase is not Phase.RELEASED:
                for alert, is_restored in by_owner[owner].undefer(skipped):
                    self._announce(states[owner], alert, is_restored)

    def hindrance(self) -> str | None:
        """Why alerts are deferred, if any are."""
        for state in self._context.states.values():
            if state.announced.deferred:
                return f"alerts wait until {min(state.announced.skipped)} has a leader and is read"
        return None

    def _is_still_to_come(self, state: PartitionState, alert: Alert) -> bool:
        if watcher := self._context.watcher_of(state.partition.topic):
            return state.position < state.end and watcher.judged_until < raised_at(alert)
        return state.position <= raised_at(alert) < state.end

    def _announce(self, state: PartitionState, alert: Alert, is_restored: bool) -> None:
        if state.announced.defer(alert, is_restored):
            return
        latest = state.announced.open.get(alert.incident)
        if not is_restored or latest is None or gravity(alert)[0] > gravity(latest)[0]:
            self._send(state, alert)

    def _adopt(self, state: PartitionState, latest: Alert, until: float) -> None:
        earlier = self._adopted.get((latest.stream, series_of(latest)))
        if earlier is not None and earlier[1].incident != latest.incident:
            self._close(earlier[0], earlier[1], "reset")
        self._adopted[latest.stream, series_of(latest)] = state, latest, until

    def _known(self, state: PartitionState) -> Sequence[Alert]:
        topic, number = state.partition
        judges = [each.judge for each in self._context.pipelines_of(topic) if each.judge]
        return [alert for judge in judges for alert in judge.open_incidents(number)]

    def _close(self, state: PartitionState, latest: Alert, outcome: Outcome) -> None:
        if state.phase is not Phase.RELEASED:
            self._send(state, closed(latest, outcome))

    def _send(self, state: PartitionState, raised: Alert) -> None:
        context, alert = self._context, state.announced.admit(raised)
        if alert is None:
            return
        key = (alert.key or alert.stream).encode()  # a compacted topic takes nothing without one
        headers = [(OWNER_HEADER, context.owner(state.partition))]
        message = Outgoing(str(context.config.kafka.alerts_topic), key, _encode(alert), headers)
        context.send_queue.post(message, state.partition)
        context.observer.alerted([alert])


def create_outputs(browser: Browser, config: Config) -> None:
    """At the start, and again if they are deleted."""
    settings, windows = config.kafka, windows_topics(config)
    for topic in filter(None, [settings.alerts_topic, settings.dead_letter_topic, *windows]):
        try:
            browser.create_topic(topic, partitions=1 if topic in windows else -1)
        except BrokerError as error:
            log.warning("messages to '%s' may be refused: %s", topic, error)
