"""Putting a verdict into numbers and a sentence that a technician understands."""

from collections.abc import Sequence
from math import floor, inf, isfinite, isnan, log10, nan, sqrt
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from stream_outliers.alert import Alert, FieldEvidence, Worst, instant
from stream_outliers.arrays import Record
from stream_outliers.detectors.contract import Verdicts
from stream_outliers.detectors.reasons import MEANINGS, Reason

_MOST_FIELDS = 8
_LEAST_SHARE = 0.02
_CONSTANT = 1e-10  # a range narrower than this share of its values is only rounding
_UNITS = ((86_400, "days"), (3600, "h"), (60, "min"), (1, "s"))
_ENDINGS = {
    "recovered": "is back to normal, and is now",
    "new_baseline": "has settled at a new baseline, and is now",
    "expired": "is no longer reported, and was last",
}
_THAWED = "is moving again, and is now"  # which need not be where it was before


class Finding(NamedTuple):
    """One row of a detector's verdicts, with the event that it is about."""

    names: Sequence[str]
    values: Sequence[float]
    verdicts: Verdicts
    row: int
    category: tuple[str, str] | None = None  # the name and the text of the one that is to blame
    notes: np.ndarray | None = None  # of a window's fields


class Explanation(NamedTuple):
    reason: str
    fields: dict[str, FieldEvidence]
    summary: str


def number(value: float, grain: float = inf) -> str:
    """A value for a sentence, with enough digits to tell it from one that is `grain` away."""
    if not isfinite(value) or value == 0:
        return f"{value:g}"
    magnitude = floor(log10(abs(value)))
    digits = min(max(magnitude - floor(log10(grain)) + 1, 4), 12) if 0 < grain < inf else 4
    if 4 <= magnitude < 15:
        return f"{value:,.{max(digits - magnitude - 1, 0)}f}"
    return f"{value:.{digits}g}"


def duration(seconds: float) -> str:
    length, unit = next((u for u in _UNITS if seconds >= 2 * u[0]), _UNITS[-1])
    return f"{seconds / length:.3g} {unit}"


def _rounded(low: float, high: float, value: float = nan) -> tuple[float, float]:
    """To about a thousandth of the range, or finer if that would take `value` in."""
    decimals = 3 - floor(log10(high - low)) if high > low else 12
    if (beyond := max(low - value, value - high)) > 0 and (
        round(low, decimals) <= value <= round(high, decimals)
    ):
        decimals = 1 - floor(log10(beyond))
    return round(low, decimals) + 0.0, round(high, decimals) + 0.0  # which is never -0


def _evidence(finding: Finding, index: int, share: float) -> FieldEvidence:
    value = finding.values[index]
    low = float(finding.verdicts.low[finding.row, index])
    high = float(finding.verdicts.high[finding.row, index])
    is_limit = finding.verdicts.reason[finding.row] == Reason.LIMIT
    return FieldEvidence(value, _expected(value, low, high, is_limit), round(share, 3))


def _expected(value: float, low: float, high: float, exact: bool = False) -> tuple[float, float]:
    if not (isfinite(low) and isfinite(high)):
        low = high = value
    elif high - low < _CONSTANT * max(abs(low), abs(high)) or high - low < 1e-100:
        low = high = float(f"{(low + high) / 2:.11g}") if abs(high) > 1e-100 else 0.0
    elif not exact:
        low, high = _rounded(low, high, value)
    return low, high


def _narrowed(measured: float, usual: tuple[float, float], score: float) -> tuple[float, float]:
    """Ranges are drawn for the default sensitivity. A higher one alerts inside them."""
    low, high = usual
    if not (low < measured < high and score > 1):
        return usual
    middle = (low + high) / 2
    reach = abs(measured - middle) / sqrt(score)
    return _rounded(middle - reach, middle + reach)


def _span(low: float, high: float, grain: float) -> str:
    return " to ".join(dict.fromkeys((number(low, grain), number(high, grain))))


def _percent(share: float) -> str:
    return f"{100 * share:.0f}%" if 0.1 <= share <= 0.9 else f"{round(100 * share, 3):.3g}%"


