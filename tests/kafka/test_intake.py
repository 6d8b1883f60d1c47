from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from confluent_kafka import Message

from stream_outliers.formats.messages import MessageReader
from stream_outliers.formats.reasons import RegistryUnavailable
from stream_outliers.kafka.clients.confluent.shared import ConfluentRecords
from stream_outliers.kafka.reading.intake import Intake, unseen
from tests.formats.reading import batches_of, encoded, settings_of


def test_messages_fetched_twice_or_of_other_partitions_are_left_out():
    polled = [(0, 4), (0, 5), (0, 6), (0, 5), (0, 6), (0, 9), (1, 0), (2, 7), (0, 9), (0, 10)]
    records = ConfluentRecords("t", [Message(partition=number, offset=at) for number, at in polled])
    positions = {0: 5, 2: 0, 3: 1}
    kept = unseen(records, positions)
    places = zip(kept.partitions.tolist(), kept.offsets.tolist(), strict=True)
    assert list(places) == [(0, 5), (0, 6), (0, 9), (2, 7), (0, 10)]
    assert (positions[0], positions[2], positions[3]) == (11, 8, 1)


def test_no_stream_s_units_run_ahead_of_the_offset_while_the_registry_of_another_is_down():
    reader, failing = (
        MessageReader(settings_of()),
        Mock(**{"read.side_effect": RegistryUnavailable}),
    )
    batches_of(reader, [{"x": "1 W"}])
    before = reader.shown_units.save(0)
    pipelines = [SimpleNamespace(stream=Mock(), reader=each) for each in (reader, failing)]
    state = Mock(position=1, **{"partition.number": 0})
    context = Mock(pipelines_of=lambda _: pipelines, states_of=lambda _: [state])
    context.watcher_of.return_value = None
    polled = [Message(partition=0, offset=1, value=encoded({"ts": 2e9, "x": "1 Pa", "y": "1 V"}))]
    with pytest.raises(RegistryUnavailable):
        Intake(context, Mock(), Mock()).take(ConfluentRecords("t", polled))
    assert reader.shown_units.save(0) == before != ""
