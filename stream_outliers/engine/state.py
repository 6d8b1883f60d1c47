"""Everything that an engine remembers about one stream."""

import logging
from typing import TYPE_CHECKING

import numpy as np

from stream_outliers.alert import Alert, Outcome
from stream_outliers.arrays import Ints
from stream_outliers.config.stream import Stream
from stream_outliers.detectors.contract import Detector
from stream_outliers.detectors.registry import build_detector
from stream_outliers.detectors.transaction.detector import TransactionDetector
from stream_outliers.engine.incidents.expected import Expected
from stream_outliers.engine.incidents.open_incidents import OpenIncidents
from stream_outliers.engine.incidents.places import INCIDENTS
from stream_outliers.engine.keys.blocks import Blocks
from stream_outliers.engine.keys.context import LastContexts
from stream_outliers.engine.keys.fields import FieldTable
from stream_outliers.engine.keys.memory import Account, MemoryBudget, least_valued
from stream_outliers.engine.keys.shared_state import SharedState
from stream_outliers.engine.keys.table import KeyTable
from stream_outliers.engine.stats import EngineStats
from stream_outliers.engine.timing.clock import new_clocks
from stream_outliers.engine.timing.mutes import Mutes
from stream_outliers.engine.timing.order import RECENT

if TYPE_CHECKING:
    from stream_outliers.engine.snapshots.saving import Saver

log = logging.getLogger(__name__)


class StreamState:
    """The tables that the engine's steps share."""

    def __init__(self, stream: Stream, file: str | None, budget: MemoryBudget) -> None:
        self.detectors: list[Detector]
        if stream.preset == "transaction":
            self.detectors = [TransactionDetector(len(stream.categories))]
            self.labels = ["transaction"]
        else:
            self.detectors = [build_detector(settings) for settings in stream.detector]
            self.labels = [settings.label for settings in stream.detector]
        self.stream, self.file, self.mutes = stream, file, Mutes(stream)
        self.stats, self.expected = EngineStats(), Expected()
        self.keys = KeyTable(drops_repeats=stream.preset == "sensor")
        self.account = Account(budget, RECENT.itemsize * self.keys.drops_repeats)
        self.contexts = LastContexts()
        self.fields = FieldTable(stream)
        self.blocks = Blocks(self.keys, self.detectors, self.account)
        self.incidents = OpenIncidents(
            stream.name or file or "", stream.topic, file, stream.is_windowed
        )
        self.clocks = new_clocks(1)
        self.shared = [SharedState(detector, self.fields) for detector in self.detectors]
        self.savers: set[Saver] = set()  # snapshots under way
        self.loading: set[int] = set()  # partitions that are restored in part

    def before_change(self, slots: Ints) -> None:
        """Call before these keys' blocks or recent events change."""
        for saver in self.savers:
            saver.write_keys(slots)

    def reach_partition(self, partition: int) -> None:
        if partition >= len(self.clocks):
            more = new_clocks(partition + 1 - len(self.clocks))
            self.clocks = np.concatenate([self.clocks, more])

    def present_scores(self) -> dict[str, float]:
        """By incident. An alert tells only the score at the incident's last change."""
        scores, layouts = {}, self.keys.records["layout"]
        for slot, alert in self.incidents:
            if alert.fields and alert.reason != "silent":
                layout = self.blocks.layouts[layouts[slot]]
                [block] = self.blocks.views(np.array([slot]), layout)
                at = layout.incidents_at[self.labels.index(alert.detector)]
                each = np.frombuffer(block, INCIDENTS, 1, at)["each"][0]
                older = self.incidents.of_detector(slot, alert.detector).index(alert)
                scores[alert.incident] = float(each["course"]["score"][~each["settled"]][older])
        return scores

    def remove(self, slots: Ints, outcome: Outcome) -> list[Alert]:
        """Forget keys, and return the alerts that resolve their incidents."""
        self.before_change(slots)
        alerts = self.incidents.close(slots.tolist(), outcome)
        for slot in self.expected.repeats.keys() & slots.tolist():
            del self.expected.repeats[slot]
        self.blocks.release(slots)
        leaders = self.clocks["leader"]
        leaders[np.isin(leaders, slots)] = -1
        self.keys.remove(slots)
        return alerts

    def give_up(self, slots: Ints) -> list[Alert]:
        """`remove`, for keys that are evicted or have expired."""
        self.stats.never_warmed += int(np.count_nonzero(~self.keys.records["ready"][slots]))
        return self.remove(slots, "expired")

    def evict(self) -> list[Alert]:
        """Make room if the budget is nearly spent. Young keys have a budget of their own."""
        alerts = []
        for young_only in True, False:
            if not self.loading and (excess := self.account.excess(young_only)):
                slots, records = self.keys.live(), self.keys.records
                if young_only:
                    slots = slots[self.blocks.layout_table["young"][records["layout"][slots]] != 0]
                sizes = np.array([layout.size for layout in self.blocks.layouts])
                idle = self.stats.events - records["touched"][slots]
                idle = idle / (records["favour"][slots] if young_only else 1)
                sizes = sizes[records["layout"][slots]] + self.account.overhead
                slots = slots[least_valued(idle, records["seen"][slots], sizes, excess)]
                self.stats.evicted += len(slots)
                self.note_unwatched(slots[records["ready"][slots]])
                alerts += self.give_up(slots)
        return alerts

    def note_unwatched(self, slots: Ints) -> None:
        if len(slots):
            self.stats.unwatched += len(slots)
            log.warning(
                "%s: %d warm keys go unwatched, as the memory budget is spent; raise memory_mb",
                self.stream.name or self.file,
                len(slots),
            )

    def forget_unused_names(self) -> None:
        """Fields that no key has, once there may be many."""
        if self.fields.needs_sweep and not self.loading:
            gone = self.fields.keep_only(self.blocks.fields_in_use())
            for records in (each for one in self.shared for each in one.of_partition.values()):
                for name in gone & records.keys():
                    del records[name]
