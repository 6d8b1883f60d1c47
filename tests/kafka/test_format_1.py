"""A snapshot that the first release wrote must resume with the same alerts."""

import json
import lzma

import pytest

from stream_outliers.kafka.recovery import snapshot
from tests.kafka.format_1 import ALERTS, SNAPSHOT, TAKEN_AT, engines, resume


def test_a_snapshot_of_format_1_resumes_with_the_same_alerts():
    with lzma.open(SNAPSHOT) as file:
        fingerprints, chunks = snapshot.read(lambda size: file.read(size or -1), TAKEN_AT)
    states = dict(chunks)
    expected = json.loads(ALERTS.read_text())
    for name, engine in engines().items():
        assert fingerprints[name] == engine.fingerprint
        engine.load(0, states[name])
        known = {alert["id"] for alert in expected[name]}
        # Format 1's release had no update for an incident that becomes critical.
        assert [a for a in resume(engine) if a["id"] in known or a["status"] != "update"] == [
            alert | {"score": pytest.approx(alert["score"], rel=1e-4)} for alert in expected[name]
        ]
        assert any(alert["offset"] == 600 for alert in expected[name]), name
