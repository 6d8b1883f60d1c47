"""One contract for all the river detectors."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from river import anomaly, base, checks, compose, preprocessing

from stream_outliers import DBSCAN, KNN, LOF, Auto, Rolling, TwoStageFilter
from tests import oracles

every_detector = pytest.mark.parametrize("make", [KNN, LOF, DBSCAN, Rolling, Auto])


def table(rows=300, width=3):
    return np.random.default_rng(0).normal(size=(rows, width))


def events(rows):
    return [dict(zip("cbaedf", row, strict=False)) for row in rows.tolist()]


def one_by_one(detector, dicts):
    scores = []
    for event in dicts:
        scores.append(detector.score_one(event))
        detector.learn_one(event)
    return scores


def local_datasets(model, scale=1):
    rows, labels = table(200 * scale, 6), np.arange(200 * scale) % 50 == 49
    rows[labels] *= 20
    yield list(zip(events(rows), labels, strict=True))


@pytest.mark.parametrize("model", [KNN(), LOF(), DBSCAN(), Rolling(), Auto()], ids=str)
def test_rivers_estimator_checks(model, monkeypatch):
    monkeypatch.setattr(checks, "_yield_datasets", local_datasets)  # river's are downloads
    assert isinstance(model, base.AnomalyDetector)
    checks.check_estimator(model)


@every_detector
def test_dicts_arrays_and_frames_give_the_same_scores(make):
    rows = table()
    rows[100::17, 1], rows[150], rows[170, 0] = np.nan, np.nan, np.inf
    scores = make().score_and_learn(rows).tolist()
    assert np.isfinite(scores).all()
    assert one_by_one(make(), events(rows)) == scores

    mixed, frame = make(), pd.DataFrame(events(rows))
    parts = [
        mixed.score_and_learn(np.asfortranarray(rows[:80])),
        one_by_one(mixed, events(rows[80:200])),
        mixed.score_and_learn(frame[["a", "c", "b"]][200:].astype("Float64")),
    ]
    assert np.concatenate(parts).tolist() == scores


@every_detector
def test_scoring_changes_nothing(make):
    probed, plain = make(), make()
    for event in events(np.round(table(), 1)):
        probed.score_one({"a": 90, "b": None, "unknown": 1})
        probed.score_one(event)
        probed.learn_one(event)
        plain.learn_one(event)
    assert one_by_one(probed, events(table(50))) == one_by_one(plain, events(table(50)))


@every_detector
def test_a_pickle_resumes_and_a_clone_starts_afresh(make):
    detector, rows = make(), table()
    first = detector.score_and_learn(rows)
    restored = pickle.loads(pickle.dumps(detector))
    assert np.array_equal(restored.score_and_learn(rows + 1), detector.score_and_learn(rows + 1))
    assert np.array_equal(detector.clone().score_and_learn(rows), first)


@every_detector
def test_a_new_field_is_watched_from_then_on(make):
    detector = make()
    one_by_one(detector, events(table(300, 2)) + events(table(300, 3) + np.array([0, 0, 500])))
    usual, strange = ({"c": 0, "b": 0, "a": value} for value in (500, 560))
    assert detector.score_one(strange) > 5 * detector.score_one(usual)


@every_detector
def test_memory_is_flat(make):
    detector = make()
    detector.score_and_learn(table(2000))
    before = len(pickle.dumps(detector))
    detector.score_and_learn(table(10_000))
    assert len(pickle.dumps(detector)) == before


@every_detector
def test_bad_input_is_named_and_changes_nothing(make):
    detector, untouched = make(), make()
    for each in detector, untouched:
        one_by_one(each, events(table()))
    with pytest.raises(ValueError, match="field 'b' must be a number, not 'n/a'"):
        detector.learn_one({"a": 1, "b": "n/a", "c": 2})
    with pytest.raises(ValueError, match="2 fields, but 3"):
        detector.score_and_learn(table(5, 2))
    assert np.array_equal(detector.score_and_learn(table()), untouched.score_and_learn(table()))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: LOF(k=0), "k"),
        (lambda: KNN(k=20, window=10), "less than the window"),
        (lambda: Rolling(window=2.5), "window"),
        (lambda: Rolling("median"), "sd, mad, iqr"),
        (lambda: DBSCAN(eps=-1), "eps"),
    ],
)
def test_a_bad_argument_is_named(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()


@pytest.mark.parametrize("rule", ["sd", "mad", "iqr"])
def test_rolling_scores_one_on_the_textbook_lines(rule):
    values, rolling = np.random.default_rng(1).standard_t(3, 500), Rolling(rule, window=200)
    rolling.score_and_learn(values)
    for line in oracles.two_stage(values[-200:], rule, two_sided=True):
        assert rolling.score_one({"x": line}) == pytest.approx(1)


def test_in_rivers_pipelines_and_filters():
    model = compose.Pipeline(preprocessing.StandardScaler(), anomaly.QuantileFilter(LOF(), q=0.99))
    one_by_one(model, events(table() * [1, 1000, 0.001]))
    verdicts = [model[-1].classify(model.score_one({"c": 0, "b": 0, "a": a})) for a in (0, 0.02)]
    assert verdicts == [False, True]


def test_the_filter_draws_the_line_of_recent_scores_for_any_scorer():
    model, scores = TwoStageFilter(anomaly.StandardAbsoluteDeviation(), "iqr", window=100), []
    assert not model.classify(1e9)
    for value in table(300, 1).ravel().tolist():
        scores.append(model.score_one(None, value))
        model.learn_one(None, value)
    assert model.line == pytest.approx(oracles.two_stage(scores[-100:], "iqr")[1])
    assert pickle.loads(pickle.dumps(model)).line == model.line < model.clone().line


@pytest.mark.parametrize("protect", [True, False])
def test_the_filter_can_keep_anomalies_from_its_detector(protect):
    model, fault = TwoStageFilter(KNN(k=3), protect_anomaly_detector=protect), {"c": 40.0}
    one_by_one(model, events(table(300, 1)) + [fault] * 5)
    assert model.classify(model.score_one(fault)) == protect


def test_importing_the_package_loads_nothing_heavy():
    script = "import sys, stream_outliers; print({'numpy', 'numba', 'river'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.parametrize(("k", "window"), [(1, 2), (1, 3), (2, 3)])
def test_the_smallest_windows_are_exact(k, window):
    from sklearn.neighbors import LocalOutlierFactor

    points = np.random.default_rng(0).normal(size=(30, 2))
    distances, factors = (kind(k, window).score_and_learn(points) for kind in (KNN, LOF))
    for row in range(window, len(points)):
        held, point = points[row - window : row], points[row : row + 1]
        assert distances[row] == pytest.approx(np.sort(np.hypot(*(held - point).T))[k - 1])
        peer = LocalOutlierFactor(k, novelty=True).fit(held)
        assert factors[row] == pytest.approx(-peer.score_samples(point)[0])


@pytest.mark.parametrize("event", [3.0, [1, 2], np.ones(1)])
def test_an_event_that_is_no_dict_is_refused(event):
    rolling = Rolling()
    rolling.learn_one({"x": 1})
    with pytest.raises(ValueError, match="must be a dict"):
        rolling.score_one(event)


@pytest.mark.parametrize("detector", [Auto, Rolling, KNN])
def test_a_finite_value_of_any_size_is_an_outlier(detector):
    model = detector()
    model.score_and_learn(np.random.default_rng(0).normal(size=200))
    assert model.score_one({"x": 1e200}) == model.score_one({"x": 1e100}) > 1
