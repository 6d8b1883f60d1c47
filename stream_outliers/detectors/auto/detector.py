"""`auto` over a batch of runs: the views measure, and the judge decides."""

from math import isnan, nan

import numpy as np

from stream_outliers.arrays import Floats, Reals, Record
from stream_outliers.detectors.auto import excursion, judge, shifts, verdict
from stream_outliers.detectors.auto.court import CALM, HIGHEST_SCORE, Court, new_court, score_of
from stream_outliers.detectors.auto.field import FIELD, absorb, observe
from stream_outliers.detectors.auto.gross import with_gross_rule
from stream_outliers.detectors.auto.lead_view import plainest_view
from stream_outliers.detectors.auto.question import Others, weekly_share
from stream_outliers.detectors.auto.references import quick_log, take_logs, vectorised
from stream_outliers.detectors.auto.views import relations, stretches, together
from stream_outliers.detectors.auto.views.table import OWN_VIEWS, STRIDE, VIEWS
from stream_outliers.detectors.contract import YOUNG_EVENTS, Detector, Runs, Verdicts
from stream_outliers.detectors.neighbours.search import Search, new_search
from stream_outliers.jit import array_at, inlined, kernel, single

WIDE = 16  # fields, from which the costliest views look less often

_UNREST_FADING = 1 - 1 / 32


@vectorised
def _has_changed(past: Record, lead: int) -> bool:
    """Has a notable view set a new peak since the judge was asked, or the leading one fallen?"""
    risen = False
    for view in range(VIEWS):
        level = past.logs[view]
        higher = (level > past.gate[view]) & (level > past.asked[view] + single(0.1))
        risen |= higher & (view < OWN_VIEWS)
    return risen or past.logs[lead] < past.asked[lead] - 0.3


@inlined
def _decide(
    field: Record,
    value: float,
    others: Others,
    about: tuple[int, int],
    learn: bool,
    court: Court,
) -> tuple[float, int]:
    """A field's score, and the view that explains it."""
    case, past = field.case, field.references
    score, lead = CALM, case.lead
    is_judged = case.excess > quick_log(others.width)  # of more fields, one must stand out further
    if is_judged:
        score = case.score
        if not (learn and score and field.seen % (2 * STRIDE)) or _has_changed(past, lead):
            score, lead = score_of(field, value, others, about, learn, court), plainest_view(field)
            if learn:
                case.score, case.lead = score, lead
                for view in range(VIEWS):
                    past.asked[view] = past.logs[view]
        elif score > 1:
            lead = plainest_view(field)
    elif learn:
        case.score = 0.0
    if learn:
        case.lasting = min(case.lasting + 1, 1024) if case.excess > 0 else 0
        if case.sudden > 4 * case.unrest - 1 and case.sudden > 0:
            case.on_schedule = weekly_share(field, value)
        case.unrest = max(_UNREST_FADING * case.unrest, min(case.excess / 4, 3.0)) + 1e-9
        shifts.follow(field, value)
    raised, view = with_gross_rule(field, value, score, lead, others.width, is_judged)
    final, account = shifts.with_shift_rule(field, value, raised, view, learn)
    final, account = excursion.with_spell_rule(field, min(final, HIGHEST_SCORE), account)
    return max(final, CALM), account


@inlined
def _unrest_of(fields: Reals, values: Floats) -> tuple[float, float, float, float, float]:
    """The fields' two greatest excesses, and what `Others` says of their past."""
    first = second = often = badly = record = 0.0
    for column in range(len(values)):
        case = fields[column].case
        often, badly = often + case.often / len(values), badly + case.badly
        record = max(record, fields[column].pair.record)
        if not isnan(values[column]):
            first, second = max(first, case.excess), max(second, min(first, case.excess))
    return first, second, often, badly, record


@kernel
def _score_runs(
    runs: Runs, verdicts: Verdicts, group: tuple[int, int], court: Court, search: Search
) -> None:
    width, (size, group_bytes) = runs.values.shape[1], group
    for run in range(len(runs.states)):
        fields = array_at(runs.states[run], width, FIELD)
        for row in range(runs.starts[run], runs.starts[run + 1]):
            values, learn, first, second = runs.values[row], runs.learn[row], 0.0, 0.0
            often = badly = record = 0.0
            for column in range(width if learn else 0):
                if not isnan(values[column]):
                    excursion.follow(fields[column], values[column], runs.local_times[row])
            for start in range(0, width if width > 1 else 0, size):
                at, address = min(start, width - size), runs.states[run] + fields.nbytes
                part, address = slice(at, at + size), address + start // size * group_bytes
                relations.relate(address, fields[part], values[part], start - at, learn, search)
            for column in range(width):
                field, value = fields[column], values[column]
                if not isnan(value) and (learn or field.seen):
                    learns = excursion.learns(field, learn)
                    observe(field, value, runs.times[row], runs.local_times[row], learns)
            for column in range(width):  # a pass of its own, as vector loads wait for fresh stores
                field = fields[column]
                if not isnan(values[column]) and (learn or field.seen):
                    learns = excursion.learns(field, learn)
                    field.case.sudden, field.case.excess = take_logs(field, learns)
            together.measure(fields, values, learn)
            if width > 1:
                first, second, often, badly, record = _unrest_of(fields, values)
            verdicts.score[row] = nan
            for column in range(width):
                field, value = fields[column], values[column]
                learns = excursion.learns(field, learn)
                if isnan(value) or field.seen < YOUNG_EVENTS:
                    verdict.abstain(verdicts, row, column)
                else:
                    excess = second if field.case.excess == first else first
                    others = Others(
                        width, excess, often, max(badly - field.case.badly, 0.0), record
                    )
                    score, lead = _decide(field, value, others, (row, column), learns, court)
                    verdict.give(verdicts, row, column, field, value, score, lead)
                if learns and not isnan(value):
                    absorb(field, value, width >= WIDE, search)


class AutoDetector(Detector):
    """An event's score is that of its strangest field."""

    field_type, highest_score = FIELD, HIGHEST_SCORE

    def __init__(self, court: Court | None = None) -> None:
        self._court = court or new_court(judge.shipped_nets())
        self._search = new_search(
            max(stretches.STRETCHES, relations.POINTS), relations.GROUP, np.float32
        )
        self.version = judge.version_of(self._court.nets)

    def joint_type(self, width: int) -> np.dtype:
        return relations.joint_type(width)

    def score(self, runs: Runs, verdicts: Verdicts) -> None:
        group = relations.group_layout(runs.values.shape[1])
        _score_runs(runs, verdicts, group, self._court, self._search)
