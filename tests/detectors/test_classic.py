"""The classic detectors through the engine: quiet on clean data, right on awkward numbers."""

import numpy as np
import pytest

from stream_outliers.config.detector import DetectorSettings
from stream_outliers.detectors.contract import Runs, blank_verdicts
from stream_outliers.detectors.registry import build_detector
from tests.events import batch_of, engine_of, in_pieces

NEIGHBOURS = ["knn", "lof", "dbscan"]
CLASSIC = ["sd", "mad", "iqr", *NEIGHBOURS]

every_detector = pytest.mark.parametrize("detector", CLASSIC)


def gaussian(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def columns(table):
    return {f"f{at:02}": column for at, column in enumerate(np.c_[table].T)}


def alerts_of(detector, table, keys="k", **settings):
    detectors = [{"type": detector, **settings}]
    return engine_of(detectors, silence=False).process(batch_of(columns(table), keys))


def openings(detector, table, keys="k", **settings):
    alerts = alerts_of(detector, table, keys, **settings)
    return [a.source.offset for a in alerts if a.status == "open" and a.reason != "fleet"]


def verdicts_of(detector, table, learn=None, **settings):
    table = np.ascontiguousarray(np.c_[table])
    built, rows = build_detector(DetectorSettings(type=detector, **settings)), len(table)
    state = np.zeros(1, built.state_type(table.shape[1]))
    learn, times = np.ones(rows, bool) if learn is None else learn, np.zeros(rows)
    verdicts = blank_verdicts(*table.shape)
    runs = Runs(np.array([state.ctypes.data]), np.array([0, rows]), table, times, times, learn)
    built.score(runs, verdicts)
    return verdicts


@every_detector
@pytest.mark.parametrize("width", [1, 2, 8])
@pytest.mark.parametrize("keys", [1, 250])
def test_at_most_one_false_incident_in_ten_thousand(detector, width, keys):
    names = [str(row % keys) for row in range(60_000)]
    assert len(openings(detector, gaussian(60_000, width, seed=width + keys), names)) <= 6


@every_detector
@pytest.mark.parametrize("width", [1, 4])
def test_a_gross_spike_alerts_soon_after_warm_up_and_is_explained(detector, width):
    table = 20 + gaussian(100, width)
    table[50, -1] = 70
    opened, resolved = alerts_of(detector, table)
    assert (opened.source.offset, opened.kind, resolved.outcome) == (50, "point", "recovered")
    name, evidence = next(iter(opened.fields.items()))
    assert name == f"f{width - 1:02}"
    assert evidence.share > 0.9
    assert 0 < evidence.expected[0] < 18 < 22 < evidence.expected[1] < 70


@pytest.mark.parametrize(
    ("detector", "least", "most"),
    [("sd", 0.002, 0.006), ("mad", 0.002, 0.006), ("iqr", 0.005, 0.012)]
    + [(detector, 0.02, 0.2) for detector in NEIGHBOURS],
)
def test_the_textbook_rule_is_one_setting_away(detector, least, most):
    assert least < np.mean(verdicts_of(detector, gaussian(20_000), textbook=True).score > 1) < most


def test_a_multiplier_moves_the_calibrated_lines_in_proportion():
    usual, doubled = (verdicts_of("mad", gaussian(3000), multiplier=m, passes=1) for m in (3, 6))
    assert doubled.score[100:] == pytest.approx(usual.score[100:] / 2, rel=1e-3)


@pytest.mark.parametrize("detector", ["lof", "dbscan"])
def test_a_broken_relation_alerts_though_each_value_is_usual(detector):
    table = gaussian(3000, 1) + 0.05 * gaussian(3000, 2, seed=1)
    table[2900] = [2.2, -2.2]
    [alert] = [a for a in alerts_of(detector, table) if a.source.offset == 2900]
    lead = next(iter(alert.fields.values()))
    assert not lead.expected[0] <= lead.value <= lead.expected[1]


@pytest.mark.parametrize("detector", NEIGHBOURS)
def test_the_most_blamed_value_lies_outside_its_expected_range(detector):
    table = gaussian(20_000, 3).cumsum(axis=0)
    table[::50] += 15 * gaussian(400, 3, seed=1) ** 3
    verdicts = verdicts_of(detector, table, textbook=True)
    rows = np.flatnonzero(verdicts.score > 1)
    lead = rows, verdicts.blame[rows].argmax(axis=1)
    assert len(rows) > 100
    assert ((table[lead] < verdicts.low[lead]) | (table[lead] > verdicts.high[lead])).all()


def test_a_given_eps_is_in_the_units_of_the_fields():
    values = np.append(np.tile([0.0, 100.0], 100), 130)
    assert verdicts_of("dbscan", values, eps=20.0).score[-1] == pytest.approx(1.5)


@every_detector
def test_units_do_not_matter(detector):
    table = gaussian(2000, 3)
    table[[700, 1500], [0, 2]] += 25
    assert openings(detector, table) == [700, 1500]
    converted = verdicts_of(detector, table * [1e-30, -1e40, 1] + [0, 0, 1e6]).score
    assert converted == pytest.approx(
        verdicts_of(detector, table).score, rel=1e-3, abs=1e-6, nan_ok=True
    )


@every_detector
def test_alerts_do_not_depend_on_batches_or_other_keys(detector):
    random = np.random.default_rng(4)
    table = np.round(random.standard_t(2, (3000, 2)), 1)
    table[random.random(3000) < 0.1, 1] = np.nan
    keys = random.choice(["a", "b", "c"], 3000)
    batch = batch_of(columns(table), keys.tolist())
    settings = [{"type": detector, "window": 100}]
    mixed = in_pieces(engine_of(settings, silence=False), batch, random.integers(0, 3000, 60))
    alone = engine_of(settings, silence=False).process(batch.take(keys == "a"))
    assert alone
    assert [alert for alert in mixed if alert.key == "a"] == alone


@every_detector
@pytest.mark.parametrize("textbook", [False, True])
def test_rows_that_are_not_learned_leave_no_trace(detector, textbook):
    table, learn = np.round(gaussian(900, 2), 1), np.arange(900) % 7 != 3
    table[~learn] += 30
    scores = verdicts_of(detector, table, learn, window=128, textbook=textbook).score
    without = verdicts_of(detector, table[learn], window=128, textbook=textbook).score
    assert np.array_equal(scores[learn], without, equal_nan=True)
    assert (scores[~learn][20:] > 1).all()


@every_detector
def test_missing_values_neither_alert_nor_hide_a_spike(detector):
    table = 50 + gaussian(3000, 3)
    table[:, 1:][np.random.default_rng(5).random((3000, 2)) < 0.3] = np.nan
    table[2500] = [80, np.nan, np.nan]
    assert openings(detector, table) == [2500]


@every_detector
def test_a_field_that_comes_late_is_watched(detector):
    table = np.add([50, 9000], gaussian(3000, 2))
    table[:1000, 1] = np.nan
    table[1600, 1] += 40
    assert openings(detector, table) == [1600]
    assert np.flatnonzero(verdicts_of(detector, table).score > 1).tolist() == [1600]


@every_detector
def test_a_quantised_step_is_normal(detector):
    values = np.where(np.random.default_rng(6).random(2000) < 0.9, 20.0, 20.1)
    assert openings(detector, np.append(values, 35.0)) == [2000]


@every_detector
def test_a_change_from_a_constant_alerts_with_a_finite_score(detector):
    [alert] = alerts_of(detector, np.append(np.full(200, 9.99), 5000))
    assert alert.source.offset == 200
    assert 1 < alert.score < np.inf


@every_detector
@pytest.mark.parametrize("shuffled", [False, True])
def test_a_value_beside_many_duplicates_is_normal(detector, shuffled):
    random = np.random.default_rng(7)
    values = np.append(random.uniform(4.5, 5.5, 50), [5.0] * 50)
    values = np.append(random.permutation(values) if shuffled else values, [5.01, 50])
    scores = verdicts_of(detector, values).score
    assert scores[-2] < 1 < scores[-1]


@every_detector
def test_a_key_that_starts_with_duplicates(detector):
    table = np.vstack([np.tile([3.0, 7.0], (30, 1)), np.add([3, 7], gaussian(1500, 2)), [[3, 40]]])
    assert np.isfinite(verdicts_of(detector, table).score[32:]).all()
    opened = openings(detector, table)
    assert opened[-1] == 1530
    assert len(opened) <= 2


@every_detector
@pytest.mark.parametrize("at", [0, 20, 300])
def test_one_huge_value_leaves_no_trace(detector, at):
    values = np.append(1 + 0.1 * gaussian(1500), 3.0)
    values[at] = 1e15
    assert openings(detector, values)[-1] == 1500


@every_detector
def test_a_step_is_one_incident_and_does_not_hide_the_next(detector):
    values = np.append(np.repeat([100, 130], [500, 2000]) + gaussian(2500), 160)
    steps = [a for a in alerts_of(detector, values) if a.status != "update"]
    assert [a.status for a in steps] == ["open", "resolved", "open"]
    assert (steps[0].source.offset, steps[2].source.offset) == (500, 2500)
    assert steps[1].outcome == "new_baseline"


@every_detector
def test_an_early_spike_does_not_excuse_the_next(detector):
    values, spikes = gaussian(400), [60, 130, 200, 300]
    values[spikes] += 50
    assert openings(detector, values) == spikes


@every_detector
def test_routine_spikes_become_normal(detector):
    values = gaussian(5000)
    values[75::50] += 1000
    assert max(openings(detector, values)) < 600


@every_detector
def test_a_lasting_fault_is_never_called_recovered(detector):
    alerts = alerts_of(detector, np.repeat([60, 95], [500, 3000]) + 2 * gaussian(3500))
    assert alerts[0].source.offset == 500
    assert "recovered" not in [alert.outcome for alert in alerts]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"type": "knn", "k": 50, "window": 50}, "less than the window"),
        ({"type": "lof", "window": 100_000}, "at most 65,536"),
        ({"type": "lof", "window": 65_536, "k": 100}, "k times the window"),
        ({"type": "dbscan", "k": 1}, "MinPts"),
        ({"type": "mad", "k": 3}, "does not apply"),
        ({"type": "river"}, "needs a model"),
    ],
)
def test_impossible_settings_are_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        DetectorSettings(**settings)
