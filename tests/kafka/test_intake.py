from confluent_kafka import Message

from stream_outliers.kafka.clients.confluent.shared import ConfluentRecords
from stream_outliers.kafka.reading.intake import unseen


def test_messages_fetched_twice_or_of_other_partitions_are_left_out():
    polled = [(0, 4), (0, 5), (0, 6), (0, 5), (0, 6), (0, 9), (1, 0), (2, 7), (0, 9), (0, 10)]
    records = ConfluentRecords("t", [Message(partition=number, offset=at) for number, at in polled])
    positions = {0: 5, 2: 0, 3: 1}
    kept = unseen(records, positions)
    places = zip(kept.partitions.tolist(), kept.offsets.tolist(), strict=True)
    assert list(places) == [(0, 5), (0, 6), (0, 9), (2, 7), (0, 10)]
    assert (positions[0], positions[2], positions[3]) == (11, 8, 1)
