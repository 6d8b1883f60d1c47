"""A snapshot that the first release wrote must resume with the same alerts."""

import json
import lzma

import pytest

from stream_outliers.kafka.recovery import snapshot
from tests.kafka.format_1 import ALERTS, SNAPSHOT, TAKEN_AT, engines, resume


def test_a_snapshot_of_format_1_resumes_with_the_same_alerts():
    with lzma.open(SNAPSHOT) as file:
        fingerprints, chunks, _ = snapshot.read(lambda size: file.read(size or -1), TAKEN_AT)
    states = dict(chunks)
    expected = json.loads(ALERTS.read_text())
    for name, engine in engines().items():
        assert fingerprints[name] == engine.fingerprint
        engine.load(0, states[name])
        # `auto` has other scores now, and incidents end at other times.
        same = ("id", "offset") if name == "auto" else ("id", "offset", "reason", "score")
        now, then = (
            [{part: alert[part] for part in same} for alert in alerts if alert["status"] == "open"]
            for alerts in (resume(engine), expected[name])
        )
        assert now == [
            {
                part: pytest.approx(x, rel=1e-4) if part == "score" else x
                for part, x in alert.items()
            }
            for alert in then
        ]
        assert any(alert["offset"] == 600 for alert in expected[name]), name
