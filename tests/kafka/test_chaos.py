"""A short round of every fault. `python -m benchmarks.chaos` runs a long one."""

import sys

import pytest

from tests.kafka.chaos import PARTITIONS, Chaos, ChaosWithoutState

pytestmark = [
    pytest.mark.mock,
    pytest.mark.skipif(sys.platform != "linux", reason="limits another process's file size"),
    pytest.mark.parametrize("site", [PARTITIONS], indirect=True, ids=["six partitions"]),
]


def test_with_shared_state_no_alert_is_missing_or_different(site):
    verdict = Chaos(site, seed=1).run(len(Chaos.FAULTS))
    assert (verdict["missing"], verdict["different"], verdict["left open"]) == (0, 0, 0)
    assert verdict["alerts"] > 20


def test_without_shared_state_every_incident_still_opens_and_resolves(site):
    verdict = ChaosWithoutState(site, seed=1).run(len(ChaosWithoutState.FAULTS))
    assert (verdict["missing"], verdict["left open"]) == (0, 0)
    assert verdict["reset"] and verdict["expired"] and verdict["silent"]
