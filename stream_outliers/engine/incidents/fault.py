"""What an incident knows of its fault, so that it can tell when that is over.

Scores also fall once a detector has got used to a fault, so the blamed field's values decide.
"""

from math import inf, isnan, nan

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.detectors.contract import (
    ADOPTED,
    AT_REST,
    BRIEF,
    BY_CALENDAR,
    BY_RELATION,
    CALMER,
    FROZEN_SIZE,
    OFF_LEVEL,
    ROUGHER,
    Runs,
    Verdicts,
)
from stream_outliers.detectors.reasons import (
    COLLECTIVE,
    ENDS_BY,
    ENDS_BY_FLAGS,
    ENDS_BY_LEVEL,
    ENDS_BY_MOVING,
    ENDS_BY_PATTERN,
    IS_HOMEWARD,
    KIND_OF_REASON,
    SHOWN_BY,
    Reason,
)
from stream_outliers.jit import inlined, inner

FAULT = np.dtype(
    [
        ("usual", "f8"),  # the field's level as it was expected
        ("offset", "f8"),  # how far from that it was found
        ("allowed", "f8"),  # and how far would have been fine
        ("rest", "f8"),  # its lowest level, at which it cannot show a fault; NaN if unknown
        ("range", "f8"),  # the offset that has a size of 1; infinite if none has
        ("held", "f8"),  # a faulty value that the field has repeated since, or may again; else NaN
        ("mean", "f8"),  # of the latest offsets
        ("faulty_mean", "f8"),  # and of those that the fault would have given
        ("least", "f8"),  # the offsets that have been seen while it lasted
        ("most", "f8"),
        ("involved", "i8"),  # a bit for each field that has had a fair share of the blame
        ("field", "i4"),
        ("samples", "i4"),  # in `mean`
        ("calm", "i4"),  # events in a row that have shown it to be over
        ("at_home", "f4"),  # the share of the latest values that had no trace of it
        ("cause", "i1"),
        ("model", "i1"),  # which steady expectation, if it is `modelled`
        ("modelled", "?"),  # offsets are from the detector's steady expectation, not from `usual`
        ("wavers", "?"),  # it has come and gone
        ("swings", "?"),  # its values stray to the other side too
        ("undone", "?"),  # it has recovered, after lasting
        ("absorbed", "?"),  # the steady expectation has had time to follow it
        ("adopted", "?"),  # the verdicts say that it is the new baseline
    ],
    align=True,
)

_NEAR = 0.45  # of the way from the usual level to the faulty one
_TRACE = 0.15  # of that way, within which no trace of the fault is left
_BOUTS_MEMORY, _LEAST_AT_HOME = 256, 1 / 32
_PAST_NOISE = 1.5  # times as far as was allowed
_BRIEF_THAW, _THAW_FROM_CODE = 3, 8  # readings; a usual value comes again by chance
_FAIR_SHARE, _MOST_INVOLVED = 0.1, 63
_LEAST_LOAD = 0.02  # of that at which the fault was found
_AT_REST = 0.2  # of the way from the rest to the usual level
_ABOUT_LEVEL, _BOTH_SPREADS = (ENDS_BY_LEVEL, ENDS_BY_FLAGS), ROUGHER | CALMER


@inner
def note_cause(fault: Record, verdicts: Verdicts, row: int) -> None:
    field, cause = verdicts.blame[row].argmax(), verdicts.reason[row]
    measured, low, high = verdicts.detail[row, 0], verdicts.detail[row, 1], verdicts.detail[row, 2]
    fault.field, fault.cause, fault.rest = field, cause, verdicts.rest[row]
    usual = verdicts.usual[row]
    usual = (low + high) / 2 if isnan(usual) else usual
    allowed = high - usual if measured > usual else usual - low
    _begin(fault, verdicts, row, measured, usual, allowed)
    fault.range = abs(measured - usual) / verdicts.size[row] if verdicts.size[row] else inf
    fault.wavers = verdicts.span[row] > 32


@inlined
def note_stray(
    fault: Record, verdicts: Verdicts, row: int, field: int, value: float, low: float, high: float
) -> None:
    """As `note_cause`, for a field that the verdict is not about: by its value alone."""
    fault.field, fault.cause, fault.rest = field, Reason.EXTREME.value, nan
    _begin(fault, verdicts, row, value, (low + high) / 2, (high - low) / 2)
    fault.range, fault.wavers = inf, False


