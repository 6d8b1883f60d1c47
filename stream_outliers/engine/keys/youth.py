"""The end of a key's youth: its fields are told apart, and its history is replayed."""

import logging
from shlex import quote

import numpy as np

from stream_outliers.arrays import Flags, Floats, Ints
from stream_outliers.batch import MAX_FIELDS
from stream_outliers.detectors.contract import YOUNG_EVENTS, Runs, blank_verdicts
from stream_outliers.engine.keys import field_kinds
from stream_outliers.engine.keys.blocks import BlockLayout
from stream_outliers.engine.keys.field_kinds import DERIVED, GAUGE, KEY_FIELD, TOTAL, UNDECIDED
from stream_outliers.engine.state import StreamState
from stream_outliers.engine.timing.zones import local_times
from stream_outliers.text import printable

log = logging.getLogger(__name__)

_FINDINGS = {
    GAUGE: "watching the level of %(name)r again, since it has stopped counting upwards",
    TOTAL: "watching the rate of %(name)r, which behaves like a running total; "
    'to watch its level, give it type = "gauge"',
    UNDECIDED: "%(name)r starts out constant; if it is a version or a setting, "
    "pass --ignore %(flag)s",
    DERIVED: "not watching %(name)r, which behaves like a sequence number, a balance or a "
    "total's last result; name it in --fields to watch it",
}


def _is_sequence(history: Floats) -> Flags:
    """For each row of values: do they count upwards in one whole step, or mostly by one?"""
    steps = np.diff(history)
    regular = ((steps == steps[..., :1]) & (steps >= 1)).all(axis=-1)
    nearly = ((steps == 1).mean(axis=-1) >= 0.75) & ((steps <= 0).sum(axis=-1) <= 2)
    return np.asarray((regular | nearly) & ~(history % 1 > 0).any(axis=-1))


def _as_rates(field: np.void, times: Floats, counts: Floats) -> None:
    """Turn a total's history into its rates, and note what the next one is measured from."""
    (rows,) = np.nonzero(~np.isnan(counts))
    rises, elapsed = np.diff(counts[rows]), np.nan_to_num(np.diff(times[rows]), nan=1.0)
    if len(rows):
        field["last_count"], field["last_time"] = counts[rows[-1]], times[rows[-1]]
    usable = (rises >= 0) & (elapsed > 0)
    if (rising := usable & (rises > 0)).any():
        field["pace"] = min((rises[rising] / elapsed[rising]).mean(), 1e30)
    counts[:] = np.nan
    counts[rows[1:][usable]] = rises[usable].clip(0, 1e30).astype(np.float32) / elapsed[usable]


class Youth:
    """Gives keys that come of age their full blocks."""

    def __init__(self, state: StreamState) -> None:
        self._state, self._keys, self._fields = state, state.keys, state.fields
        self._blocks, self._detectors = state.blocks, state.detectors
        self._announced: set[tuple[str, int]] = set()

    def end(self, slots: Ints, young: BlockLayout) -> None:
        grown = self._blocks.layout_number(young.width, young.known, False)
        room = self._state.account.room_for(self._blocks.layouts[grown].size)
        # With no room a key starts its youth again, and tries once eviction has made some.
        self._keys.records["seen"][slots[room:]] = 0
        self._state.stats.evicted += len(slots[room:])
        self._state.note_unwatched(slots[room:])
        if not len(slots := slots[:room]):
            return
        joined = bytearray().join(self._blocks.views(slots, young))
        blocks = np.frombuffer(joined, np.uint8).reshape(len(slots), -1)
        fields = blocks[:, : young.known * KEY_FIELD.itemsize].view(KEY_FIELD)[:, : young.width]
        history = blocks[:, young.states_at[0] :].view(float).reshape(len(slots), -1, YOUNG_EVENTS)

        self._tell_apart(fields, history)
        history[:, 1:][self._fields.rules["withheld"][fields["number"]]] = np.nan
        ignored = fields["kind"] == DERIVED
        order = np.argsort(ignored, axis=1, kind="stable")
        fields[:] = np.take_along_axis(fields, order, axis=1)
        values = np.take_along_axis(history[:, 1:], order[:, :, None], axis=1)
        widths = young.width - ignored.sum(axis=1)
        for width in set(widths.tolist()):
            chosen = widths == width
            layout_number = self._blocks.layout_number(width, young.known, False)
            layout, head = self._blocks.layouts[layout_number], young.head_size
            self._blocks.allocate(slots[chosen], layout_number)
            views = self._blocks.views(slots[chosen], layout)
            for block, source in zip(views, blocks[chosen, :head], strict=True):
                block[:head] = source.data
            self._learn_history(slots[chosen], layout, history[chosen, 0], values[chosen, :width])

    def announce(self, fields: np.ndarray) -> None:
        """Say once of each name what kind it was found to be."""
        for number, kind, changed in set(fields[["number", "kind", "changed"]].tolist()):
            kind = GAUGE if kind == UNDECIDED and changed else kind
            finding = self._fields.names[number], kind
            is_news = finding not in self._announced and not self._fields.rules["declared"][number]
            if is_news and len(self._announced) < MAX_FIELDS:
                self._announced.add(finding)
                log.info(
                    _FINDINGS[kind], {"name": finding[0], "flag": quote(printable(finding[0]))}
                )

    def _tell_apart(self, fields: np.ndarray, history: Floats) -> None:
        """Set the kinds of the fields, which have a row for each key. A key always keeps one."""
        needed = field_kinds.EXPLAINED_PER_UNEXPLAINED * fields["unexplained"].astype(int)
        balances = fields["explained"] > np.maximum(needed, field_kinds.CHANGES_WHEN_YOUNG)
        derived = balances | _is_sequence(history[:, 1:, : self._blocks.youth])
        derived &= ~self._fields.rules["asked_for"][fields["number"]]
        derived[derived.all(axis=1)] = False
        fields["is_sequence"] = derived & ~balances
        climb = max(field_kinds.CHANGES_WHEN_YOUNG, self._blocks.youth // 2)
        totals = (fields["kind"] == UNDECIDED) & (fields["climb"] >= climb)
        for key, index in np.argwhere(totals & ~derived).tolist():
            _as_rates(fields[key, index], history[key, 0], history[key, 1 + index])
        fields["kind"][totals], fields["falls"][totals] = TOTAL, 0
        fields["kind"][derived] = DERIVED
        constant = np.ptp(history[:, 1:, : self._blocks.youth], axis=2) == 0
        constant &= (fields["kind"] == UNDECIDED) & ~constant.all(axis=1, keepdims=True)
        constant &= ~self._fields.rules["asked_for"][fields["number"]]
        self.announce(fields[totals | derived | constant])

    def _learn_history(
        self, slots: Ints, layout: BlockLayout, times: Floats, history: Floats
    ) -> None:
        values = history.transpose(0, 2, 1)
        kept = ~np.isnan(values).all(axis=2)
        times = times[kept]
        runs = Runs(
            self._keys.records["address"][slots],
            np.concatenate([[0], np.cumsum(kept.sum(axis=1))]),
            np.ascontiguousarray(values[kept]),
            times,
            local_times(times, self._state.stream.timezone),
            np.ones(len(times), np.bool_),
        )
        verdicts = blank_verdicts(len(times), layout.width)
        for detector, offset in zip(self._detectors, layout.states_at, strict=True):
            detector.score(runs._replace(states=runs.states + offset), verdicts)
