"""Snapshots of every format must resume as they did in the release that wrote them."""

import numpy as np
import pytest
from numpy.lib.format import dtype_to_descr

from stream_outliers.engine.engine import StateError
from stream_outliers.engine.snapshots import frames
from stream_outliers.engine.snapshots.members import members_of
from tests.events import batch_of, engine_of
from tests.snapshots.three_weeks import (
    BROKEN_RELATION,
    END,
    MISSED_PEAK,
    SPIKE,
    STREAMS,
    TAKEN_AT,
    engine_for,
    events,
    resume,
    stored,
    three_weeks_in,
)

FORMATS = [1, 2]

every_stream = pytest.mark.parametrize("name", STREAMS)
every_format = pytest.mark.parametrize("version", FORMATS)


def restored(name, snapshot):
    engine = engine_for(name)
    engine.load(0, snapshot)
    return engine


def taken_apart(snapshot):
    header, rest = frames.take_frame(memoryview(snapshot), frames.Header)
    return header, list(frames.read_slices(header, rest))


def leaves(members, path):
    if not isinstance(members, dict):
        return {path: members}
    return {k: v for name in members for k, v in leaves(members[name], f"{path}.{name}").items()}


def every_member(engine):
    header, slices = taken_apart(engine.save(0))
    found = leaves(members_of(header.clock.array()), "clock")
    for _, field, record in header.shared:
        found |= leaves(members_of(record.array()), f"shared {field}")
    for head, keys, blocks in slices:
        for name, key, block in zip(head.names, keys, blocks, strict=True):
            found |= leaves({"key": members_of(key), "block": members_of(block)}, name)
    # These number things that differ from one process to the next.
    return {path: found[path] for path in found if not path.endswith((".layout", ".leader"))}


def relaid(snapshot, change):
    """The snapshot as a release would write it whose records are `change` of today's."""

    def retyped(kind):
        if kind.subdtype:
            return np.dtype((retyped(kind.base), kind.shape))
        return np.dtype(change([(n, retyped(kind[n])) for n in kind.names])) if kind.names else kind

    def fill(target, source):
        for name in set(target.dtype.names or ()) & set(source.dtype.names or ()):
            fill(target[name], source[name])
        if not target.dtype.names:
            target[...] = source
        return target

    def converted(records):
        return fill(np.zeros(len(records), retyped(records.dtype)), records)

    header, slices = taken_apart(snapshot)
    header.clock, body = frames.Records.of(converted(header.clock.array())), b""
    header.shared = [(*at, frames.Records.of(converted(r.array()))) for *at, r in header.shared]
    for head, *records in slices:
        keys, blocks = map(converted, records)
        header.key_layout = dtype_to_descr(keys.dtype)
        header.block_layouts[head.block_layout] = dtype_to_descr(blocks.dtype)
        body += frames.framed(head) + keys.tobytes() + blocks.tobytes()
    return frames.framed(header) + body


def openings(alerts):
    """When incidents end is no part of a snapshot's meaning, and has changed since format 1."""
    return [alert for alert in alerts if alert["status"] == "open"]


@every_format
@pytest.mark.parametrize("name", [name for name in STREAMS if name not in ("auto", "textbook")])
def test_a_stored_snapshot_resumes_with_the_same_alerts(version, name):
    fixture = stored(version)[name]
    engine = restored(name, fixture["snapshot"])
    assert [alert.incident for alert in engine.open_incidents(0)] == fixture["open"]
    alerts = resume(engine)
    assert openings(alerts) == [
        alert | {"score": pytest.approx(alert["score"], rel=1e-4)}
        for alert in openings(fixture["alerts"])
    ]
    ended = {alert["incident"] for alert in fixture["alerts"] if alert["status"] == "resolved"}
    assert ended & {*fixture["open"]} <= {
        a["incident"] for a in alerts if a["status"] == "resolved"
    }


@every_format
@pytest.mark.parametrize("name", [name for name in STREAMS if name != "auto"])
def test_a_stored_snapshot_scores_every_event_as_an_unbroken_run_does(version, name):
    later = events(TAKEN_AT, END)
    scores = restored(name, stored(version)[name]["snapshot"]).trace(later)[1].score
    assert scores == pytest.approx(
        three_weeks_in(name).trace(later)[1].score, rel=1e-4, nan_ok=True
    )