@inner
def _begin(
    fault: Record, verdicts: Verdicts, row: int, measured: float, usual: float, allowed: float
) -> None:
    field, cause = fault.field, fault.cause
    fault.modelled, fault.usual = False, usual
    for model in BY_CALENDAR, BY_RELATION:
        # A model serves only if it sees the fault too. Fields may well go wrong together.
        steady = verdicts.steady[row, field, model]
        if cause != Reason.DRIFT.value and (measured - steady) / (measured - usual) > _NEAR:
            fault.modelled, fault.model, fault.usual = True, model, steady
    fault.offset = fault.least = fault.most = measured - fault.usual
    fault.allowed = max(allowed, 0.0) + abs(fault.usual - usual)
    fault.involved, fault.at_home, fault.swings, fault.absorbed = 0, 0.0, False, False
    fault.samples, fault.calm, fault.held, fault.undone = 0, 0, nan, False


@inner
def _offsets(fault: Record, runs: Runs, verdicts: Verdicts, row: int) -> tuple[float, float]:
    """The event's offset, and that which the fault would give here if it scales with the load."""
    steady = verdicts.steady[row, fault.field, fault.model]
    usual = steady if fault.modelled and not isnan(steady) else fault.usual
    scaled, load = fault.offset, fault.usual - fault.rest
    if fault.modelled and load > 0.5 * abs(fault.offset):
        scaled *= max(usual - fault.rest, 0.0) / load
    return runs.values[row, fault.field] - usual, scaled


@inlined
def _is_near(fault: Record, offset: float, faulty: float) -> bool:
    """Is it back inside what was expected, or past it, and nearer to that than to the fault?"""
    return not offset * np.sign(fault.offset) > min(_NEAR * abs(faulty), fault.allowed or inf)


@inlined
def is_mean_back(fault: Record) -> bool:
    return _is_near(fault, fault.mean, fault.faulty_mean)


@inner
def _level_is_back(fault: Record, runs: Runs, verdicts: Verdicts, row: int) -> float:
    """1 if so and 0 if not. NaN if the field is at rest, or could not have shown the fault."""
    (offset, scaled), load = _offsets(fault, runs, verdicts, row), fault.usual - fault.rest
    if fault.modelled:
        telling = abs(scaled) > _LEAST_LOAD * abs(fault.offset)
    else:
        rests = runs.values[row, fault.field] - fault.rest < _AT_REST * load
        telling = not (rests and fault.cause == Reason.DRIFT.value and fault.offset > -load / 2)
    if not telling or isnan(offset):
        return nan
    faulty = min(abs(scaled), abs(fault.offset))
    idle = runs.values[row, fault.field] - fault.rest <= _LEAST_LOAD * load
    if fault.modelled and idle and load > abs(fault.offset) / 2 and _is_near(fault, offset, faulty):
        return nan
    if fault.absorbed:  # then the way back looks like the opposite fault
        offset += np.sign(fault.offset) * faulty
    outwards = offset * np.sign(fault.offset)
    fault.at_home += ((outwards < _TRACE * faulty) - fault.at_home) / _BOUTS_MEMORY
    fault.swings |= -outwards > max(fault.allowed, _NEAR * faulty)
    if -outwards > fault.allowed + fault.range and not fault.modelled:  # as far off the other way
        fault.least, fault.most = min(fault.least, offset), max(fault.most, offset)
        return 0.0
    if not _is_near(fault, offset, faulty):
        fault.wavers |= fault.samples > 0 and is_mean_back(fault)
        fault.least, fault.most = min(fault.least, offset), max(fault.most, offset)
    fault.samples = min(fault.samples + 1, 3 if fault.modelled else 16) if fault.wavers else 1
    fault.mean += (offset - fault.mean) / fault.samples
    fault.faulty_mean += (faulty - fault.faulty_mean) / fault.samples
    return 1.0 * is_mean_back(fault)


@inlined
def _has_stopped_wavering(fault: Record, condition: int) -> float:
    """As `_level_is_back`, for a fault that comes and goes, whose level is back for now."""
    # The middle follows a long fault, and then the usual level itself is off it.
    off = fault.mean * np.sign(fault.offset) > min(_TRACE * fault.faulty_mean, fault.allowed / 2)
    if condition & ROUGHER or (condition & OFF_LEVEL and off):
        return 0.0
    return nan if condition & AT_REST else 1.0


@inlined
def _may_relapse(fault: Record, value: float, verdicts: Verdicts, row: int) -> bool:
    """A sensor that is stuck at an error code may give a true reading now and then."""
    low, high = verdicts.low[row, fault.field], verdicts.high[row, fault.field]
    is_usual = 2 * low - high <= fault.held <= 2 * high - low
    thaw = _BRIEF_THAW if is_usual else _THAW_FROM_CODE
    is_brief = ENDS_BY[fault.cause] == ENDS_BY_MOVING and fault.calm < thaw
    return is_brief and 2 * abs(value - fault.held) > high - low


