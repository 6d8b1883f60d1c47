"""A crash at each gap between the steps of a checkpoint loses and changes nothing."""

import pytest

from tests.kafka.crashing import GAPS, STATUS
from tests.kafka.daemons import by_id, in_one_go, readings, unresolved

FAULTS = [("a", range(240, 243)), ("b", range(298, 305)), ("c", [350])]


@pytest.mark.mock
@pytest.mark.parametrize("gap", GAPS)
@pytest.mark.parametrize("site", [1], indirect=True, ids=["one partition"])
def test_a_crash_between_two_steps(site, gap):
    site.configure(state={"snapshot_interval": 0.1})
    daemon = site.start("--from-beginning", launcher=["-m", "tests.kafka.crashing", gap])
    site.send(readings(100))
    daemon.until(lambda: site.snapshots(offset=400))
    site.send(readings(range(100, 200)))
    if gap == "pruned in part":  # which takes a third snapshot
        daemon.until(lambda: site.snapshots(offset=800))
    site.send(readings(range(200, 300), faults=FAULTS))
    daemon.ends(STATUS)
    if gap in ("scored, not sent", "delivered, not committed"):
        assert site.committed() <= 4 * 240

    site.send(readings(range(300, 400), faults=FAULTS))
    assert "cannot use" not in site.run_to_end().log
    assert by_id(site.alerts()) == by_id(in_one_go(site))
    assert len(by_id(site.alerts())) >= 6 and not unresolved(site.alerts())
    assert len(list(site.state.rglob("*.snapshot*"))) <= 2  # drafts included


def test_a_crash_during_the_warm_up_keeps_the_first_boundary(site):
    site.send(readings(200, faults=[("d", [150])]))
    daemon = site.start()
    daemon.until(lambda: site.committed() == 800)
    daemon.kill()
    site.send(readings(range(200, 260), faults=FAULTS))
    site.start("--until-end").ends()
    assert site.story()[0] == ("a", "open") and {key for key, _ in site.story()} == {"a"}