@every_format
def test_auto_finds_the_same_faults_whatever_its_weights_were(version):
    """Its keys start warm, keep their daily patterns, and carry their open incidents on."""
    fixture = stored(version)["auto"]
    engine = restored("auto", fixture["snapshot"])
    assert [alert.incident for alert in engine.open_incidents(0)] == fixture["open"]
    alerts = resume(engine)
    found = [(a["key"], a["round"], a["reason"]) for a in openings(alerts) if a["key"] != "young"]
    assert found[0] == ("healthy", SPIKE, "extreme")
    assert found[1] == ("healthy", pytest.approx(MISSED_PEAK, abs=12), "off_schedule")
    assert found[-1][:2] == ("faulty", BROKEN_RELATION)
    assert len(found) <= 5
    ended = {alert["incident"] for alert in alerts if alert["status"] == "resolved"}
    assert ended & {*fixture["open"]}


@every_format
@every_stream
def test_every_stored_member_still_means_the_same(version, name):
    """If this fails, the same events now leave other numbers in a member: it needs a migration."""
    then = every_member(restored(name, stored(version)[name]["snapshot"]))
    now = every_member(three_weeks_in(name))
    # A migration rebuilt these from format 1, and incidents also follow from the judge's weights.
    rebuilt = [
        ".incidents." * (version == 1 or name == "auto"),
        ".detector_0." * (version == 1 and name == "auto"),
        ".case.",
        ".asked",
        "flagged",
    ]
    changed = [
        path
        for path in then
        if not any(part and part in path for part in rebuilt)
        and np.any(then[path])  # otherwise the member is newer than the snapshot
        and not np.allclose(then[path], now[path], rtol=1e-3, atol=1e-4, equal_nan=True)
    ]
    assert len(then) > 100
    assert not changed


@every_stream
def test_the_order_of_members_does_not_matter(name):
    engine = three_weeks_in(name)
    swapped = relaid(engine.save(0), lambda members: members[::-1])
    assert resume(restored(name, swapped)) == resume(engine)


def test_a_member_that_was_not_stored_starts_fresh():
    engine = three_weeks_in("several")
    older = relaid(engine.save(0), lambda members: [m for m in members if m[0] != "longest_gap"])
    before, after = every_member(engine), every_member(restored("several", older))
    assert before["healthy.key.longest_gap"] == 900
    assert after["healthy.key.longest_gap"] == 0
    assert after["healthy.key.typical_gap"] == 900


@pytest.mark.parametrize(
    ("ring", "cause"),
    [
        (lambda kind: ("rung", kind), "no place for its block.detector_0.fields.window.rung"),
        (lambda kind: ("ring", ("c16", kind.shape)), "window.ring has another type or size"),
    ],
)
def test_a_member_that_cannot_be_mapped_is_refused_and_leaves_nothing(ring, cause):
    snapshot = three_weeks_in("several").save(0)
    other = relaid(snapshot, lambda old: [ring(m[1]) if m[0] == "ring" else m for m in old])
    engine = engine_for("several")
    with pytest.raises(StateError, match=cause):
        engine.load(0, other)
    stats = engine.stats()
    assert (stats.keys_ready, stats.keys_warming, stats.memory_bytes) == (0, 0, 0)


def test_a_card_that_has_no_field_yet_is_migrated_with_the_rest():
    before, after = (engine_of(preset="transaction") for _ in range(2))
    before.process(batch_of({"amount": [np.nan]}))
    header, rest = frames.take_frame(memoryview(before.save(0)), frames.Header)
    header.migrations.remove("turns_for_ring")
    after.load(0, frames.framed(header) + rest)
    assert after.stats().keys_warming == 1


def test_a_snapshot_from_after_an_unknown_migration_is_refused():
    snapshot = three_weeks_in("transaction").save(0).replace(b"plain_names", b"later_names")
    with pytest.raises(StateError, match="later release wrote it"):
        restored("transaction", snapshot)


@every_format
def test_a_stored_snapshot_that_is_cut_short_is_refused(version):
    with pytest.raises(StateError, match="damaged"):
        restored("several", stored(version)["several"]["snapshot"][:-100])


def test_many_keys_cross_in_several_slices(monkeypatch):
    monkeypatch.setattr("stream_outliers.engine.snapshots.saving.SLICE_BYTES", 1)
    engine = three_weeks_in("several")
    assert len(taken_apart(engine.save(0))[1]) == 4
    assert resume(restored("several", engine.save(0))) == resume(engine)
