"""Each view against its own past, all as logarithms, so that units cancel.

A view's deviations are kept as the peaks of up to `BLOCKS` blocks of events. Its line is 2T over
those peaks. A stride joins them a little late, or a fault would hide itself.
"""

from math import exp, log

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.detectors.alert_line import BLOCK_CUT
from stream_outliers.detectors.auto.views.table import (
    BY_NOVELTY,
    OWN_VIEWS,
    SCALES,
    SPANS,
    STRIDE,
    UNBROKEN,
    VIEWS,
)
from stream_outliers.detectors.thresholds import two_stage
from stream_outliers.jit import (
    address_of,
    array_at,
    choose,
    inlined,
    inner,
    kernel_with,
    move_items,
    pasted,
    single,
    stack_array,
    unsigned,
)

BLOCKS = 40
SILENT = single(-1e4)  # the logarithm of a view that has nothing to say
UNKNOWN = single(1e4)  # and the references of one that has too short a past
PLAINLY_RAISED = single(0.8)  # past the typical peak

_WAITING = 9  # strides
_DELAYS = np.minimum(3 + SPANS // STRIDE, _WAITING).astype(np.int16)
_LONGEST_HOLD = 96  # strides; what is notable for longer is learned as it goes
_READY_BLOCKS = 3
_YOUTH = 1280  # events
_SHORTEST_LONG_BLOCK, _LONGEST_BLOCK = 32, 256  # between these, a block is about a day
_FADING = single(0.03)  # of the recent peak, each stride
_STEP_SHARES = np.where(SCALES > 0, 0.0, 0.5 / np.sqrt(np.minimum(SPANS, 64)))
_CELLS = BLOCKS * VIEWS
_TICKS, _SILENT_TICKS = single(64), np.int16(-32768)  # stored peaks are whole ticks of a logarithm
_BEND = 2 * log(2) ** 2 * 2
# Like log(1 + peak / unit), by the ticks from the unit: linear below it, and logarithmic above.
_TABLED = 1024
_OFFSETS = np.arange(-_TABLED, _TABLED + 1) / _TICKS
_TAMED = (_OFFSETS + np.sqrt(_OFFSETS**2 + _BEND)) / 2

_EACH_EVENT = ("logs", "gate", "line", "peak", "asked")
_EACH_STRIDE = ("block_peak", "typical", "runner_up", "record", "recent", "usual", "strides")
REFERENCES = np.dtype(
    [
        ("floor", "f8", VIEWS),  # added to each deviation, so that a tiny one means nothing
        *((name, "f4", VIEWS) for name in _EACH_EVENT + _EACH_STRIDE),
        ("withheld", "f4", VIEWS),
        ("notable_for", "u1", VIEWS),  # strides
        ("blocks", "i4"),
        ("filled", "i4"),  # strides in the block that is gathering
        ("doublings", "i4"),
        ("learned", "i4"),  # strides, as long as they are fewer than the delays
        ("waiting", "i2", (_WAITING, VIEWS)),
        ("peaks", "i2", (BLOCKS, VIEWS)),
    ]
)

vectorised = kernel_with(fastmath={"contract", "reassoc", "nsz"})


@inlined
def quick_log(value: float) -> float:
    """The logarithm of a positive number to within 0.0002, in operations that vectorise."""
    bits = np.float64(value).view(np.int64)
    power = single(np.int32(bits >> 52) - np.int32(1023))
    rest = single(np.int32(bits >> 29) & np.int32(0x7FFFFF)) * single(2.0**-23)
    curve = single(0.2204) - single(0.05625) * rest
    curve = single(0.99720) + (curve * rest - single(0.46820)) * rest
    return power * single(0.69314718) + curve * rest


@inlined
def _greater(first: float, second: float) -> float:
    return first if first > second else second


@inlined
def _to_ticks(level: float) -> np.int16:
    """Rounded up, so that a peak that comes again does not pass itself."""
    return np.int16(np.int32(np.ceil(_greater(level * _TICKS, single(_SILENT_TICKS)))))


@inlined
def from_ticks(ticks: int) -> float:
    return SILENT if ticks == _SILENT_TICKS else single(ticks) / _TICKS


@inner
def start(references: Record) -> None:
    for name in (references.gate, references.line, references.typical):
        name[:] = UNKNOWN
    for name in (references.peak, references.block_peak, references.record, references.recent):
        name[:] = SILENT
    references.withheld[:], references.floor[:] = SILENT, 1e-150


@vectorised
def take_logs(field: Record, learn: bool) -> tuple[float, float]:
    """Returns how far the sudden views, and all views, are past their gates in sum."""
    references, deviations = field.references, field.readings.deviation
    sudden = total = single(0)
    unbroken = field.seen - field.profile.gap_at + 1 if learn else 0  # events with no gap in time
    for view in range(VIEWS):
        deviation = deviations[view]
        level = quick_log((deviation if deviation > 0 else 0.0) + references.floor[view])
        speaks = (deviation == deviation) & (UNBROKEN[view] <= unbroken)
        references.logs[view] = level if speaks else SILENT
    for view in range(VIEWS):
        excess = _greater(references.logs[view] - references.gate[view], single(0))
        excess = excess if view < OWN_VIEWS else single(0)
        total += excess
        sudden += excess if SPANS[view] <= 4 else single(0)
    return sudden, total


@vectorised
def note_peaks(references: Record) -> None:
    for view in range(VIEWS):
        references.peak[view] = _greater(references.peak[view], references.logs[view])


@vectorised
def _sort_peaks(references: Record, ordered: np.ndarray) -> None:
    """Every view's peaks at once, by an insertion sort that never branches."""
    for block in range(references.blocks):
        for view in range(VIEWS):
            ordered[block, view] = references.peaks[block, view]
        for place in range(block):
            for view in range(VIEWS):
                lower, upper = ordered[place, view], ordered[block, view]
                ordered[place, view] = lower if lower < upper else upper
                ordered[block, view] = upper if lower < upper else lower


@inner
def _draw(references: Record) -> None:
    room, tamed = stack_array(_CELLS, np.int16), stack_array(BLOCKS, np.float64)
    ordered, end = array_at(address_of(room), (BLOCKS, VIEWS), np.int16), references.blocks
    _sort_peaks(references, ordered)
    for view in range(VIEWS):
        first = 0
        while first < end and ordered[first, view] == _SILENT_TICKS:
            first += 1
        count = end - first
        if count < _READY_BLOCKS:
            references.line[view] = references.typical[view] = UNKNOWN
            continue
        unit = ordered[first + 3 * count // 4, view]
        for block in range(count):
            offset = ordered[unsigned(first + block), view] - unit
            tabled = _TAMED[unsigned(min(max(offset, -_TABLED), _TABLED) + _TABLED)]
            tamed[unsigned(block)] = tabled + max(offset - _TABLED, 0) / _TICKS
        height = two_stage(tamed[:count], BLOCK_CUT, 0.0)[1]
        references.line[view] = from_ticks(unit) + height - _BEND / (4 * height)
        references.typical[view] = from_ticks(ordered[first + count // 2, view])
        references.runner_up[view] = from_ticks(ordered[end - 2 - count // 24, view])
        references.record[view] = from_ticks(ordered[end - 1, view])


@inlined
def _forget_youth(references: Record, seen: int) -> None:
    """To a short past everything is new, so the first peaks of some views say nothing."""
    length = STRIDE << references.doublings
    oldest = seen - references.blocks * length
    for block in range((min(seen // 4, _YOUTH) - oldest) // length):
        for view in range(VIEWS):
            references.peaks[block, view] = (
                _SILENT_TICKS if BY_NOVELTY[view] else references.peaks[block, view]
            )


@inner
def _close_block(references: Record, interval: float, seen: int, sparing: bool) -> None:
    peaks, length = references.peaks, STRIDE << references.doublings
    if references.blocks == BLOCKS:
        if length < _SHORTEST_LONG_BLOCK or (
            length < _LONGEST_BLOCK and length * interval < 86_400
        ):
            # Blocks merge in pairs. The oldest pair goes, as a first few events are seldom typical.
            references.blocks, references.doublings = BLOCKS // 2 - 1, references.doublings + 1
            for block in range(references.blocks):
                for view in range(VIEWS):
                    peaks[block, view] = max(peaks[2 * block + 2, view], peaks[2 * block + 3, view])
        else:
            move_items(peaks, 0, VIEWS, _CELLS - VIEWS)
            references.blocks -= 1
    for view in range(VIEWS):
        peaks[references.blocks, view] = _to_ticks(references.block_peak[view])
        references.block_peak[view] = SILENT
    references.blocks, references.filled = references.blocks + 1, 0
    # Drawing costs as much as ten events, and one short block among many barely moves a line.
    first_few, apart = (8, 128) if sparing else (16, 32)
    if references.blocks <= first_few or references.blocks * length % apart == 0:
        _forget_youth(references, seen)
        _draw(references)


@vectorised
def _withhold(references: Record, due: np.ndarray, patience: int) -> None:
    """A view's peak is learned once it has passed. A growing fault would else be its own record."""
    for view in range(VIEWS):
        gate, peak = references.gate[view], _greater(due[view], references.withheld[view])
        notable, references.peak[view] = references.peak[view] > gate, SILENT
        strides = np.int32(min(references.notable_for[view], _LONGEST_HOLD) + 1 if notable else 0)
        waits = notable & (strides <= np.int32(patience)) & (peak > gate)
        references.notable_for[view], references.withheld[view] = strides, peak if waits else SILENT
        due[view] = min(due[view], gate) if waits else peak


@vectorised
def _learn(references: Record, peaks: np.ndarray) -> None:
    for view in range(VIEWS):
        peak, usual = peaks[view], references.usual[view]
        references.block_peak[view] = _greater(references.block_peak[view], peak)
        references.record[view] = _greater(references.record[view], peak)
        references.recent[view] = _greater(references.recent[view] - _FADING, peak)
        spoke = single(peak != SILENT)
        strides = min(references.strides[view] + spoke, single(2048))
        rate = spoke / min(_greater(strides, single(1)), single(256))
        references.usual[view], references.strides[view] = usual + rate * (peak - usual), strides


@vectorised
def _set_gates(references: Record, least: float, step: float) -> None:
    """A view is notable, and the judge is asked, above the lowest level that could matter."""
    for view in range(VIEWS):
        floor = SCALES[view] / 32 if SCALES[view] else least + _STEP_SHARES[view] * step
        references.floor[view] = floor
        gate = min(references.line[view] - single(0.1), references.record[view])
        gate = _greater(min(gate, references.usual[view] + single(1.2)), references.typical[view])
        gate = _greater(gate, quick_log(floor) + single(0.4))
        references.gate[view] = gate if references.line[view] < UNKNOWN else UNKNOWN


@vectorised
def _delay(references: Record, stride: int, due: np.ndarray) -> None:
    """The stride's peaks begin their wait, and those that have had theirs are `due`."""
    waiting, ticks = references.waiting, stack_array(VIEWS, np.int16)
    for view in range(VIEWS):
        ticks[view] = _to_ticks(references.peak[view])
    # A young key cannot wait as long. Its delay grows, and meanwhile a stride is learned twice.
    references.learned = min(references.learned + 1, 4 * _WAITING)
    for delay in range(1, references.learned // 4 + 1):
        earlier, waited = waiting[(stride - delay) % _WAITING], np.int16(delay)
        for view in range(VIEWS):
            ticks[view] = choose(_DELAYS[view] >= waited, earlier[view], ticks[view])
    for view in range(VIEWS):
        waiting[stride % _WAITING, view] = _to_ticks(references.peak[view])
        due[view] = from_ticks(ticks[view])


@pasted
def end_stride(field: Record, sparing: bool) -> None:
    references, profile, due = field.references, field.profile, stack_array(VIEWS, np.float32)
    stride = field.seen // STRIDE
    _delay(references, stride, due)
    _withhold(references, due, min(stride // 6, _LONGEST_HOLD))
    _learn(references, due)
    references.filled += 1
    if references.filled >= 1 << references.doublings:
        _close_block(references, profile.interval, field.seen, sparing)
    _set_gates(references, profile.least, profile.resolution.step)


@inlined
def reach(references: Record, view: int) -> float:
    """The deviation at a view's line, in its own units; infinite while it has none."""
    return max(exp(np.float64(references.line[view])), references.floor[view])