@inner
def note_flag(fault: Record, runs: Runs, verdicts: Verdicts, row: int) -> None:
    """Take in a flagged event that belongs to the fault."""
    value, blame = runs.values[row, fault.field], verdicts.blame[row]
    for field in range(min(len(blame), _MOST_INVOLVED)):
        fault.involved |= (blame[field] > _FAIR_SHARE * blame[fault.field]) << field
    if ENDS_BY[fault.cause] == ENDS_BY_LEVEL:
        if _level_is_back(fault, runs, verdicts, row) != 0:
            return
    elif isnan(value):
        return
    else:
        offset = _offsets(fault, runs, verdicts, row)[0]
        fault.least, fault.most = min(fault.least, offset), max(fault.most, offset)
    has_leapt = verdicts.reason[row] != Reason.STUCK.value and _may_relapse(
        fault, value, verdicts, row
    )
    fault.held, fault.calm = fault.held if has_leapt else value, 0


@inner
def note_calm(fault: Record, runs: Runs, verdicts: Verdicts, row: int) -> bool:
    """Take in any other event. Returns whether it shows that the fault goes on."""
    value, ends_by = runs.values[row, fault.field], ENDS_BY[fault.cause]
    if isnan(value):
        return False
    fault.held = (
        fault.held if value == fault.held or _may_relapse(fault, value, verdicts, row) else nan
    )
    condition, back = verdicts.condition[row, fault.field], 1.0
    if ends_by == ENDS_BY_LEVEL:
        back = _level_is_back(fault, runs, verdicts, row)
        # Passing through the usual level is enough after one jump, but not for a frozen value.
        if fault.cause == Reason.UNEXPECTED.value and not fault.modelled and fault.calm:
            back = 1.0
        if back == 1 and fault.wavers and not fault.modelled:
            back = _has_stopped_wavering(fault, condition)
        back = 0.0 if value == fault.held else back
    elif ends_by == ENDS_BY_MOVING:
        back = 1.0 * (value != fault.held)
    elif ends_by != ENDS_BY_FLAGS:
        back = 0.0 if condition & SHOWN_BY[fault.cause] else nan if condition & AT_REST else 1.0
        fault.adopted = condition & ADOPTED != 0
    if not isnan(back):
        fault.calm = fault.calm + 1 if back else 0
    return back == 0


@inlined
def note_whole_step(fault: Record) -> None:
    """A stretch is flagged while most of it is still usual, and so understates a step.

    Its range is that of a long mean too, which the field's noise would never get back into.
    """
    size, side = fault.mean * np.sign(fault.offset), np.sign(fault.offset)
    if fault.cause == Reason.LEVEL_SHIFT.value and not fault.modelled and size > abs(fault.offset):
        noise = max(side * fault.most, side * fault.least) - size
        fault.offset, fault.allowed = fault.mean, max(fault.allowed, min(2 * _TRACE * size, noise))


@inlined
def note_small_step(fault: Record, condition: int) -> None:
    """A few values are flagged when noise adds to a small step, and so overstate it.

    Its mean is then so near to counting as back that in time it would.
    """
    is_less = fault.wavers and _TRACE < fault.mean / fault.offset < (1 + _NEAR) / 2
    of_level = ENDS_BY[fault.cause] == ENDS_BY_LEVEL and not (fault.modelled or fault.swings)
    if of_level and is_less and condition & OFF_LEVEL and not comes_in_bouts(fault):
        fault.offset, fault.cause = fault.mean, Reason.LEVEL_SHIFT.value


@inlined
def comes_in_bouts(fault: Record) -> bool:
    """Does the field keep going well past its known range on one side, and coming home?"""
    is_far = max(fault.most, -fault.least) > _PAST_NOISE * fault.allowed
    is_past_range = fault.cause == Reason.EXTREME.value and fault.range < inf and is_far
    return is_past_range and fault.wavers and not fault.swings and fault.at_home > _LEAST_AT_HOME


@inlined
def is_bout(fault: Record, runs: Runs, verdicts: Verdicts, row: int) -> bool:
    """Is the value as faulty as it was, however used to that the detector has got?"""
    offset, scaled = _offsets(fault, runs, verdicts, row)
    return offset * np.sign(fault.offset) > max(fault.allowed, _NEAR * abs(scaled))


