import json
import math

import numpy as np
import pytest

from stream_outliers.config.reading import Reading
from stream_outliers.formats.files import read_file
from tests.auto.watching import alerts_of, only_opening, opening_rows, openings, outcomes, trace_of
from tests.events import batch_of, engine_of, noise


@pytest.mark.parametrize("seed", range(4))
def test_a_quantised_step_is_normal_and_a_jump_is_not(seed):
    values = np.where(np.random.default_rng(seed).random(2000) < 0.9, 20.0, 20.1)
    only_opening(alerts_of([*values, 35.0]), 2000)


def test_a_change_from_a_constant_has_a_finite_score():
    alert = only_opening(alerts_of([9.99] * 200 + [5000]), 200)
    assert math.isfinite(alert.score)
    assert alert.summary == "x is 5000, but is usually 9.99"


def test_a_value_beside_many_duplicates_is_normal():
    rng = np.random.default_rng(0)
    values = rng.permutation([5.0] * 50 + list(rng.uniform(4.5, 5.5, 50)))
    only_opening(alerts_of([*values, 5.01, 50]), 101)


@pytest.mark.parametrize("detector", ["auto", [{"type": "auto", "baseline": 64}]])
@pytest.mark.parametrize("duplicates", [30, 300])
def test_a_key_that_starts_with_duplicates(detector, duplicates):
    columns = {"a": [3] * duplicates + [*noise(300, 1)], "b": [7] * duplicates + [*noise(300, 2)]}
    assert np.isfinite(trace_of(columns, detector=detector).score[64:]).all()


def test_unusable_values_are_counted_and_change_no_score(tmp_path):
    good = [json.dumps(value) for value in [*noise(300), 500.0]]
    bad = ["NaN", "Infinity", '"nan"', "1e999"]
    scores, rejections = [], []
    for values in (good, good[:100] + bad + good[100:]):
        path = tmp_path / "values.jsonl"
        path.write_text("".join(f'{{"x": {value}}}\n' for value in values))
        batches, engine = list(read_file(str(path), Reading())), engine_of("auto")
        scores.append([alert.score for batch in batches for alert in engine.process(batch)])
        rejections.append(sum(len(batch.rejections) for batch in batches))
    assert rejections == [0, 4]
    assert scores[0] == scores[1] != []


@pytest.mark.parametrize("at", [0, 10, 500])
def test_one_huge_value_hides_nothing_later(at):
    values = 1 + noise(3000, level=0) / 10
    values[at], values[-1] = 1e15, 3.0
    assert [row for row in opening_rows(alerts_of(values)) if row != at] == [2999]


def test_a_step_is_one_incident_that_settles_and_the_next_is_another():
    values = [*noise(500, level=100), *noise(2000, 1, level=130), 160]
    alerts = alerts_of(values)
    assert opening_rows(alerts) == [500, 2500]
    assert outcomes(alerts) == ["new_baseline"]
    assert (alerts[1].status, alerts[1].kind, alerts[1].reason) == (
        "update",
        "collective",
        "level_shift",
    )


def test_without_new_baselines_a_step_stays_open_until_it_is_undone():
    values = [*noise(500, level=100), *noise(2000, 1, level=130), *noise(1500, 2, level=100)]
    alerts = alerts_of(values, new_baseline=False)
    only_opening(alerts, 500)
    assert outcomes(alerts) == ["recovered"]
    assert alerts[-1].source.offset > 2500


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("level", [95, 75, 64])
def test_a_lasting_fault_is_never_called_recovered(level, seed):
    values = 2 * noise(3000, seed, level=0) + np.where(np.arange(3000) < 500, 60, level)
    assert outcomes(alerts_of(values)) == ["new_baseline"]


def test_only_a_sensor_that_usually_moves_is_stuck():
    rng = np.random.default_rng(0)
    rests = np.repeat(np.arange(60) % 2 * 100.0, rng.integers(5, 200, 60))[:3000]
    series = {
        "sensor": [*rng.normal(21, 0.5, 2700), *[21.2] * 300],
        "zero": [0] * 3000,
        "valve": rests,
    }
    batch = batch_of(
        np.concatenate([*series.values()]), np.repeat([*series], 3000).tolist(), times=np.nan
    )
    alerts = engine_of("auto").process(batch)
    assert {alert.key for alert in alerts if alert.reason == "stuck"} == {"sensor"}
    assert [alert.key for alert in openings(alerts)].count("sensor") == 1
    assert not [alert for alert in alerts if alert.key == "zero"]


@pytest.mark.parametrize(
    ("scale", "shift"), [(1e-9, 0), (1e12, 0), (1, 1e9), (3.7, -5e4), (1e60, 0)]
)
def test_units_do_not_matter(scale, shift):
    rows = np.arange(5000)
    values = noise(5000, level=0) + 6 * np.sin(rows / 45.84)
    values[2000] += 30
    values[3000:3200] += 5
    values[4000:4100] = values[4000]
    other = values + noise(5000, 1) / 2
    other[4600] += 6

    def story(first):
        alerts = alerts_of({"a": first, "b": other}, 1.8e9 + 300.0 * rows)
        return [(alert.source.offset, alert.reason) for alert in openings(alerts)], outcomes(alerts)

    assert len(story(values)[0]) >= 4
    assert story(scale * values + shift) == story(values)


def test_a_sentence_has_the_digits_that_tell_its_numbers_apart():
    alert = only_opening(alerts_of([*(1e6 + noise(500, level=0) / 1000), 1e6 + 0.05]), 500)
    assert alert.summary.startswith("x is 1,000,000.05, but is usually 999,999.99 to 1,000,000.0")


def test_extremes_and_holes_give_finite_scores():
    rng = np.random.default_rng(0)
    values = rng.choice([0, 1, -1e100, 1e100, 1e-300, np.nan], (6000, 3))
    values[:, 0] = np.repeat(rng.choice([0, 5e-324, 1e100, -1e-100], 20), 300)
    for detector in ("auto", [{"type": "auto", "baseline": 100}]):
        columns, times = dict(zip("abc", values.T, strict=True)), 1.8e9 + 900.0 * np.arange(6000)
        assert np.isfinite(trace_of(columns, times, detector).score[200:]).all()