def _window_words(note: Record, value: float) -> dict[str, str]:
    measured, usual, events = (float(note[name]) for name in ("measured", "usual", "events"))
    gap = abs(measured - usual)
    is_proportion = usual > 0 and measured >= 0 and gap <= 3 * usual
    amount = f"{100 * gap / usual:.{int(gap < usual / 50)}f}%" if is_proportion else number(gap)
    departure = f"{amount} {'above' if measured > usual else 'below'}"
    if note["reason"] == Reason.LASTING_RATE and usual > 0 and not is_proportion:
        departure = f"{measured / usual:,.0f} times"
    return {
        "departure": departure,
        "peers": f"{note['peers']:,}",
        "share": f"{_percent(value)} ({value * events:,.0f} of {events:,.0f} events)",
        "lasting_share": _percent(measured),
        "usual_share": _percent(usual),
    }


def explain(finding: Finding) -> Explanation:
    """Why a flagged event is strange. Fields come in order of their share."""
    blames = finding.verdicts.blame[finding.row].tolist()
    present = [index for index, value in enumerate(finding.values) if not isnan(value)]
    present.sort(key=lambda index: -blames[index])
    total = sum(blames[index] for index in present)
    shares = [blames[index] / total if total else 1 / len(present) for index in present]
    fields = {
        finding.names[index]: _evidence(finding, index, share)
        for rank, (index, share) in enumerate(zip(present[:_MOST_FIELDS], shares, strict=False))
        if rank == 0 or share >= _LEAST_SHARE
    }
    name, lead = next(iter(fields.items()))
    reason = Reason(finding.verdicts.reason[finding.row])
    measured, low, high = finding.verdicts.detail[finding.row].tolist()
    score = float(finding.verdicts.score[finding.row])
    if MEANINGS[reason].outside == "value":
        lead = fields[name] = replace(lead, expected=_narrowed(lead.value, lead.expected, score))
    elif MEANINGS[reason].outside == "measured":
        low, high = _narrowed(measured, (low, high), score)
    above = lead.value > lead.expected[1]
    grain = abs(lead.value - lead.expected[above])
    measured_grain = min(abs(measured - low), abs(measured - high))
    category, text = finding.category or ("", "")
    summary = MEANINGS[reason].sentence.format(
        name=name,
        value=number(lead.value, inf if reason == Reason.STUCK else grain),
        expected=_span(*lead.expected, grain),
        side="above" if above else "below",
        limit=number(lead.expected[above], grain),
        measured=number(measured, measured_grain),
        usual=_span(low, high, measured_grain),
        low=number(low, measured_grain),
        high=number(high, measured_grain),
        events=finding.verdicts.span[finding.row],
        typical=number(float(f"{finding.verdicts.usual[finding.row]:.3g}")),
        low_time=duration(low),
        high_time=duration(high),
        category=category,
        text=repr(text),
        **({} if finding.notes is None else _window_words(finding.notes[present[0]], lead.value)),
    )
    return Explanation(reason.label, fields, summary)


def worst_moment(finding: Finding, course: Record) -> Worst:
    time, value, low, high = course["worst"].tolist()
    return Worst(instant(time), finding.names[course["field"]], value, _expected(value, low, high))


def explain_lasting(finding: Finding, course: Record, before: Alert) -> Explanation:
    """For an update at an event that is not flagged itself."""
    name, (_, value, low, high) = finding.names[course["field"]], course["latest"].tolist()
    expected, grain = _expected(value, low, high), (high - low) / 10
    now = number(value, grain)
    summary = f"{name} is still off at {now}; {_span(*expected, grain)} was expected"
    if expected[0] <= value <= expected[1]:  # it is stuck there, or only its mean is off
        summary = f"{name} has yet to recover, and is now {now}"
    return Explanation(before.reason, {name: FieldEvidence(value, expected, 1.0)}, summary)


def explain_ending(finding: Finding, course: Record, before: Alert, outcome: str) -> Explanation:
    """How the fields of an incident stand when it resolves. That event may lack the blamed one."""
    fields = {
        name: _evidence(finding, index, before.fields[name].share)
        for index, name in enumerate(finding.names)
        if name in before.fields and not isnan(finding.values[index])
    }
    name, lead = next(iter(before.fields.items()))
    if course["peak"]:
        name, (_, latest, low, high) = finding.names[course["field"]], course["latest"].tolist()
        share = before.fields.get(name, lead).share
        fields[name] = FieldEvidence(latest, _expected(latest, low, high), share)
    lead = fields.setdefault(name, lead)
    fields = dict(sorted(fields.items(), key=lambda item: -item[1].share))
    value = number(lead.value, (lead.expected[1] - lead.expected[0]) / 10)
    was_stuck = before.reason == Reason.STUCK.label and name == next(iter(before.fields))
    ending = _THAWED if was_stuck and outcome == "recovered" else _ENDINGS[outcome]
    return Explanation(before.reason, fields, f"{name} {ending} {value}")
