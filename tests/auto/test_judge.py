"""The judge's arithmetic, its teaching, and the rule beside it."""

import numpy as np
import pytest

from benchmarks.quality.series import Series, verdicts_on
from benchmarks.teaching import descent, lessons, simulate
from stream_outliers.detectors.auto import judge
from stream_outliers.detectors.auto.court import new_court
from stream_outliers.detectors.auto.detector import AutoDetector
from stream_outliers.detectors.auto.question import QUESTION
from tests.auto.watching import alerts_of, only_opening, trace_of
from tests.events import batch_of, engine_of, noise


def random_record(kind, seed, spread):
    return np.random.default_rng(seed).normal(0, spread, kind.itemsize // 4).astype("f4").view(kind)


def plain_log_odds(net, question):
    net = {name: net[name].astype(float) for name in judge.NET.names}
    responses = ((1 + net["gains"]) * question["measures"]).T @ net["shared"] + net["view_biases"]
    responses = np.maximum(responses + question["circumstances"] @ net["circumstances"], 0)
    pooled = np.r_[responses.max(0), 4 * responses.mean(0), question["circumstances"]]
    return np.maximum(pooled @ net["joint"] + net["joint_biases"], 0) @ net["out"] + net["prior"]


@pytest.mark.parametrize("seed", range(3))
def test_log_odds_and_their_gradient(seed):
    net, [question] = random_record(judge.NET, seed, 0.2), random_record(QUESTION, seed + 9, 1)
    workings, gradient = np.zeros(1, judge.WORKINGS), np.zeros(1, judge.NET)
    odds = judge.log_odds(net[0], question, workings[0])
    assert odds == pytest.approx(plain_log_odds(net[0], question), abs=1e-3)
    room = np.zeros((4, judge.POOLED), "f4")
    descent.add_gradient(net[0], question, workings[0], 1.0, gradient[0], room)
    for name in judge.NET.names:
        moved, step = net.copy(), 1e-4 * random_record(judge.NET, 5, 1)[name]
        moved[name] += step
        change = plain_log_odds(moved[0], question) - plain_log_odds(net[0], question)
        assert change == pytest.approx((gradient[name] * step).sum(), rel=0.1, abs=1e-5), name


def test_teaching_is_seeded_and_tells_faults_from_health():
    rng = np.random.default_rng(0)
    lesson = lessons.lesson_of([simulate.textbook(rng) for _ in range(30)], late=16)
    course = descent.Course(rounds=2, steps=150)
    net = descent.teach([lesson], 1, course)
    assert net.tobytes() == descent.teach([lesson], 1, course).tobytes()
    odds = np.array([plain_log_odds(net[0], question) for question in lesson.questions])
    said = np.maximum.reduceat(odds, lesson.starts[:-1]) > 0
    assert said[lesson.faulty].mean() > 0.7 and said[~lesson.faulty].mean() < 0.03


@pytest.mark.parametrize("name", simulate.FAMILIES)
def test_every_family_gives_finite_labelled_series(name):
    values, times, labels = next(simulate.simulated(name, 0))
    assert len(values) == len(times) == len(labels) >= 200
    assert np.isfinite(values).all() and (labels == 0).any()


@pytest.fixture
def deaf_judge(monkeypatch):
    nets = np.zeros(1, judge.NET)
    nets["prior"] = -50
    monkeypatch.setattr(judge, "shipped_nets", lambda: nets)


def test_a_gross_value_alerts_whatever_the_weights(deaf_judge):
    values = noise(3000)
    values[[1000, 2000]] = 60, 100
    assert only_opening(alerts_of(values), 2000).reason == "extreme"


def test_so_does_a_gross_miss_of_a_close_forecast_but_not_of_a_loose_one(deaf_judge):
    errors = noise(4000, level=0), np.random.default_rng(0).standard_t(4, 4000)
    close, loose = (100 * np.sin(np.arange(4000) / 20) + each for each in errors)
    close[3005], loose[3005] = close[3005] + 15, loose[3005] + 15
    assert only_opening(alerts_of(close), 3005).reason == "unexpected"
    assert not alerts_of(loose)


def test_and_so_does_a_noisy_field_that_freezes_but_not_one_that_stops(deaf_judge):
    assert only_opening(alerts_of([*noise(2000), *[50.2] * 80]), 2020, 2070).reason == "stuck"
    assert not alerts_of([*noise(2000), *[45.0] * 80])


def test_the_judge_is_asked_less_about_each_of_many_fields():
    def questions(width):
        values, court = np.random.default_rng(0).normal(size=(2000, 32)), new_court(no_nets)
        for part in np.hsplit(values, 32 // width):
            verdicts_on(Series(part.copy(), np.full(2000, np.nan), None), AutoDetector(court))
        return court.asked[0]

    no_nets = np.zeros(0, judge.NET)  # so every question is kept
    assert 0 < 4 * questions(32) < questions(1)


def test_scores_stop_at_100():
    assert trace_of([*noise(500), 1e30], sensitivity=4).score[-1] == 100


def test_new_weights_cost_no_key_its_history(request, caplog):
    caplog.set_level("INFO")
    before = engine_of("auto")
    before.process(batch_of(noise(500)))
    request.getfixturevalue("deaf_judge")
    after = engine_of("auto")
    after.load(0, before.save(0))
    assert "weights have changed" in caplog.text
    assert [alert.status for alert in after.process(batch_of([500], first=500))] == ["open"]