@inlined
def bit_of(field: int) -> int:
    return 1 << field % _MOST_INVOLVED


@inlined
def is_in_itself(verdicts: Verdicts, row: int) -> bool:
    """Is the most blamed field at fault, rather than upset by another or on its way home?"""
    reason, condition = verdicts.reason[row], verdicts.condition[row, verdicts.blame[row].argmax()]
    if reason == Reason.RELATION.value or IS_HOMEWARD[reason]:
        return False
    shows = condition & (SHOWN_BY[reason] or OFF_LEVEL) != 0
    return shows or verdicts.span[row] <= BRIEF or is_plain_fact(reason)


@inner
def is_over(fault: Record, runs: Runs, verdicts: Verdicts, row: int) -> bool:
    """As far as this one event shows."""
    if fault.cause == Reason.LIMIT.value:
        return verdicts.reason[row] != Reason.LIMIT.value
    if ENDS_BY[fault.cause] != ENDS_BY_LEVEL or fault.wavers:
        return fault.calm > 0
    offset, scaled = _offsets(fault, runs, verdicts, row)
    return _is_near(fault, offset, scaled)


@inlined
def is_plain_fact(reason: int) -> bool:
    """True of the values, whatever the detector has come to expect."""
    return reason == Reason.LIMIT.value or reason == Reason.STUCK.value


@inlined
def is_step(reason: int) -> bool:
    return reason == Reason.LEVEL_SHIFT.value or reason == Reason.STEP_HOME.value


@inner
def overshoots(fault: Record, verdicts: Verdicts, row: int) -> bool:
    """After a broken limit: is the value extreme the other way, beside usual ones within it?"""
    if fault.cause != Reason.LIMIT.value or verdicts.blame[row].argmax() != fault.field:
        return False
    side, usual = np.sign(fault.offset), (verdicts.detail[row, 1] + verdicts.detail[row, 2]) / 2
    is_sound = (usual - fault.usual) * side < fault.allowed
    is_opposite = (verdicts.detail[row, 0] - usual) * side < 0
    return verdicts.reason[row] == Reason.EXTREME.value and is_sound and is_opposite


@inner
def is_way_home(fault: Record, runs: Runs, verdicts: Verdicts, row: int) -> bool:
    """Is an event flagged only because the detector had come to expect the fault?"""
    reason = verdicts.reason[row]
    if verdicts.blame[row].argmax() != fault.field or is_plain_fact(reason):
        return False
    if fault.cause == Reason.LIMIT.value:  # whose verdicts do not say where home is
        return not overshoots(fault, verdicts, row)
    if ENDS_BY[fault.cause] == ENDS_BY_MOVING:
        return reason != Reason.EXTREME.value
    if ENDS_BY[fault.cause] == ENDS_BY_PATTERN:
        return (SHOWN_BY[fault.cause] | SHOWN_BY[reason]) & _BOTH_SPREADS == _BOTH_SPREADS
    if ENDS_BY[fault.cause] != ENDS_BY_LEVEL or ENDS_BY[reason] not in _ABOUT_LEVEL:
        return False
    home = runs.values[row, fault.field] - _offsets(fault, runs, verdicts, row)[0]
    measured, low, high = verdicts.detail[row, 0], verdicts.detail[row, 1], verdicts.detail[row, 2]
    return abs(measured - home) < abs((low + high) / 2 - home)


@inlined
def follows_home(fault: Record, verdicts: Verdicts, row: int) -> bool:
    """A broken limit hides the fields that went with it, and their return is the first sign."""
    is_other = verdicts.blame[row].argmax() != fault.field
    return (
        is_other and fault.cause == Reason.LIMIT.value and not is_plain_fact(verdicts.reason[row])
    )


@inner
def is_returning(fault: Record, runs: Runs, verdicts: Verdicts, row: int) -> bool:
    """The way back from a fault is as sudden as the way there, but makes nothing worse."""
    if ENDS_BY[fault.cause] != ENDS_BY_LEVEL or verdicts.blame[row].argmax() != fault.field:
        return False
    offset = _offsets(fault, runs, verdicts, row)[0]
    if is_step(verdicts.reason[row]):  # which is about a mean, not this value
        offset += verdicts.detail[row, 0] - runs.values[row, fault.field]
    return abs(offset) < 0.75 * max(fault.most, -fault.least)


