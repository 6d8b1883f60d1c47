"""One stream's incidents, as far as a worker knows them."""

import time
from collections.abc import Sequence
from copy import copy

from msgspec.structs import replace

from stream_outliers.alert import Alert
from stream_outliers.observe.live.answers import LiveIncident

MOST_ENDED = 200


class Incidents:
    """Each is replaced and never changed, so another thread can keep one that it was given."""

    def __init__(self, zone: str) -> None:
        self.zone = zone
        self.open: dict[str, LiveIncident] = {}
        self.unwatched: dict[str, LiveIncident] = {}  # open when their partition left
        self.ended: dict[str, LiveIncident] = {}  # in the order of their ending
        self._fleet = ""  # the latest fleet incident

    def follow(self, alert: Alert) -> LiveIncident:
        """The alert's incident as it now stands. Its earlier alerts need not have been seen."""
        name = alert.incident
        known = self.open.pop(name, None) or self.unwatched.pop(name, None)
        if known:
            (incident := replace(known, watched=True)).follow(alert)
        else:
            incident = LiveIncident.of(alert, self.zone)
        incident.heard = time.time()
        (self.ended if incident.ended else self.open)[name] = incident
        if len(self.ended) > MOST_ENDED:
            del self.ended[next(iter(self.ended))]
        if incident.reason == "fleet":
            self._fleet = name
        elif self._fleet in self.open:
            self.open[self._fleet] = fleet = copy(self.open[self._fleet])
            fleet.enlist(alert)
        return incident

    def reconcile(self, held: Sequence[Alert]) -> tuple[list[LiveIncident], list[LiveIncident]]:
        """Take the latest alert of all that are open. Returns those that came, and that went."""
        came = [self.follow(alert) for alert in held if alert.incident not in self.open]
        gone = self.open.keys() - {alert.incident for alert in held}
        went = [replace(self.open.pop(name), watched=False, heard=time.time()) for name in gone]
        self.unwatched |= {each.id: each for each in went}
        return came, went

    def forget_unwatched(self, left_before: float) -> None:
        """By now they are another worker's to tell of."""
        self.unwatched = {e.id: e for e in self.unwatched.values() if e.heard >= left_before}

    def all(self) -> list[LiveIncident]:
        return [*self.open.values(), *self.unwatched.values(), *self.ended.values()]
