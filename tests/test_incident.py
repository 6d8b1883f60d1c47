"""The one summary of an incident, and the list that `incidents --file` makes of them."""

import msgspec
import numpy as np
import pytest
from click.testing import CliRunner

from stream_outliers.alert import closed
from stream_outliers.cli.incidents import incidents
from stream_outliers.errors import InputError
from stream_outliers.incident import Incident
from tests.events import START, batch_of, engine_of, noise


def alerts_of(key="k"):
    """A fault that gets much worse, and two days later a lone spike."""
    values = noise(1800)
    values[1000:1003], values[1600] = (60, 200, 62), 40
    return engine_of().process(batch_of(values, key, START + 300.0 * np.arange(1800)))


def folded(alerts):
    incident = Incident.of(alerts[0])
    for alert in alerts:
        incident.follow(alert)
    return incident


def test_it_tells_the_cause_the_worst_moment_and_the_end():
    opening, update, ending = alerts_of()[:3]
    incident = folded([opening, update, ending])
    assert incident.story == (
        f"{opening.summary}; at worst, x was 200 at 2027-01-18 19:25:00 UTC; "
        f"in the end, {ending.summary}"
    )
    assert (incident.summary, incident.score) == (opening.summary, update.score)
    assert (incident.severity, incident.outcome) == ("critical", "recovered")
    assert folded([opening, update, opening, ending, update]) == incident
    assert Incident.of(ending).story == incident.story


def test_nothing_is_told_twice():
    opening, ending = alerts_of()[3:]
    assert folded([opening, ending]).story == f"{opening.summary}; in the end, {ending.summary}"
    assert folded([opening, closed(opening, "reset")]).story.count(opening.summary) == 1


def test_it_tells_what_an_incident_turned_out_to_be():
    opening, update = alerts_of()[:2]
    stuck = msgspec.structs.replace(update, kind="collective", reason="stuck", summary="x is stuck")
    incident = folded([opening, stuck])
    assert incident.story.startswith(f"{opening.summary}; then x is stuck")
    for told in (incident, Incident.of(stuck)):  # after a restart, only the latest alert is known
        assert (told.kind, told.reason) == ("point", "extreme")


def test_a_field_that_takes_the_lead_later_leaves_the_openings_shares_alone():
    opening, update = alerts_of()[:2]
    incident = folded([opening, msgspec.structs.replace(update, fields={"y": update.fields["x"]})])
    assert (incident.fields, incident.later_fields) == (opening.fields, ("y",))


def listed(alerts, *flags):
    lines = msgspec.json.Encoder().encode_lines(alerts)
    result = CliRunner().invoke(incidents, ["--file", "-", *flags], lines, catch_exceptions=False)
    return result.output.splitlines()


def test_the_list_has_a_line_for_each_incident_and_counts_by_key_and_reason():
    alerts = alerts_of("a\x1b[2J\nb")
    _, first, second, _, total, _, counts = listed(alerts)
    assert first.startswith(alerts[0].incident) and first.endswith(folded(alerts[:3]).story)
    assert "critical" in first and "warning" in second
    assert total == "2 incidents: 1 critical, 0 open"
    assert counts.split() == [r"a\x1b[2J\nb", "extreme", "2", "1"]


def test_since_leaves_out_only_what_has_ended():
    alerts = alerts_of()
    assert "1 incident: 0 critical, 0 open" in listed(alerts, "--since", "1d")
    assert "2 incidents: 1 critical, 1 open" in listed(alerts[:2] + alerts[3:], "--since", "1d")


def test_a_file_that_holds_something_else_is_refused_by_line():
    with pytest.raises(InputError, match="line 2 is not an alert"):
        listed([alerts_of()[0], {"x": 1}])