@inlined
def accounts_for(fault: Record, runs: Runs, verdicts: Verdicts, row: int) -> bool:
    """Is a flagged event only this lasting fault showing again, or ending?"""
    reason, field = verdicts.reason[row], verdicts.blame[row].argmax()
    if field != fault.field:
        if reason == fault.cause and field < _MOST_INVOLVED and fault.involved >> field & 1:
            return True
        return reason == fault.cause == Reason.RELATION.value  # which upsets both ends
    if reason == Reason.LIMIT.value:
        return fault.cause == reason
    if verdicts.span[row] > BRIEF or reason == Reason.STUCK.value:
        return True
    offset, scaled = _offsets(fault, runs, verdicts, row)
    if ENDS_BY[fault.cause] != ENDS_BY_LEVEL:
        rough = SHOWN_BY[fault.cause] & ROUGHER != 0  # then single values stray too
        slack = (fault.most - fault.least) / 4 * rough
        as_before = fault.least - slack <= offset <= fault.most + slack
        alike = as_before and (rough or KIND_OF_REASON[reason] == COLLECTIVE)
        has_moved = ENDS_BY[fault.cause] == ENDS_BY_MOVING and fault.calm > 0
        is_held = not (isnan(fault.held) or has_moved)
        return ENDS_BY[reason] != ENDS_BY_LEVEL or alike or is_held
    slack = (fault.most - fault.least) / 4 + fault.allowed
    low, high = min(fault.least, 1.5 * scaled, 0.0), max(fault.most, 1.5 * scaled, 0.0)
    if abs(scaled) <= abs(fault.offset):
        low, high = min(fault.least, 0.0), max(fault.most, 0.0)
    return not (offset < low - slack or offset > high + slack)


@inlined
def is_settling(fault: Record, runs: Runs, verdicts: Verdicts, row: int) -> bool:
    """Is a flagged event only the level at which the fault ended, which is yet to be learned?"""
    if fault.cause == Reason.LIMIT.value:
        miss = verdicts.detail[row, 0] - (verdicts.detail[row, 1] + verdicts.detail[row, 2]) / 2
        inwards = ENDS_BY[verdicts.reason[row]] in _ABOUT_LEVEL and miss * fault.offset < 0
        return inwards and is_way_home(fault, runs, verdicts, row)
    reason = verdicts.reason[row]
    if fault.undone and is_step(reason) and is_way_home(fault, runs, verdicts, row):
        return True  # it is about a mean, which one noisy value cannot speak for
    alike = IS_HOMEWARD[reason] or ENDS_BY[reason] == ENDS_BY[fault.cause]
    if ENDS_BY[reason] == ENDS_BY_PATTERN and not SHOWN_BY[reason] & ROUGHER:
        alike |= comes_in_bouts(fault)  # the detector has come to expect them
    is_rough = SHOWN_BY[fault.cause] & ROUGHER != 0 and not fault.undone
    alike |= is_rough and not is_plain_fact(reason)  # noise shows in many ways
    is_own = verdicts.blame[row].argmax() == fault.field
    return is_own and alike and _is_as_it_ended(fault, runs, verdicts, row)


@inner
def _is_as_it_ended(fault: Record, runs: Runs, verdicts: Verdicts, row: int) -> bool:
    """Is the field's value back home if the fault was undone, and else at its new baseline?"""
    offset = _offsets(fault, runs, verdicts, row)[0]
    if fault.undone:
        return abs(offset) <= fault.allowed
    return fault.least - fault.allowed <= offset <= fault.most + fault.allowed and fault.calm == 0


@inlined
def is_left_over(ended: Record, runs: Runs, verdicts: Verdicts, row: int) -> bool:
    """As `is_settling`, for a field that the verdict is not about: by its value alone."""
    if ended.cause == Reason.LIMIT.value:
        expected = (verdicts.low[row, ended.field] + verdicts.high[row, ended.field]) / 2
        return (runs.values[row, ended.field] - expected) * ended.offset < 0
    return ended.cause != Reason.STUCK.value and _is_as_it_ended(ended, runs, verdicts, row)


@inlined
def note_expected(fault: Record, reading: Record) -> None:
    """Give a faulty reading the range that it should be in, which a detector may have forgotten."""
    if ENDS_BY[fault.cause] == ENDS_BY_LEVEL:
        usual = reading.value - fault.mean if fault.modelled else fault.usual
        reading.low, reading.high = usual - fault.allowed, usual + fault.allowed


@inlined
def present_size(fault: Record) -> float:
    if ENDS_BY[fault.cause] == ENDS_BY_MOVING:
        return FROZEN_SIZE if fault.range < inf else 0.0
    return abs(fault.mean) / fault.range if ENDS_BY[fault.cause] == ENDS_BY_LEVEL else 0.0
